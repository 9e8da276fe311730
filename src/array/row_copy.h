#pragma once

#include "array/ndarray.h"

namespace sd {

/// Converts `count` elements. Steps are in elements.
using RowCopy = void (*)(const std::byte* from, int64_t fromStep, std::byte* to, int64_t toStep, int64_t count);

/// Between arithmetic types.
RowCopy rowCopy(DataType from, DataType to);

/// NDArray::assign() for arrays that don't overlap; false if there is no vector code for them. The CPU helper defines
/// this, so that arrays need know nothing of kernels.
bool assignWithVectors(const NDArray& target, const NDArray& source);

/// Converts one element where either type is not arithmetic.
void convertUnusual(const std::byte* from, DataType fromType, std::byte* to, DataType toType);

}  // namespace sd
