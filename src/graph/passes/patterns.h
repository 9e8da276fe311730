#pragma once

#include "execution/activation.h"
#include "graph/rewriter.h"

// Small matchers that passes share. Nodes have not been checked yet, so these trust no input count and no argument.
namespace sd::graph {

/// kNoValue if the node has no such input.
inline ValueId inputOf(const Node& node, size_t i) { return i < node.inputs.size() ? node.inputs[i] : kNoValue; }
/// The node's inputs with input i set.
std::vector<ValueId> withInput(std::vector<ValueId> inputs, size_t i, ValueId value);

/// Whether `node` is an `op` with one output and exactly `count` inputs, none left out.
bool isCall(const Node* node, const ops::OpDef& op, size_t count);

/// Calls match(a, b) with a binary node's inputs, and if that gives false with them swapped.
template <typename Match>
bool eitherWay(const Node& node, const Match& match) {
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  return match(a, b) || match(b, a);
}

/// The value of a float constant of one element, if broadcasting it cannot raise the rank of `other`.
std::optional<double> scalarBeside(const Rewriter& graph, ValueId value, ValueId other);

struct Scaling {
  ValueId value;
  double factor;
};
/// Matches a multiplication or division by a finite scalar other than zero.
std::optional<Scaling> scalingOf(const Rewriter& graph, const Node* node);

/// The activation that a node applies to its input 0, if it is one.
std::optional<Activation> activationOf(const Rewriter& graph, const Node& node);

/// A list of integers that a node takes from constant input i, or without that input from its integer arguments.
std::optional<SmallVector<int64_t>> listOf(const Rewriter& graph, const Node& node, size_t i);
/// The order of a permute or transpose node, with no negative axes, if it is stated and valid.
std::optional<AxisOrder> permutationOf(const Rewriter& graph, const Node* node);

/// The elements of an f32 constant that broadcasts to `count` values along the axis `fromEnd` places before the last,
/// and varies along no other.
std::optional<std::vector<double>> valuesAlong(const Rewriter& graph, ValueId value, int fromEnd, int64_t count);
NDArray floatArray(const std::vector<double>& values, const Shape& shape);
/// Whether Rewriter::addScaledConstant() takes these weights.
bool canScale(const Rewriter& graph, ValueId weights);

/// Leaves a node whose arguments make `rewrite` throw for the planner to report.
void tryRewrite(FunctionRef<void()> rewrite);
/// Tries `rewrite` on each node.
void rewriteEach(Rewriter& graph, FunctionRef<void(Node&)> rewrite);

}  // namespace sd::graph
