#include "array/memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "array/control_groups.h"
#include "array/error.h"
#include "array/memory_use.h"
#include "array/shape.h"

namespace sd {
namespace {

alignas(kCacheLineBytes) constinit std::atomic<int64_t> liveBytes = 0;

void account(int64_t bytes) { liveBytes.fetch_add(bytes, std::memory_order_relaxed); }

int64_t initialLimit() {
  const char* text = std::getenv("SPINDLE_MAX_MEMORY_MB");
  const int64_t megabytes = text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
  return megabytes > 0 ? std::min(megabytes, int64_t{1} << 40) << 20 : usableMemory();
}

std::atomic<int64_t>& limit() {
  static std::atomic<int64_t> bytes = initialLimit();
  return bytes;
}

Error outOfMemory(int64_t bytes) { return {ErrorKind::OutOfMemory, formatText("cannot allocate {} bytes", bytes)}; }

std::byte* alignUp(void* address, int64_t alignment) {
  return static_cast<std::byte*>(address) + (-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
}

std::byte* mapHugePages(int64_t bytes) {
  void* block = mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw outOfMemory(bytes);
  madvise(block, bytes + kHugePageBytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(block);
}

// The large block that was freed last, which starts with its size. The system may take its other pages back at any
// time.
constinit std::atomic<std::byte*> spareBlock = nullptr;

int64_t& sizeOfSpare(std::byte* block) { return *reinterpret_cast<int64_t*>(block); }

void unmapSpare(std::byte* block) {
  if (block != nullptr) munmap(block, sizeOfSpare(block) + kHugePageBytes);
}

// glibc maps such a block afresh each time, and clearing its pages takes longer than most ops do.
std::shared_ptr<std::byte> allocateLarge(int64_t bytes) {
  constexpr int64_t kLargestSpare = 256 << 20;
  if (bytes > kLargestSpare) return allocatePages(bytes);
  checkRoomFor(bytes);
  bytes = roundUp(bytes, kHugePageBytes);
  std::byte* block = spareBlock.exchange(nullptr);
  if (block == nullptr || sizeOfSpare(block) != bytes) {
    unmapSpare(block);
    block = mapHugePages(bytes);
  }
  account(bytes);
  // Past the size, so that it lies on a page that is never given up.
  std::byte* const start = alignUp(block + 1, kHugePageBytes);
  return {start, [block, bytes](std::byte* first) {
            madvise(first, bytes, MADV_FREE);
            sizeOfSpare(block) = bytes;
            unmapSpare(spareBlock.exchange(block));
            account(-bytes);
          }};
}

}  // namespace

int64_t allocatedBytes() { return liveBytes.load(std::memory_order_relaxed); }

int64_t setMemoryLimit(int64_t bytes) {
  if (bytes < 0) throw badArgument("the memory limit is {} bytes; it cannot be negative", bytes);
  return limit().exchange(bytes);
}

// The system would promise more than it has, and end the process when the pages are touched.
void checkRoomFor(int64_t bytes) {
  const int64_t most = limit().load(std::memory_order_relaxed);
  if (bytes > most - allocatedBytes()) [[unlikely]] {
    throw Error(ErrorKind::OutOfMemory, formatText("cannot allocate {} bytes: {} are in use, and the limit is {}",
                                                   bytes, allocatedBytes(), most));
  }
}

void checkCouldEverFit(int64_t bytes) {
  if (bytes > limit().load(std::memory_order_relaxed)) checkRoomFor(bytes);
}

std::shared_ptr<std::byte> allocateBytes(int64_t bytes) {
  if (bytes >= 16 * kHugePageBytes) return allocateLarge(bytes);
  checkRoomFor(bytes);
  // Aligned by hand: aligned_alloc misses malloc's per-thread cache.
  void* block = std::malloc(bytes + kCacheLineBytes);
  if (block == nullptr) throw outOfMemory(bytes);
  account(bytes);
  std::byte* const start = alignUp(block, kCacheLineBytes);
  ASAN_POISON_MEMORY_REGION(block, bytes + kCacheLineBytes);
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  return {start, [block, bytes](std::byte*) {
            std::free(block);
            account(-bytes);
          }};
}

std::shared_ptr<std::byte> allocatePages(int64_t bytes) {
  // Below this size, clearing a whole huge page costs more than its single fault and TLB entry save.
  if (bytes < kHugePageBytes / 8) return allocateBytes(bytes);
  checkRoomFor(bytes);
  const int64_t rounded = roundUp(bytes, kHugePageBytes);
  std::byte* const block = mapHugePages(rounded);
  account(rounded);
  return {alignUp(block, kHugePageBytes), [block, rounded](std::byte*) {
            munmap(block, rounded + kHugePageBytes);
            account(-rounded);
          }};
}

}  // namespace sd
