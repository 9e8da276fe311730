#pragma once

#include "ops/declarable/unary.h"

namespace sd::ops {

/// The stored form of a value in a narrow type. Floats round to nearest, ties to even; integers truncate and wrap.
uint8_t encodeNarrow(DataType type, double value, const CastArgs& rules);

/// Converts `values` into a dense c-order array of a narrow type.
void storeNarrow(std::span<const double> values, const CastArgs& rules, const NDArray& target);

}  // namespace sd::ops
