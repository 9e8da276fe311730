#pragma once

#include "ops/declarable/kernel.h"

// Helpers that run on other libraries. Each loads its library when it first serves a call or describes itself.

namespace sd::openblas {

/// Matmul, and LAPACK for the ops of linalg.h.
const ops::Helper& helper();

}  // namespace sd::openblas

namespace sd::onednn {

/// Matmul, convolution, average pooling and normalisation.
const ops::Helper& helper();

/// Whether oneDNN is asked before our own kernels, which is where it has instructions that they lack.
bool leads(const ops::OpDef& op, DataType type, bool hasBf16Units);
/// With AMX or AVX-512.
bool cpuMultipliesBf16();

}  // namespace sd::onednn
