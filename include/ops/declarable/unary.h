#pragma once

#include <array>
#include <optional>

#include "execution/activation.h"
#include "ops/declarable/declarable_op.h"

// Functions of each element of x. The result has x's type unless stated, and NaN passes on.
namespace sd::ops {

/// These take any numbers.
SD_DECLARE_OP(neg);
SD_DECLARE_OP(abs);
SD_DECLARE_OP(sign);
SD_DECLARE_OP(square);
SD_DECLARE_OP(floor);
SD_DECLARE_OP(ceil);
/// Ties go to the even neighbour.
SD_DECLARE_OP(round);
/// T: cutoff = 0. max(x, cutoff); relu6 also stops at 6.
SD_DECLARE_OP(relu);
SD_DECLARE_OP(relu6);
/// x, low?, high?. T: low = -infinity, high = infinity. An input of one element overrides its argument.
/// If low exceeds high, every result is high.
SD_DECLARE_OP(clipbyvalue);

/// These take floats.
SD_DECLARE_OP(sqrt);
SD_DECLARE_OP(rsqrt);
SD_DECLARE_OP(Reciprocal);
SD_DECLARE_OP(exp);
SD_DECLARE_OP(log);
SD_DECLARE_OP(erf);
SD_DECLARE_OP(sin);
SD_DECLARE_OP(cos);
SD_DECLARE_OP(tan);
SD_DECLARE_OP(asin);
SD_DECLARE_OP(acos);
SD_DECLARE_OP(atan);
SD_DECLARE_OP(sinh);
SD_DECLARE_OP(cosh);
SD_DECLARE_OP(asinh);
SD_DECLARE_OP(acosh);
SD_DECLARE_OP(atanh);
SD_DECLARE_OP(log1p);
SD_DECLARE_OP(expm1);
SD_DECLARE_OP(softplus);
/// T: alpha = 1. alpha (exp(x) - 1) below zero.
SD_DECLARE_OP(elu);
/// T: alpha = 0.01. alpha x below zero.
SD_DECLARE_OP(lrelu);
SD_DECLARE_OP(sigmoid);
SD_DECLARE_OP(tanh);
/// x sigmoid(x).
SD_DECLARE_OP(swish);
/// T: alpha = 0.2, beta = 0.5. alpha x + beta, clamped to [0, 1].
SD_DECLARE_OP(hard_sigmoid);
/// T: alpha = 1/6, beta = 0.5. x times hard_sigmoid.
SD_DECLARE_OP(hard_swish);
/// The exact GELU and its usual approximation. libnd4j's `gelu` and `precise_gelu` are other functions.
SD_DECLARE_OP(gelu_erf);
SD_DECLARE_OP(gelu_tanh);

/// Takes and gives bool.
SD_DECLARE_OP(bool_not);
/// Takes integers, and inverts their bits.
SD_DECLARE_OP(toggle_bits);
/// These give bool.
SD_DECLARE_OP(isnan);
SD_DECLARE_OP(isinf);
SD_DECLARE_OP(isfinite);
/// I: the number of the result's DataType. Follows convertElement().
SD_DECLARE_OP(cast);

/// How a cast rounds into a narrow float.
struct CastArgs {
  enum class Rounding { Up, Down, Nearest };

  /// What is too large becomes the largest value, rather than infinity or NaN.
  bool saturate = true;
  /// For FLOAT8_E8M0. The others round to nearest, ties to even.
  Rounding rounding = Rounding::Up;

  /// I: the type, rounding. B: saturate.
  static CastArgs from(const OpArgs& args);
  /// Leaves out what is the default.
  OpArgs encode(DataType type) const;
};

/// The activation that the op computes from input 0, if it is one. It holds only for calls with no other input, since
/// clipbyvalue's inputs override its arguments.
std::optional<Activation> asActivation(const OpDef& op, const OpArgs& args);
/// The low and the high limit that the arguments of relu, relu6 or clipbyvalue give.
std::array<double, 2> limitArguments(const OpDef& op, const OpArgs& args);

/// The plain definition of an activation.
double activate(const Activation& activation, double x);

}  // namespace sd::ops
