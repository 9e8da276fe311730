#pragma once

#include <cstdint>

namespace sd {

/// The bytes of all arrays, packed weights, arenas and scratch blocks that exist now. Mapped files do not count.
int64_t allocatedBytes();

/// What would take allocatedBytes() past this fails with an OutOfMemory error. It starts as SPINDLE_MAX_MEMORY_MB, or
/// else as the machine's memory and swap, or its container's limit. Gives the limit that held before.
int64_t setMemoryLimit(int64_t bytes);
/// Throws that error unless so many bytes more would fit. Call it before sizing a container by a number from a file.
void checkRoomFor(int64_t bytes);
/// The same, but only if they would not fit even with nothing else in use.
void checkCouldEverFit(int64_t bytes);

}  // namespace sd
