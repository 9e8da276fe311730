#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

/// Binds an f32 convolution or matmul with constant weights in bf16, if the options allow that and it pays. The choice
/// follows from the weights' shape alone, so that bands of rows and batches agree with the whole.
std::optional<Kernel> bindInBf16(BindContext& context);

}  // namespace sd::cpu
