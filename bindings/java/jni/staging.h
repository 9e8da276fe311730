#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sd::jni {

/// Memory for the native copy of a Java array. Blocks are used again, up to 128 MiB in all, because touching fresh
/// pages costs ten times as much as the copy.
std::shared_ptr<std::byte> borrowStaging(int64_t bytes);
/// Frees the blocks that no call is using.
void releaseStaging();

}  // namespace sd::jni
