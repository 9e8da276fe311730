#pragma once

#include <cstddef>
#include <cstdint>

#include "array/function_ref.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_UNDER_SANITIZERS() GTEST_SKIP() << "the sanitizer holds memory of its own"
#else
#define SKIP_UNDER_SANITIZERS() static_cast<void>(0)
#endif

// What this process holds of the system's.
namespace sd::test {

int64_t threadCount();
int64_t descriptorCount();
int64_t mappingCount();
/// In use on the C heap.
int64_t heapBytes();
/// How far the resident memory rises, at its highest, while `action` runs.
int64_t peakGrowthOf(FunctionRef<void()> action);

/// Runs `action` on a thread whose stack has this size.
void onStackOf(std::size_t bytes, FunctionRef<void()> action);

}  // namespace sd::test
