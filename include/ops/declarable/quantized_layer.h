#pragma once

#include "ops/declarable/convolution.h"

namespace sd::ops {

/// A forward convolution, or a matmul by one matrix, whose factors are 8-bit integers or bf16.
///
/// - With u8 or i8 weights, x is u8 or i8 too, and the sums of (x - xZero)(w - wZero) are exact modulo 2^32. A matmul
///   with i8 weights and no zero points may take f32, of which it quantizes each row over that row's own range.
/// - With float weights, x is f32 or bf16. Both are rounded to bf16, and the sums are f32.
///
/// The result is activation(sums xScale wScale + bias + (addend - addendZero) addendScale); an i32 bias joins the sums.
/// With a `step`, the value is rounded before the addend, as quantizing with that scale and `stepZero` would round it.
/// A u8 or i8 result is quantized with yScale and yZero, and an i32 one is the sums alone.
/// wZero and the scales of w, the addend and y hold one value, or one for each output channel. The others hold one.
SD_DECLARE_OP(quantized_layer);

struct LayerArgs {
  enum Input : size_t {
    kX,
    kWeights,
    kBias,
    kAddend,
    kXScale,
    kXZero,
    kWScale,
    kWZero,
    kAddendScale,
    kAddendZero,
    kYScale,
    kYZero,
    kStep,
    kStepZero,
    kInputCount,
  };

  const OpDef* op;
  /// Those of `op`.
  OpArgs args;
  /// Of the result. Between u8 and i8, the type of yZero decides.
  DataType type = DataType::FLOAT32;

  static bool canWrap(const OpDef& op);
  /// Those of the op, and S: its name. D: the result's type.
  static LayerArgs from(const OpArgs& args);
  OpArgs encode() const;

  bool isMatmul() const { return !isConvolution(*op); }
  Activation activation() const;
  void setActivation(const Activation& activation);
};

/// A layer resolved against its inputs' shapes. A matmul is a channels-last pointwise convolution over all rows.
struct LayerProblem : ConvProblem {
  bool isMatmul = false;
  float alpha = 1;
  float beta = 1;
  Shape resultShape;

  /// Makes every check of quantized_layer's shape rule.
  static LayerProblem from(const OpCall& call);
  /// For any op that a layer can wrap, whatever the types. A matmul's y must have rank 2, and only it be transposed.
  static LayerProblem of(const OpDef& op, const OpArgs& args, const TensorDesc& x, const TensorDesc& weights);

  int64_t columns() const { return groups * outChannels; }
  int channelAxis() const { return channelsLast ? static_cast<int>(resultShape.size()) - 1 : 1; }
};

/// Fewer columns would leave most lanes idle, and a shorter depth saves less than rounding x costs.
inline bool gainsFromBf16(const ConvProblem& p) {
  return p.outChannels >= 8 && p.inChannels >= 2 && p.inChannels * p.taps() >= 16;
}

}  // namespace sd::ops
