#include "graph/result_pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "array/memory.h"
#include "array/shape.h"

namespace sd::graph {
namespace {

// malloc keeps smaller blocks itself.
constexpr int64_t kSmallestBytes = 64 << 10;
constexpr int64_t kMostIdleBytes = int64_t{256} << 20;

struct Block {
  std::shared_ptr<std::byte> memory;
  int64_t bytes;
};

}  // namespace

struct ResultPool::Idle {
  // The oldest blocks give way. It allocates nothing, because it runs in a deleter.
  void add(Block block) {
    const std::lock_guard lock(mutex);
    while (!blocks.empty() && (blocks.size() == blocks.capacity() || bytes + block.bytes > kMostIdleBytes)) {
      bytes -= blocks.front().bytes;
      blocks.erase(blocks.begin());
    }
    bytes += block.bytes;
    blocks.push_back(std::move(block));
  }

  std::shared_ptr<std::byte> remove(int64_t size) {
    const std::lock_guard lock(mutex);
    const auto newest = std::ranges::find(blocks.rbegin(), blocks.rend(), size, &Block::bytes);
    if (newest == blocks.rend()) return nullptr;
    std::shared_ptr<std::byte> memory = std::move(newest->memory);
    blocks.erase(std::next(newest).base());
    bytes -= size;
    return memory;
  }

  std::mutex mutex;
  std::vector<Block> blocks;
  int64_t bytes = 0;
};

ResultPool::ResultPool(size_t mostBlocks) : idle_(std::make_shared<Idle>()) { idle_->blocks.reserve(mostBlocks); }

std::shared_ptr<std::byte> ResultPool::take(int64_t bytes) {
  if (bytes < kSmallestBytes || bytes > kMostIdleBytes || idle_->blocks.capacity() == 0) return allocateBytes(bytes);
  // Four sizes per doubling, so that a cache which grows by a token finds its blocks again.
  bytes = roundUp(bytes, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 4));
  std::shared_ptr<std::byte> memory = idle_->remove(bytes);
  if (!memory) memory = allocateBytes(bytes);
  std::byte* const start = memory.get();
  return {start, [pool = std::weak_ptr(idle_), block = Block{std::move(memory), bytes}](std::byte*) mutable {
            if (const std::shared_ptr<Idle> idle = pool.lock()) idle->add(std::move(block));
          }};
}

int64_t ResultPool::idleBytes() const {
  const std::lock_guard lock(idle_->mutex);
  return idle_->bytes;
}

void ResultPool::releaseIdle() {
  const std::lock_guard lock(idle_->mutex);
  idle_->blocks.clear();
  idle_->bytes = 0;
}

}  // namespace sd::graph
