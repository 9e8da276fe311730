#include "graph/buffer_pool.h"

#include "array/memory.h"

namespace sd::graph {
namespace {

// malloc keeps smaller blocks itself.
constexpr int64_t kSmallestBytes = 64 << 10;
constexpr size_t kMostBlocks = 256;

}  // namespace

std::shared_ptr<std::byte> BufferPool::take(int64_t bytes) {
  if (bytes < kSmallestBytes) return allocateBytes(bytes);
  // The tightest free block that fits, or else the largest, which gives way to a larger one.
  Block* best = nullptr;
  for (Block& block : blocks_) {
    if (block.memory.use_count() > 1) continue;
    const bool isBetter = best == nullptr || (best->bytes < bytes ? block.bytes > best->bytes
                                                                  : block.bytes >= bytes && block.bytes < best->bytes);
    if (isBetter) best = &block;
  }
  if (best == nullptr && blocks_.size() == kMostBlocks) return allocateBytes(bytes);
  if (best == nullptr) best = &blocks_.emplace_back();
  if (best->bytes < bytes) {
    *best = {};
    *best = {allocateBytes(bytes), bytes};
  }
  best->wasTaken = true;
  return best->memory;
}

void BufferPool::trim() {
  std::erase_if(blocks_, [](const Block& block) { return !block.wasTaken || block.memory.use_count() > 1; });
  for (Block& block : blocks_) block.wasTaken = false;
}

int64_t BufferPool::bytes() const {
  int64_t total = 0;
  for (const Block& block : blocks_) total += block.bytes;
  return total;
}

}  // namespace sd::graph
