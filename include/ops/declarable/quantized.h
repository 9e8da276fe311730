#pragma once

#include "ops/declarable/matmul.h"

// Products of 8-bit matrices. Their sums are exact modulo 2^32, and the same on every instruction set.
namespace sd::ops {

/// a u8[m,k], b u8[n,k]: s = the sum over k of (a + lhsOffset)(b + rhsOffset), in the form that `output` names.
SD_DECLARE_OP(quantized_gemm);

enum class QuantizedOutput {
  Int32 = 0,  ///< s
  Float = 1,  ///< float(s) scale
  Uint8 = 2,  ///< ((s + sumOffset) multiplier + 2^(shift - 1)) >> shift, without overflow, clamped to [0, 255]
};

struct QuantizedGemmArgs {
  int32_t lhsOffset = 0;
  int32_t rhsOffset = 0;
  QuantizedOutput output = QuantizedOutput::Int32;
  int32_t sumOffset = 0;
  /// Any but INT32_MIN.
  int32_t multiplier = 1;
  /// From 0, which has no rounding term, to 63.
  int shift = 0;
  float scale = 1;

  /// I: lhsOffset, rhsOffset, output, sumOffset, multiplier, shift. T: scale.
  static QuantizedGemmArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// x, y, xZero?, yZero?: (x - xZero)(y - yZero) in i32, with matmul's rules for vectors and batches. Each side is u8 or
/// i8. A zero point has its matrix's type, and is one value, or one per row of x ([m] or [..., m, 1]) or per column of
/// y ([n] or [..., 1, n]).
SD_DECLARE_OP(matmul_integer);

/// Either op, resolved against its inputs' shapes.
struct QuantizedProblem : MatmulProblem {
  enum Input : size_t { kX, kY, kXZero, kYZero };

  QuantizedGemmArgs form;

  /// Makes every check of the op's shape rule.
  static QuantizedProblem from(const OpCall& call);

  /// A view of shape [batch..., m, 1] for kXZero, and [batch..., 1, n] for kYZero.
  TensorDesc viewZeroPoints(size_t input, TensorDesc zeroPoints) const;
};

/// x, scale, zero?: x / scale in f32, rounded to even, plus zero, and saturated into zero's type, which may be narrow.
SD_DECLARE_OP(quantize_linear);
/// x, scale, zero?: (x - zero) scale, in the scale's type.
SD_DECLARE_OP(dequantize_linear);

/// The scale and the zero point are each one value, or a vector along the axis, or with blocks an array like x with
/// one value for each block along the axis.
struct QuantizeArgs {
  enum Input : size_t { kX, kScale, kZero };

  int64_t axis = 1;
  /// 0 means no blocks.
  int64_t blockSize = 0;
  /// As in CastArgs.
  bool saturate = true;
  /// The result's type. Without this and a zero point, quantize_linear gives u8.
  std::optional<DataType> type;

  /// I: axis, blockSize. B: saturate. D: type.
  static QuantizeArgs from(const OpArgs& args);
  OpArgs encode() const;

  /// A parameter without blocks as a view of x's shape.
  TensorDesc spread(const TensorDesc& parameter, const Shape& shape) const;
};

}  // namespace sd::ops
