#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace sd::graph {

/// Memory for the values that pass between stages. Large blocks are used again, in this run and the next, because new
/// ones would have to be faulted in. A block is free once no array refers to it.
class BufferPool {
 public:
  std::shared_ptr<std::byte> take(int64_t bytes);
  /// Ends a run. Lets go of the blocks that its results hold, and of those that it did not need.
  void trim();
  int64_t bytes() const;

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes;
    bool wasTaken;
  };
  std::vector<Block> blocks_;
};

}  // namespace sd::graph
