#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sd::graph {

/// Memory for a model's results. Large blocks come back when the caller drops them, since new ones would have to be
/// faulted in on every run. Results may outlive the pool, and any thread may use it.
class ResultPool {
 public:
  explicit ResultPool(size_t mostBlocks);

  std::shared_ptr<std::byte> take(int64_t bytes);
  int64_t idleBytes() const;
  void releaseIdle();

 private:
  struct Idle;
  std::shared_ptr<Idle> idle_;
};

}  // namespace sd::graph
