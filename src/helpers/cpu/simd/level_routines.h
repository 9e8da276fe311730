#pragma once

#include "execution/cpu_features.h"
#include "helpers/cpu/simd/block.h"

// On 8-bit values, with rows as in elementwise_routines.h. The last input of each routine does not move.
namespace sd::cpu {

/// Of an 8-bit value, seen as u8.
struct ByteGrid {
  float scale;
  float zero;
  /// The bit that turns an i8 into a u8 and back, or 0.
  uint8_t flip;
};

/// x, a table of 256 bytes.
BlockRoutine* levelTableRoutine(Isa isa);
/// x, y, the ByteGrids of both and of the result.
BlockRoutine* levelPairRoutine(Isa isa, bool multiplies);

}  // namespace sd::cpu
