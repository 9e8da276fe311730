#include "graph/plan_cache.h"

namespace sd::graph {

std::shared_ptr<const Plan> PlanCache::find(uint64_t hash, const Program& program, InputArrays inputs) {
  const std::lock_guard lock(mutex_);
  const auto found = byHash_.find(hash);
  if (found == byHash_.end()) return nullptr;
  const Signature& signature = found->second->plan->signature;
  if (&signature.program() != &program || !signature.matches(inputs)) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->plan;
}

void PlanCache::add(uint64_t hash, std::shared_ptr<const Plan> plan) {
  std::list<Entry> evicted;  // freed after the lock is
  const std::lock_guard lock(mutex_);
  if (const auto same = byHash_.find(hash); same != byHash_.end()) evict(same->second, evicted);
  while (!entries_.empty() && (entries_.size() == capacity_ || bytes_ + plan->bytes > kMaxBytes)) {
    evict(std::prev(entries_.end()), evicted);
  }
  entries_.push_front({hash, std::move(plan)});
  bytes_ += entries_.front().plan->bytes;
  byHash_.emplace(hash, entries_.begin());
}

size_t PlanCache::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

void PlanCache::evict(Position position, std::list<Entry>& evicted) {
  bytes_ -= position->plan->bytes;
  byHash_.erase(position->hash);
  evicted.splice(evicted.end(), entries_, position);
}

}  // namespace sd::graph
