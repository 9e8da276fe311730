#pragma once

#include "array/data_type.h"
#include "execution/cpu_features.h"
#include "helpers/cpu/simd/block.h"

// These routines need a contiguous output row, and input rows that are contiguous or one repeated element. Each
// function returns null if it has no routine for the types.
namespace sd::cpu {

enum class Pairwise {
  Add,
  Subtract,
  Multiply,
  Divide,
  Power,
  Remainder,
  FlooredRemainder,
  Atan2,
  Maximum,
  Minimum,
  Prelu,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  And,
  Or,
  Xor,
  BitAnd,
  BitOr,
  BitXor,
  Select,       ///< bool condition, x, y
  Clamp,        ///< x, low, high
  MultiplyAdd,  ///< x y + z
};
BlockRoutine* pairwiseRoutine(Isa isa, Pairwise function, DataType type);

/// Activate reads BlockLayout::activation, and Elu takes its alpha as a second input.
enum class Unary {
  Activate,
  Negate,
  Abs,
  Square,
  Sign,
  IsNan,
  IsInf,
  IsFinite,
  Not,
  Floor,
  Ceil,
  Round,
  Sqrt,
  Rsqrt,
  Reciprocal,
  Exp,
  Expm1,
  Log,
  Log1p,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Softplus,
  Elu,
};
BlockRoutine* unaryRoutine(Isa isa, Unary function, DataType type);
BlockRoutine* castRoutine(Isa isa, DataType from, DataType to);
/// x, scale, zero point: from f32 to u8 or i8, or back.
BlockRoutine* quantizingRoutine(Isa isa, DataType from, DataType to);

}  // namespace sd::cpu
