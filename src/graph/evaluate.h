#pragma once

#include <vector>

#include "graph/graph.h"
#include "ops/declarable/kernel_options.h"

namespace sd::graph {

/// Arrays up to this length are cheaper to compute on the spot than to bind a kernel for.
inline constexpr int64_t kSmallElements = 256;

/// ops::inferOutputs(), checked against the number of outputs that the node has.
ops::TensorTypes inferNode(const Node& node, const ops::OpCall& call);

/// Computes a call ahead of any run. Every input has its value, unless the op ignores contents. Views stay views.
std::vector<NDArray> evaluate(const ops::OpCall& call, const ops::TensorTypes& types,
                              const ops::KernelOptions& options);

}  // namespace sd::graph
