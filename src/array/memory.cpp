#include "array/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "array/error.h"
#include "array/shape.h"

namespace sd {
namespace {

Error outOfMemory(int64_t bytes) { return {ErrorKind::OutOfMemory, formatText("cannot allocate {} bytes", bytes)}; }

std::byte* alignUp(void* address, int64_t alignment) {
  return static_cast<std::byte*>(address) + (-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
}

}  // namespace

std::shared_ptr<std::byte> allocateBytes(int64_t bytes) {
  // glibc maps blocks from 32 MiB up afresh each time; huge pages make that several times cheaper.
  if (bytes >= 16 * kHugePageBytes) return allocatePages(bytes);
  // Aligned by hand: aligned_alloc misses malloc's per-thread cache.
  void* block = std::malloc(bytes + kCacheLineBytes);
  if (block == nullptr) throw outOfMemory(bytes);
  return {alignUp(block, kCacheLineBytes), [block](std::byte*) { std::free(block); }};
}

std::shared_ptr<std::byte> allocatePages(int64_t bytes) {
  // Below this size, clearing a whole huge page costs more than its single fault and TLB entry save.
  if (bytes < kHugePageBytes / 8) return allocateBytes(bytes);
  const int64_t rounded = roundUp(bytes, kHugePageBytes);
  const size_t mapped = rounded + kHugePageBytes;
  void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw outOfMemory(bytes);
  madvise(block, mapped, MADV_HUGEPAGE);
  return {alignUp(block, kHugePageBytes), [block, mapped](std::byte*) { munmap(block, mapped); }};
}

}  // namespace sd
