#pragma once

#include <mutex>

#include "graph/buffer_pool.h"
#include "graph/device/state.h"
#include "graph/plan.h"

namespace sd::graph {

/// What one run writes besides its results. It serves one run after another.
struct RunState {
  /// A stage's latest plan, and its address table.
  struct Slot {
    std::shared_ptr<const Plan> plan;
    std::vector<std::byte*> addresses;
    /// The arena that the table points into.
    const std::byte* arena = nullptr;
  };

  /// Makes the arena large enough for the slot's plan, and points the slot at it.
  void pointAtArena(Slot& slot);

  /// One stage runs at a time, so all share it.
  std::shared_ptr<std::byte> arena;
  int64_t arenaBytes = 0;
  /// By stage number.
  std::vector<Slot> slots;
  /// Unset between runs.
  std::vector<std::optional<NDArray>> registers;
  /// A stage's results, on their way to registers.
  std::vector<NDArray> results;
  BufferPool buffers;
  DeviceState device;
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
