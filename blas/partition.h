#pragma once

#include <algorithm>
#include <cstdint>

#include "array/shape.h"

namespace sd::blas {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// Cuts [0, length) into parts that differ by at most one `unit`; only the last may hold a partial unit.
class Partition {
 public:
  Partition() = default;
  /// Makes fewer parts if there are not enough units.
  Partition(int64_t length, int64_t parts, int64_t unit = 1) : length_(length), unit_(unit) {
    const int64_t units = ceilDiv(length, unit);
    count_ = std::clamp<int64_t>(parts, 1, units);
    base_ = units / count_;
    longer_ = units % count_;
  }
  /// As few parts as keep each within `longest`, or within one unit.
  static Partition atMost(int64_t length, int64_t longest, int64_t unit = 1) {
    return {length, ceilDiv(ceilDiv(length, unit), std::max<int64_t>(longest / unit, 1)), unit};
  }

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  /// In whole units.
  int64_t longest() const { return (base_ + (longer_ > 0 ? 1 : 0)) * unit_; }
  Range operator[](int64_t part) const { return {start(part), std::min(start(part + 1), length_)}; }

 private:
  // The longer parts are spread out, so that any run of parts is a fair share.
  int64_t start(int64_t part) const { return (part * base_ + (longer_ == 0 ? 0 : part * longer_ / count_)) * unit_; }

  int64_t length_ = 0;
  int64_t unit_ = 1;
  int64_t count_ = 0;
  int64_t base_ = 0;
  int64_t longer_ = 0;
};

/// Whether `task` is the last in a thread's share of a parallelFor().
inline bool endsShare(int64_t task, int64_t tasks, int threads) {
  return tasks * ceilDiv((task + 1) * threads, tasks) / threads == task + 1;
}

/// How many of `threads` it pays to use for this many vector operations.
inline int threadsFor(int64_t vectorOperations, int threads) {
  // About 0.7 us of work, twice what it costs to hand over.
  constexpr int64_t kOperationsPerThread = 5000;
  return static_cast<int>(std::clamp<int64_t>(vectorOperations / kOperationsPerThread, 1, threads));
}

}  // namespace sd::blas
