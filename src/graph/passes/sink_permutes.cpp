#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

// A bias, a scale and a residual.
constexpr int kMaxEpilogue = 3;

bool scalesOrAdds(const Node* node) { return isCall(node, ops::add::kDef, 2) || isCall(node, ops::multiply::kDef, 2); }

bool endsAMatmul(const Rewriter& graph, ValueId value, int depth) {
  const Node* node = graph.soleConsumer(value) != nullptr ? graph.producer(value) : nullptr;
  if (node != nullptr && node->op == &ops::matmul::kDef) return true;
  return depth + 1 < kMaxEpilogue && scalesOrAdds(node) &&
         eitherWay(*node, [&](ValueId input, ValueId) { return endsAMatmul(graph, input, depth + 1); });
}

// op(permute(a), b) is permute(op(a, inverse(b))) whenever b has the permute's rank.
bool sink(Rewriter& graph, Node& node, ValueId permuted, ValueId other) {
  Node* permute = graph.producer(permuted);
  const std::optional<AxisOrder> order = permutationOf(graph, permute);
  if (!order || graph.soleConsumer(permuted) == nullptr || !endsAMatmul(graph, permute->inputs[0], 0)) return false;
  const int rank = static_cast<int>(order->size());
  AxisOrder inverse(order->size());
  for (int i = 0; i < rank; ++i) inverse[(*order)[i]] = i;

  if (const NDArray* constant = graph.unreadConstant(other); constant != nullptr && constant->rankOf() <= rank) {
    Shape shape = constant->shape();
    while (shape.size() < order->size()) shape.insertAt(0, 1);
    other =
        graph.addConstant(constant->broadcastTo(shape).permute(inverse), graph.nameOf(node.outputs[0]) + "/operand");
  } else if (node.op == &ops::add::kDef && graph.rankOf(other) == rank) {
    other = graph.insertBefore(node, ops::permute::kDef, {other}, {.iArgs = inverse});
  } else {
    return false;
  }
  graph.setRank(permute->inputs[0], rank);
  const ValueId result = graph.insertBefore(node, *node.op, {permute->inputs[0], other}, {});
  graph.setRank(result, rank);
  graph.setRank(node.outputs[0], rank);
  graph.change(node, ops::permute::kDef, {result}, {.iArgs = *order});
  graph.remove(*permute);
  return true;
}

}  // namespace

void sinkPermutes(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (scalesOrAdds(&node)) eitherWay(node, [&](ValueId a, ValueId b) { return sink(graph, node, a, b); });
  });
}

}  // namespace sd::graph
