#pragma once

#include "array/ndarray.h"
#include "ops/declarable/kernel_options.h"

namespace sd::ops {

/// The `copy` op, into an array of the source's type and shape.
void copyInto(NDArray& target, const NDArray& source, const KernelOptions& options);

}  // namespace sd::ops
