#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// Steps along sequences, on rows of floats. A recurrent step gets the gates' sums from the input in `x` and from the
/// state in `recalled`, one gate after another, and uses sigmoid and tanh.
struct SequenceRoutines {
  void (*rnnStep)(const float* x, const float* recalled, int64_t units, float* h);
  /// Gives h times the reset gate.
  void (*gruReset)(const float* x, const float* recalled, int64_t units, const float* h, float* kept);
  /// `resets` applies the reset gate to the candidate's recalled sum.
  void (*gruStep)(const float* x, const float* recalled, int64_t units, bool resets, float* h);
  void (*lstmStep)(const float* x, const float* recalled, int64_t units, float* h, float* c);
  /// Rotates `pairs` pairs as rotary_embedding does. `from` may be `to`.
  void (*rotate)(const float* from, const float* cosines, const float* sines, int64_t pairs, bool interleaved,
                 float* to);
  /// The first position in [begin, end) whose value is NaN or above the bound (below it if `smallest`), or else `end`.
  int64_t (*findBeyond)(const float* row, int64_t begin, int64_t end, float bound, bool smallest);
};
SequenceRoutines sequenceRoutines(Isa isa);

}  // namespace sd::cpu
