#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

// Reverse-mode differentiation. Gradients are ordinary nodes, which are optimised, run and saved like any others.
namespace sd::graph {

/// Adds the nodes that give the gradient of the sum of `loss` with respect to each of `sources`, and returns those
/// gradients. A source is any value that holds floats; one that the loss does not depend on gets zeros. `seed`, of the
/// loss's type and shape, weights its elements. An op on the way that has no gradient throws an error of kind
/// Unsupported that names it. A failure leaves the graph as it was.
std::vector<ValueId> addGradients(Graph& graph, ValueId loss, const std::vector<ValueId>& sources,
                                  ValueId seed = kNoValue);

/// The same by name: the graph with a further output called gradientName(source) for each source. Without `sources`,
/// they are all variables.
Graph withGradients(Graph graph, const std::string& loss, std::vector<std::string> sources = {});
inline std::string gradientName(const std::string& source) { return source + "-grad"; }
std::vector<std::string> variableNames(const Graph& graph);

/// Whether gradients pass through the op. Through comparisons, rounding, shapes and the like, they are zero instead.
bool hasGradient(const ops::OpDef& op);

}  // namespace sd::graph
