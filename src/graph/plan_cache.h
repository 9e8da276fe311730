#pragma once

#include <list>
#include <mutex>

#include "graph/plan.h"

namespace sd::graph {

/// The most recently used plans of all of a model's stages, capped in number and in bytes. Any thread may call it.
class PlanCache {
 public:
  /// For each stage.
  static constexpr size_t kMaxPlans = 256;
  static constexpr int64_t kMaxBytes = int64_t{32} << 20;

  explicit PlanCache(size_t stages) : capacity_(kMaxPlans * std::max<size_t>(stages, 1)) {}

  /// `hash` is Signature::hashOf(). Null if there is none.
  std::shared_ptr<const Plan> find(uint64_t hash, const Program& program, InputArrays inputs);
  void add(uint64_t hash, std::shared_ptr<const Plan> plan);
  size_t size() const;

 private:
  struct Entry {
    uint64_t hash;
    std::shared_ptr<const Plan> plan;
  };
  using Position = std::list<Entry>::iterator;
  void evict(Position position, std::list<Entry>& evicted);

  const size_t capacity_;
  mutable std::mutex mutex_;
  /// The newest first.
  std::list<Entry> entries_;
  std::unordered_map<uint64_t, Position> byHash_;
  int64_t bytes_ = 0;
};

}  // namespace sd::graph
