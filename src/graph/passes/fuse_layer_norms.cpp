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

// The nodes that take 1 / sqrt of a value, in running order; none if `value` is not made so.
std::vector<Node*> inverseRoot(const Rewriter& graph, ValueId value) {
  Node* node = graph.producer(value);
  if (isCall(node, ops::rsqrt::kDef, 1)) return {node};
  const bool inverts =
      isCall(node, ops::Reciprocal::kDef, 1) ||
      (isCall(node, ops::divide::kDef, 2) && scalarBeside(graph, node->inputs[0], node->inputs[1]) == 1.0);
  Node* root = inverts ? graph.producer(node->inputs.back()) : nullptr;
  return isCall(root, ops::sqrt::kDef, 1) ? std::vector{root, node} : std::vector<Node*>();
}

// `tail` starts with the root of (the mean square of `scaled` + epsilon), and ends by applying it to `scaled`.
bool fuseNormalization(Rewriter& graph, ValueId scaled, const std::vector<Node*>& tail) {
  Node* shifted = graph.producer(tail[0]->inputs[0]);
  return isCall(shifted, ops::add::kDef, 2) && eitherWay(*shifted, [&](ValueId varianceValue, ValueId epsilonValue) {
           Node* variance = graph.producer(varianceValue);
           const SmallVector<int64_t> axes = meanAxes(graph, variance);
           const double epsilon = scalarBeside(graph, epsilonValue, scaled).value_or(0);
           if (!(epsilon > 0) || axes.empty()) return false;
           Node* squaring = graph.producer(variance->inputs[0]);
           if (squaring == nullptr || squaring->inputs.empty()) return false;
           // Exporters ask for the squares in f32, whatever the type is.
           Node* widening = graph.producer(squaring->inputs[0]);
           const bool widens = squaring->inputs[0] != scaled && isCall(widening, ops::cast::kDef, 1) &&
                               widening->inputs[0] == scaled &&
                               widening->args.i(0) == static_cast<int64_t>(DataType::FLOAT32);
           if (!squares(graph, squaring, widens ? widening->outputs[0] : scaled)) return false;
           const auto fuse = [&](std::vector<Node*> parts, const ops::OpDef& op, ValueId x) {
             if (widens) parts.push_back(widening);
             parts.insert(parts.end(), {squaring, variance, shifted});
             parts.insert(parts.end(), tail.begin(), tail.end());
             return graph.fuse(parts, op, {x}, LayerNormArgs{axes, epsilon}.encode()) != nullptr;
           };
           if (Node* centring = graph.producer(scaled); isCall(centring, ops::subtract::kDef, 2)) {
             Node* mean = graph.producer(centring->inputs[1]);
             const ValueId x = centring->inputs[0];
             if (meanAxes(graph, mean) == axes && mean->inputs[0] == x &&
                 fuse({mean, centring}, ops::layer_norm::kDef, x))
               return true;
           }
           return fuse({}, ops::rms_norm::kDef, scaled);
         });
}

bool fuseParameter(Rewriter& graph, Node& node, ValueId normalized, ValueId parameter, size_t slot) {
  Node* norm = graph.soleUseOf(ops::layer_norm::kDef, normalized);
  if (norm == nullptr) norm = graph.soleUseOf(ops::rms_norm::kDef, normalized);
  if (norm == nullptr || norm->inputs.size() > slot || graph.constantDesc(parameter) == nullptr) return false;
  if (LayerNormArgs::from(norm->args).channelsFirst) return false;
  return graph.fuse({norm, &node}, *norm->op, withInput(norm->inputs, slot, parameter), norm->args) != nullptr;
}

}  // namespace

void fuseLayerNorms(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (isCall(&node, ops::divide::kDef, 2)) {
      Node* root = graph.producer(node.inputs[1]);
      if (isCall(root, ops::sqrt::kDef, 1)) fuseNormalization(graph, node.inputs[0], {root, &node});
    } else if (isCall(&node, ops::multiply::kDef, 2)) {
      eitherWay(node, [&](ValueId a, ValueId b) {
        std::vector<Node*> tail = inverseRoot(graph, b);
        if (tail.empty()) return fuseParameter(graph, node, a, b, LayerNormArgs::kGain);
        tail.push_back(&node);
        return fuseNormalization(graph, a, tail);
      });
    } else if (isCall(&node, ops::add::kDef, 2)) {
      eitherWay(node, [&](ValueId a, ValueId b) { return fuseParameter(graph, node, a, b, LayerNormArgs::kBias); });
    }
  });
}

}  // namespace sd::graph
