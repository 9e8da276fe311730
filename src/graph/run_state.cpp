#include "graph/run_state.h"

#include "execution/thread_pool.h"

namespace sd::graph {

void RunState::setPlan(std::shared_ptr<const Plan> plan) {
  plan_.reset();
  if (!arena_ || plan->arenaBytes > arenaBytes_) {
    arena_.reset();
    arenaBytes_ = 0;
    arena_ = allocatePages(plan->arenaBytes);
    arenaBytes_ = plan->arenaBytes;
  }
  addresses_ = plan->addresses;
  for (const Plan::Relative& address : plan->inArena) addresses_[address.entry] = arena_.get() + address.offset;
  plan_ = std::move(plan);
}

std::vector<NDArray> RunState::begin(InputArrays inputs) {
  std::vector<NDArray> results;
  results.reserve(plan_->results.size());
  for (const TensorDesc& desc : plan_->results) {
    std::shared_ptr<std::byte> memory = allocateBytes(desc.bytes());
    const std::byte* first = memory.get();
    results.push_back(NDArray::borrow(first, desc, std::move(memory)));
  }
  for (const auto& [entry, input, offset] : plan_->inInputs) addresses_[entry] = inputs[input]->buffer() + offset;
  for (const auto& [entry, result, offset] : plan_->inResults) addresses_[entry] = results[result].buffer() + offset;
  return results;
}

void RunState::runSteps(size_t first, size_t end) const {
  const Plan::Step* const steps = plan_->steps.data();
  std::byte* const* const addresses = addresses_.data();
  std::byte* const scratch = arena_.get();
  size_t i = first;
  try {
    for (; i < end; ++i) steps[i].run({addresses + steps[i].inputs, addresses + steps[i].outputs, scratch});
  } catch (const Error& error) {
    if (plan_->nodes[i] == nullptr) throw;
    throw error.within(toString(*plan_->nodes[i]));
  }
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
  for (const auto& state : idle_) bytes += state->arenaBytes();
  return bytes;
}

void RunStatePool::releaseIdle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace sd::graph
