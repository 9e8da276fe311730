#pragma once

#include <vector>

#include "blas/panels.h"
#include "blas/words/staging.h"

namespace sd::blas::words {

/// The shape of panels with this many words of depth, after their row of sums.
Panels<uint32_t> wordPanels(Isa isa, int64_t words, int64_t columns);
inline const int32_t* panelAt(const Panels<uint32_t>& panels, const void* packed, int64_t panel) {
  return static_cast<const int32_t*>(packed) + panels.blockOffset(panel, 0);
}

/// A right operand of f32 that is rounded and packed on each run, for products in bf16 on one thread.
class HalfPanels {
 public:
  HalfPanels(Isa isa, int64_t depth, int64_t columns);

  int64_t elements() const { return panels_.elements(); }
  /// In floats, for packing and for a product of `rows`.
  int64_t scratchElements(int64_t rows) const { return std::max(rows, panels_.widest()) * rowWords_; }

  /// One of the matrix's strides is 1.
  void pack(const StridedMatrix<float>& from, float* packed, float* scratch) const;
  /// For a product without offset tables, bias or activation, whose addend has contiguous rows.
  void multiply(const blas::Product<float>& product, const float* packed, float* scratch) const;

 private:
  Isa isa_;
  int64_t depth_;
  /// Of a rounded row, with room for what staging writes past it.
  int64_t rowWords_;
  Panels<uint32_t> panels_;
  std::vector<int64_t> depthOffsets_;
};

}  // namespace sd::blas::words
