#pragma once

#include "array/data_type.h"
#include "execution/cpu_features.h"

namespace sd::cpu {

/// Part of a change of pack. Each group is one row of elements in the wider pack, and as many planes in the narrower.
struct PackingBlock {
  const std::byte* from;
  std::byte* to;
  /// The pixels of a whole plane, and those of this block.
  int64_t planePixels;
  int64_t pixels;
  int64_t groups;
  /// How many planes the input has from here on. Lanes past them become zero.
  int64_t planes;
};
using PackingRoutine = void(const PackingBlock& block);

/// For unequal packs. Null for types that have none.
PackingRoutine* packingRoutine(Isa isa, DataType from, DataType to, int64_t fromPack, int64_t toPack);

}  // namespace sd::cpu
