#pragma once

#include "ops/declarable/kernel.h"

namespace sd::cpu {

/// Our own SIMD kernels.
const ops::Helper& helper();

}  // namespace sd::cpu
