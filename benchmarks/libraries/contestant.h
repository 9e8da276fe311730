#pragma once

#include <sys/types.h>

#include <span>

#include "routes.h"

namespace sd::bench {

struct Settings {
  int threads = 2;
  int rounds = 5;
  /// Of one route in one turn.
  double seconds = 0.02;
};

/// A library in a process of its own, which stands still between its turns so that its threads cannot spin.
class Contestant {
 public:
  using Routes = std::vector<Route> (*)(Workload&);
  struct Turn {
    double seconds;
    std::string route;
  };

  Contestant(std::string name, Routes routes, const std::vector<Case>& cases, const Settings& settings);
  ~Contestant();
  Contestant(const Contestant&) = delete;
  Contestant& operator=(const Contestant&) = delete;

  const std::string& name() const { return name_; }
  /// The median time of the fastest route.
  Turn takeTurn(size_t caseIndex);
  /// The result of the last case, followed by unspecified values.
  std::span<const float> output() const { return output_; }

 private:
  struct Mailbox;

  [[noreturn]] void serve(Routes routes, const std::vector<Case>& cases, const Settings& settings);
  void awaitStop() const;

  std::string name_;
  std::span<Mailbox> mailbox_;
  std::span<float> output_;
  pid_t process_;
};

double median(std::vector<double> values);

}  // namespace sd::bench
