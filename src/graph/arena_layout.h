#pragma once

#include <cstdint>
#include <vector>

namespace sd::graph {

/// Hands out offsets in one block as a plan's steps take and release memory. All are on cache line boundaries.
class ArenaLayout {
 public:
  int64_t take(int64_t bytes);
  void release(int64_t offset, int64_t bytes);
  /// The size of the block.
  int64_t bytes() const { return end_; }

 private:
  struct Hole {
    int64_t offset;
    int64_t bytes;
  };
  /// The most recently released one last.
  std::vector<Hole> holes_;
  int64_t end_ = 0;
};

}  // namespace sd::graph
