#pragma once

#include <span>
#include <string>

#include "array/function_ref.h"
#include "blas/cross/kernel.h"
#include "blas/packed_gemm.h"

namespace sd::blas {

/// An f32 product with constant weights that also keeps the adders busy, on cores that have them beside their
/// multiply-add units. By Winograd's identity for inner products, x u + y v = (x + v)(y + u) - x y - u v, where the
/// last two terms are summed once per row and once per column. With two of every four products crossed, four take
/// three multiply-adds and two additions. Crossing more gains 5% on an idle core, and loses 5% on one that is shared.
///
/// Rows and columns are brought to about one size, so the rounding error is that of a plain sum whose weights are all
/// of their column's typical size. That would be too much for a row whose large values meet only small weights. So a
/// row is crossed only if it has more large values than any column has small weights; others, and those with an
/// infinity or NaN, get plain sums. No row affects another.
class CrossGemm {
 public:
  /// Whether it beats plain sums on this CPU. The rows don't matter, so one packed form serves all of a model's shapes.
  static bool pays(Isa isa, int64_t depth, int64_t columns);

  /// `isa` must have a crossKernel().
  CrossGemm(Isa isa, int64_t rows, int64_t depth, int64_t columns, int threads);

  const Panels<float>& panels() const { return panels_; }
  /// Names what the packed form depends on, apart from the weights.
  std::string recipe() const {
    return "cross" + std::to_string(panels_.count()) + "x" + std::to_string(panels_.depthBlocks().count());
  }
  int64_t packedElements() const { return panels_.elements() + panels_.depthBlocks().count() * tableElements(); }
  /// fillPanel(i) must pack panel i of panels() at `packed`.
  void pack(FunctionRef<void(int64_t panel)> fillPanel, float* packed, int threads) const;

  const PackedGemm<float>& tasks() const { return tasks_; }
  /// For one thread.
  int64_t scratchBytes() const;
  /// The product's depth must be contiguous within each vector. Unless `fresh`, the scratch memory was last used for
  /// the same rows.
  void runTask(int64_t task, Product<float> product, const float* packed, std::byte* scratch, bool fresh) const;

 private:
  class Rows;

  int64_t paddedColumns() const { return panels_.elements() / panels_.depth(); }
  /// After the panels, each depth block has its columns' starts, their factors, and each panel's count of small
  /// weights.
  int64_t tableElements() const { return 3 * paddedColumns(); }
  int64_t tableOffset(int64_t block) const { return panels_.elements() + block * tableElements(); }

  const CrossKernel* kernel_;
  Panels<float> panels_;
  PackedGemm<float> tasks_;
  /// Floats between the copies of two rows' parts of one depth block.
  int64_t rowStride_;
};

}  // namespace sd::blas
