#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sd {

inline constexpr int64_t kCacheLineBytes = 64;
inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;

/// Uninitialised bytes on a cache line boundary. Throws an OutOfMemory error.
std::shared_ptr<std::byte> allocateBytes(int64_t bytes);

/// Like allocateBytes(), for long-lived blocks that kernels stream through. The block is a mapping of its own, on huge
/// pages where the system grants them, and goes straight back to the system when freed.
std::shared_ptr<std::byte> allocatePages(int64_t bytes);

}  // namespace sd
