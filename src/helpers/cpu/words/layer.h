#pragma once

#include "helpers/cpu/kernel_table.h"
#include "ops/declarable/convolution.h"

namespace sd::cpu {

/// Binds an f32 convolution or matmul with constant weights in bf16, if the options allow that and it pays. The choice
/// follows from the weights' shape alone, so that bands of rows and batches agree with the whole.
std::optional<Kernel> bindInBf16(BindContext& context);
/// Whether such a convolution takes Winograd's algorithm, whose rounding depends on where its tiles start.
bool halfWinogradPays(const ops::ConvProblem& problem);
/// Whether the options ask for bf16, and this CPU multiplies it.
bool allowsBf16(const BindContext& context);

}  // namespace sd::cpu
