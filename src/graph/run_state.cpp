#include "graph/run_state.h"

#include "execution/thread_pool.h"

namespace sd::graph {

void RunState::pointAtArena(Slot& slot) {
  const Plan& plan = *slot.plan;
  if (!arena || plan.arenaBytes > arenaBytes) {
    for (Slot& other : slots) other.arena = nullptr;
    arena.reset();
    arenaBytes = 0;
    arena = allocatePages(plan.arenaBytes);
    arenaBytes = plan.arenaBytes;
  }
  slot.addresses = plan.addresses;
  for (const Plan::Relative& address : plan.inArena) slot.addresses[address.entry] = arena.get() + address.offset;
  slot.arena = arena.get();
}

// The capacity is the cap: a burst of callers leaves no more arenas behind, and giving back never allocates.
RunStatePool::RunStatePool() { idle_.reserve(2 * ThreadPool::instance().size() + 2); }

RunStatePool::Lease RunStatePool::borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {new RunState, {this}};
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  return lease;
}

void RunStatePool::GiveBack::operator()(RunState* state) const noexcept {
  std::unique_ptr<RunState> owned(state);
  const std::lock_guard lock(pool->mutex_);
  if (pool->idle_.size() < pool->idle_.capacity()) pool->idle_.push_back(std::move(owned));
}

int64_t RunStatePool::idleArenaBytes() const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const auto& state : idle_) bytes += state->arenaBytes + state->buffers.bytes() + state->device.bytes();
  return bytes;
}

void RunStatePool::releaseIdle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace sd::graph
