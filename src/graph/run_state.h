#pragma once

#include <mutex>

#include "graph/plan.h"

namespace sd::graph {

/// What one run writes besides its results: an arena and an address table. It serves one plan after another.
class RunState {
 public:
  /// The plan that it was last set up for, or null.
  const Plan* plan() const { return plan_.get(); }
  void setPlan(std::shared_ptr<const Plan> plan);
  int64_t arenaBytes() const { return arenaBytes_; }

  /// Allocates the results, and points the steps at them and at `inputs`, which match the plan and are aligned.
  std::vector<NDArray> begin(InputArrays inputs);
  /// Runs steps [first, end).
  void runSteps(size_t first, size_t end) const;

 private:
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<std::byte> arena_;
  int64_t arenaBytes_ = 0;
  std::vector<std::byte*> addresses_;
};

/// Lends states to runs, the one with the warmest arena first. Any thread may call it.
class RunStatePool {
 public:
  RunStatePool();

  struct GiveBack {
    RunStatePool* pool;
    void operator()(RunState* state) const noexcept;
  };
  using Lease = std::unique_ptr<RunState, GiveBack>;
  Lease borrow();

  /// Of the states that no run is using.
  int64_t idleArenaBytes() const;
  void releaseIdle();

 private:
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<RunState>> idle_;
};

}  // namespace sd::graph
