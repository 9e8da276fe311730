#pragma once

#include <cstdint>

#include "array/data_type.h"
#include "execution/cpu_features.h"

namespace sd::cpu {

/// These find where the largest or the smallest number lies. NaN beats any number.
struct SearchRoutines {
  /// to[r] is the position within row r.
  void (*rows)(const void* from, int64_t rows, int64_t length, int64_t* to);
  /// to[c] is the position among from[c], from[c + stride] and so on, `length` in all, which must fit 31 bits.
  void (*columns)(const void* from, int64_t columns, int64_t length, int64_t stride, int64_t* to);
};
/// Of equal values the first wins, or the `last`. Null routines if there are none for the type.
SearchRoutines searchRoutines(Isa isa, DataType type, bool largest, bool last);

}  // namespace sd::cpu
