#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// One token of linear_attention, for one head of keys and values.
struct LinearToken {
  int64_t depth;
  int64_t width;
  /// The number of query heads, and so of results.
  int64_t group;
  float scale;
  const float* queries;
  const float* key;
  const float* value;
  /// These two may be null. The decay's step is 0 or 1.
  const float* decay;
  const float* beta;
  int64_t decayStep;
  float* state;
  float* results;
  /// Room for `depth` floats.
  float* scratch;
};

/// Steps along sequences, on rows of floats. A recurrent step gets the gates' sums from the input in `x` and from the
/// state in `recalled`, one gate after another, and uses sigmoid and tanh.
struct SequenceRoutines {
  void (*rnnStep)(const float* x, const float* recalled, int64_t units, float* h);
  /// Gives h times the reset gate.
  void (*gruReset)(const float* x, const float* recalled, int64_t units, const float* h, float* kept);
  /// `resets` applies the reset gate to the candidate's recalled sum.
  void (*gruStep)(const float* x, const float* recalled, int64_t units, bool resets, float* h);
  /// `peepholes` may be null.
  void (*lstmStep)(const float* x, const float* recalled, int64_t units, const float* peepholes, float* h, float* c);
  void (*attendLinearly)(const LinearToken& token);
  /// Running sums or products, kept in f64, down columns whose elements lie `step` apart. `from` may be `to`.
  void (*accumulate)(const float* from, float* to, int64_t columns, int64_t length, int64_t step, bool exclusive,
                     bool multiplies);
  /// Rotates `pairs` pairs as rotary_embedding does. `from` may be `to`.
  void (*rotate)(const float* from, const float* cosines, const float* sines, int64_t pairs, bool interleaved,
                 float* to);
  /// The first position in [begin, end) whose value is NaN or above the bound (below it if `smallest`), or else `end`.
  int64_t (*findBeyond)(const float* row, int64_t begin, int64_t end, float bound, bool smallest);
};
SequenceRoutines sequenceRoutines(Isa isa);

}  // namespace sd::cpu
