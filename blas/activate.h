#pragma once

#include <cstdint>

#include "execution/activation.h"
#include "execution/cpu_features.h"

namespace sd::blas {

/// Maps `rows` runs of `columns` floats through an activation. `from` and `to` may be the same memory.
using ActivateKernel = void(const Activation& activation, const float* from, int64_t fromStride, float* to,
                            int64_t toStride, int64_t rows, int64_t columns);
ActivateKernel* activateKernel(Isa isa);

}  // namespace sd::blas
