#pragma once

#include "ops/declarable/declarable_op.h"

// Ops on matching elements of several arrays, with NumPy's broadcasting. They take no arguments, and x and y have one
// type unless stated. Integer arithmetic wraps.
namespace sd::ops {

SD_DECLARE_OP(add);
SD_DECLARE_OP(subtract);
SD_DECLARE_OP(multiply);
/// Integers truncate toward zero, and give 0 for a divisor of 0.
SD_DECLARE_OP(divide);
/// x, y: x to the power y, in x's type. y may have another type.
SD_DECLARE_OP(Pow);
/// Both pass NaN on.
SD_DECLARE_OP(maximum);
SD_DECLARE_OP(minimum);
/// The remainder, with y's sign (floormod) or x's (fmod). Integers give 0 for a divisor of 0.
SD_DECLARE_OP(floormod);
SD_DECLARE_OP(fmod);
/// Floats: the angle whose tangent is x / y, from -pi to pi.
SD_DECLARE_OP(tf_atan2);
/// x, alpha: alpha x below zero, else x.
SD_DECLARE_OP(prelu);

/// These take integers.
SD_DECLARE_OP(bitwise_and);
SD_DECLARE_OP(bitwise_or);
SD_DECLARE_OP(bitwise_xor);
/// x shifted left or right by y bits. A count that is negative or past the type's width shifts everything out.
SD_DECLARE_OP(shift_bits);
SD_DECLARE_OP(rshift_bits);

/// These give bool.
SD_DECLARE_OP(equals);
SD_DECLARE_OP(not_equals);
SD_DECLARE_OP(less);
SD_DECLARE_OP(less_equal);
SD_DECLARE_OP(greater);
SD_DECLARE_OP(greater_equal);

/// These take and give bool.
SD_DECLARE_OP(boolean_and);
SD_DECLARE_OP(boolean_or);
SD_DECLARE_OP(boolean_xor);

/// condition, x, y: x where the bool condition holds, else y. All three broadcast.
SD_DECLARE_OP(select);

}  // namespace sd::ops
