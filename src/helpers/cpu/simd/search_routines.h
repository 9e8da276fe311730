#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// These find where the largest or the smallest float lies. NaN beats any number.
struct SearchRoutines {
  /// to[r] is the position within row r.
  void (*rows)(const float* from, int64_t rows, int64_t length, int64_t* to);
  /// to[c] is the position among from[c], from[c + stride] and so on, `length` in all, which must fit 31 bits.
  void (*columns)(const float* from, int64_t columns, int64_t length, int64_t stride, int64_t* to);
};
/// Of equal values the first wins, or the `last`.
SearchRoutines searchRoutines(Isa isa, bool largest, bool last);

}  // namespace sd::cpu
