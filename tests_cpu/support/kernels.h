#pragma once

#include <string_view>
#include <vector>

#include "ops/declarable/kernel.h"
#include "support/arrays.h"

namespace sd::test {

/// Stands for an optional input that is left out.
const NDArray& absent();

/// Runs an op eagerly and returns its first result.
NDArray evaluate(const ops::OpDef& op, const std::vector<NDArray>& inputs, const ops::OpArgs& args = {},
                 const ops::KernelOptions& options = {});

/// Runs the op on every installed helper and instruction set, and compares each result with the reference kernel's.
/// It tries the inputs as given and in channels-last (f order below rank 3) and scattered layouts, each ending at a
/// guard page; with and without packed constants; in place where the kernel allows; and with 1 and 3 threads, which
/// must give the same bits. If `kernel` is set, the first helper must serve the inputs as given with a kernel whose
/// name starts so, on the best instruction set and with constants.
void expectKernelsMatchReference(const ops::OpDef& op, const std::vector<NDArray>& inputs, const ops::OpArgs& args = {},
                                 double tolerance = 0, std::string_view kernel = {});

}  // namespace sd::test
