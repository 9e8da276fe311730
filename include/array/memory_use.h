#pragma once

#include <cstdint>

namespace sd {

/// The bytes of all arrays, packed weights, arenas and scratch blocks that exist now. Mapped files do not count.
int64_t allocatedBytes();

}  // namespace sd
