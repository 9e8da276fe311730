#pragma once

#include "blas/words/kernel.h"

namespace sd::blas::words {

/// Routines that write a left operand as words: f32 is rounded to bf16, and i8 flipped to u8. They may overwrite up to
/// kSlackBytes past the end of each run that they write.
struct Staging {
  static constexpr int64_t kSlackBytes = 64;

  /// Copies `count` runs of `length` elements, and fills the last word of each with zeros.
  void (*copyRuns)(const Rows& from, int64_t count, int64_t length, std::byte* to, int64_t toStride);
  /// Makes one run of `length` words, each from the same place in `count` runs, which fill one word at most.
  void (*joinRuns)(const Rows& from, int64_t count, int64_t length, std::byte* to);
  /// For Factors::BytesByColumn: for each of `pixels`, `columns` words that join the bytes of four sources. The words
  /// of one pixel fill whole vectors. A source with a stride of 0 may stand for padding.
  void (*joinPixels)(const Rows (&from)[kWordBytes], int64_t pixels, int64_t columns, std::byte* to);
  /// Quantizes each row of f32 to u8 over its own range, widened to hold 0.
  void (*quantizeRows)(const Rows& from, int64_t count, int64_t length, std::byte* to, int64_t toStride, float* scales,
                       int32_t* zeros);
};

const Staging& stagingFor(Isa isa);

}  // namespace sd::blas::words
