#include "staging.h"

#include <atomic>
#include <mutex>
#include <vector>

#include "array/memory.h"
#include "array/shape.h"

namespace sd::jni {
namespace {

constexpr int64_t kKeptBytes = 128 << 20;
// malloc keeps smaller blocks by itself.
constexpr int64_t kSmallestKept = 128 << 10;

struct Block {
  std::shared_ptr<std::byte> memory;
  int64_t bytes;

  // Only borrowStaging() makes copies, under the lock, so an idle block stays idle.
  bool isIdle() const { return memory.use_count() == 1; }
};

std::mutex mutex;
/// The oldest first.
std::vector<Block> blocks;

}  // namespace

std::shared_ptr<std::byte> borrowStaging(int64_t bytes) {
  if (bytes < kSmallestKept || bytes > kKeptBytes / 2) return allocateBytes(bytes);
  bytes = roundUp(bytes, kHugePageBytes);
  const std::lock_guard lock(mutex);
  int64_t total = bytes;
  for (const Block& block : blocks) {
    if (block.isIdle() && block.bytes >= bytes && block.bytes <= 2 * bytes) {
      std::atomic_thread_fence(std::memory_order_acquire);
      return block.memory;
    }
    total += block.bytes;
  }
  for (; total > kKeptBytes; blocks.erase(blocks.begin())) total -= blocks.front().bytes;
  blocks.push_back({allocatePages(bytes), bytes});
  return blocks.back().memory;
}

void releaseStaging() {
  const std::lock_guard lock(mutex);
  blocks.clear();
}

}  // namespace sd::jni
