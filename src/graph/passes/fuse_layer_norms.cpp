#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

using ops::LayerNormArgs;

// The axes of a mean that keeps them; none for any other node.
SmallVector<int64_t> meanAxes(const Rewriter& graph, const Node* node) {
  if (!isCall(node, ops::reduce_mean::kDef, 1) && !isCall(node, ops::reduce_mean::kDef, 2)) return {};
  if (!ops::ReduceArgs::from(node->args).keepDims) return {};
  return listOf(graph, *node, 1).value_or(SmallVector<int64_t>());
}

bool squares(const Rewriter& graph, const Node* node, ValueId value) {
  if (node == nullptr || inputOf(*node, 0) != value) return false;
  return isCall(node, ops::square::kDef, 1) || (isCall(node, ops::multiply::kDef, 2) && node->inputs[1] == value) ||
         (isCall(node, ops::Pow::kDef, 2) && scalarBeside(graph, node->inputs[1], value) == 2.0);
}

// `root` is sqrt or rsqrt of (variance + epsilon), and `last` applies it to `centred`.
bool fuseNormalization(Rewriter& graph, ValueId centred, Node& root, Node& last) {
  Node* centring = graph.producer(centred);
  Node* shifted = graph.producer(root.inputs[0]);
  if (!isCall(centring, ops::subtract::kDef, 2) || !isCall(shifted, ops::add::kDef, 2)) return false;
  const ValueId x = centring->inputs[0];
  Node* mean = graph.producer(centring->inputs[1]);
  const SmallVector<int64_t> axes = meanAxes(graph, mean);
  if (axes.empty() || mean->inputs[0] != x) return false;
  return eitherWay(*shifted, [&](ValueId varianceValue, ValueId epsilonValue) {
    Node* variance = graph.producer(varianceValue);
    const double epsilon = scalarBeside(graph, epsilonValue, x).value_or(0);
    if (!(epsilon > 0) || meanAxes(graph, variance) != axes) return false;
    Node* squaring = graph.producer(variance->inputs[0]);
    return squares(graph, squaring, centred) &&
           graph.fuse({mean, centring, squaring, variance, shifted, &root, &last}, ops::layer_norm::kDef, {x},
                      LayerNormArgs{axes, epsilon}.encode()) != nullptr;
  });
}

bool fuseParameter(Rewriter& graph, Node& node, ValueId normalized, ValueId parameter, size_t slot) {
  Node* norm = graph.soleUseOf(ops::layer_norm::kDef, normalized);
  if (norm == nullptr || norm->inputs.size() > slot || graph.constantDesc(parameter) == nullptr) return false;
  if (LayerNormArgs::from(norm->args).channelsFirst) return false;
  return graph.fuse({norm, &node}, ops::layer_norm::kDef, withInput(norm->inputs, slot, parameter), norm->args) !=
         nullptr;
}

}  // namespace

void fuseLayerNorms(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (isCall(&node, ops::divide::kDef, 2)) {
      Node* root = graph.producer(node.inputs[1]);
      if (isCall(root, ops::sqrt::kDef, 1)) fuseNormalization(graph, node.inputs[0], *root, node);
    } else if (isCall(&node, ops::multiply::kDef, 2)) {
      eitherWay(node, [&](ValueId a, ValueId b) {
        Node* root = graph.producer(b);
        return isCall(root, ops::rsqrt::kDef, 1) ? fuseNormalization(graph, a, *root, node)
                                                 : fuseParameter(graph, node, a, b, LayerNormArgs::kGain);
      });
    } else if (isCall(&node, ops::add::kDef, 2)) {
      eitherWay(node, [&](ValueId a, ValueId b) { return fuseParameter(graph, node, a, b, LayerNormArgs::kBias); });
    }
  });
}

}  // namespace sd::graph
