#pragma once

#include "execution/activation.h"
#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x, y, addend?, bias?: activation(alpha x y + beta addend + bias), with NumPy's rules for vectors and batches.
/// The addend and the bias broadcast to the result. An eager call with a beta and no addend adds to its output array.
SD_DECLARE_OP(matmul);

struct MatmulArgs {
  enum Input : size_t { kX, kY, kAddend, kBias };

  bool transposeX = false;
  bool transposeY = false;
  bool transposeResult = false;
  double alpha = 1;
  /// At 0 the addend is not read, so NaNs in it do not show.
  double beta = 0;
  Activation activation;

  /// I: transposeX, transposeY, transposeResult, activation kind. T: alpha, beta, the activation's alpha and beta.
  static MatmulArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// A matmul with transposes, vectors and broadcasting resolved into strides.
struct MatmulProblem {
  MatmulArgs args;
  Shape batch;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  /// The result as the caller sees it.
  Shape resultShape;

  /// Makes every check of the op's shape rule.
  static MatmulProblem from(const OpCall& call);
  /// Checks only the shapes.
  static MatmulProblem of(const TensorDesc& x, const TensorDesc& y, const MatmulArgs& args);

  /// Views of shape [batch..., m, k], [batch..., k, n] and [batch..., m, n]. The last serves the addend and the bias
  /// too.
  TensorDesc viewX(const TensorDesc& x) const;
  TensorDesc viewY(const TensorDesc& y) const;
  TensorDesc viewResult(const TensorDesc& result) const;

  int64_t flops() const { return 2 * elementCount(batch) * m * n * k; }

  /// Whether x and y were vectors, which leaves their axis out of the result.
  bool xIsVector = false;
  bool yIsVector = false;
};

/// q [..., S, D], k [..., D, T], v [..., T, E], mask?, condition?, fill?, lateMask?: softmax(scores) v, the softmax
/// running over T. The scores are scale q k + mask; `fill` replaces them where the condition says; lateMask is added
/// last. The leading axes of all inputs broadcast, and the optional ones broadcast to the scores. The result follows
/// q's memory order.
SD_DECLARE_OP(attention);

struct AttentionArgs {
  enum Input : size_t { kQueries, kKeys, kValues, kMask, kCondition, kFill, kLateMask };

  double scale = 1;
  /// The value of the condition at which `fill` is taken.
  bool fillsWhere = true;
  /// A row whose softmax is NaN, as when all its scores are minus infinity, gets weights of zero.
  bool zeroesNanRows = false;
  /// These two let a fusion pass that knows no ranks or types state what it assumed: that the axis is the scores' last,
  /// and that they have this type.
  int64_t softmaxAxis = -1;
  std::optional<DataType> type;

  /// T: scale. B: fillsWhere, zeroesNanRows. I: softmaxAxis. D: type.
  static AttentionArgs from(const OpArgs& args);
  OpArgs encode() const;
};

}  // namespace sd::ops
