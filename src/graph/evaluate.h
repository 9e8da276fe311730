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

/// The same for any op but a control op, on a node's inputs, which are null where they are left out.
std::vector<NDArray> evaluateNode(const Node& node, std::span<const NDArray* const> inputs,
                                  const ops::KernelOptions& options);

/// The value of a condition. Throws unless it is one bool or integer.
bool truthOf(const NDArray& condition);

}  // namespace sd::graph
