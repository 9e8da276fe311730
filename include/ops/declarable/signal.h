#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x, length?, axis?: the discrete Fourier transform along an axis, which is first cut or padded to that length. The
/// last axis of x and of the result holds a real part and, if it has length 2, an imaginary one.
/// I: axis = -2. B: inverse, which divides by the length; oneSided, which maps between a real signal and the first
/// length / 2 + 1 values of its spectrum.
SD_DECLARE_OP(dft);

/// A dft with x as [outer, inputLength, inner, inputParts], and the result likewise.
struct DftProblem {
  bool inverse = false;
  bool oneSided = false;
  int axis = 0;
  int64_t length = 1;
  int64_t outer = 1;
  int64_t inner = 1;
  int64_t inputLength = 1;
  int64_t inputParts = 1;

  /// Makes every check of the op's shape rule.
  static DftProblem from(const OpCall& call);

  int64_t outputLength() const { return oneSided && !inverse ? length / 2 + 1 : length; }
  int64_t outputParts() const { return oneSided && inverse ? 1 : 2; }
  /// Whether the signal's value i is the conjugate of value length - i, rather than given.
  bool mirrors(int64_t i) const { return oneSided && inverse && i > length / 2; }
};

/// x, length, step: a view in which an axis becomes two, [frames, length]; frames start `step` apart. I: axis = 1.
SD_DECLARE_OP(frames);

}  // namespace sd::ops
