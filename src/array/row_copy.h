#pragma once

#include "array/data_type.h"

namespace sd {

/// Converts `count` elements. Steps are in elements.
using RowCopy = void (*)(const std::byte* from, int64_t fromStep, std::byte* to, int64_t toStep, int64_t count);

/// Between arithmetic types.
RowCopy rowCopy(DataType from, DataType to);

/// Converts one element where either type is not arithmetic.
void convertUnusual(const std::byte* from, DataType fromType, std::byte* to, DataType toType);

}  // namespace sd
