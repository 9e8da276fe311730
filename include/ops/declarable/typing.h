#pragma once

#include "ops/declarable/declarable_op.h"

// For graphs that are built before their element types are known.
namespace sd::ops {

/// x: a scalar zero of x's type. It is known before a graph runs, so x need not be computed for it.
/// B: widened = false, which gives f32 for f16 and bf16.
SD_DECLARE_OP(zero_of_type);

/// x, like: x converted to the type of `like`, whose shape and contents do not matter. The arguments are those of
/// `cast`, with any number for the type.
SD_DECLARE_OP(cast_like);

}  // namespace sd::ops
