#include "graph/hash.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/training.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

// Enough for scalars, shapes and lists of axes. Larger constants are weights, which must not be touched this early.
constexpr int64_t kMaxComparedElements = 8;

void mergeSmallConstants(Rewriter& graph) {
  std::unordered_map<std::string, ValueId> seen;
  for (ValueId id = 0; static_cast<size_t>(id) < graph.valueCount(); ++id) {
    const TensorDesc* desc = graph.constantDesc(id);
    if (desc == nullptr || isObject(desc->dtype) || desc->length() > kMaxComparedElements || !graph.isUsed(id))
      continue;
    const NDArray* array = graph.constant(id);
    if (array == nullptr) continue;
    std::string key = toString(*desc);
    if (!array->isEmpty()) key.append(reinterpret_cast<const char*>(array->contiguous().buffer()), desc->bytes());
    const auto [first, isNew] = seen.emplace(std::move(key), id);
    if (!isNew) graph.replaceUses(id, first->second);
  }
}

bool changesNothing(const Rewriter& graph, const Node& node) {
  for (const ops::OpDef* op : {&ops::identity::kDef, &ops::stop_gradient::kDef, &ops::dropout_layer::kDef}) {
    if (isCall(&node, *op, 1)) return true;
  }
  if (isCall(&node, ops::dropout_layer::kDef, 2)) return true;
  if (!isCall(&node, ops::cast::kDef, 1) && !isCall(&node, ops::reduce_sum::kDef, 2) &&
      !isCall(&node, ops::reshape::kDef, 2)) {
    return false;
  }
  const TensorType* from = graph.typeOf(node.inputs[0]);
  const TensorType* to = graph.typeOf(node.outputs[0]);
  return from != nullptr && to != nullptr && *from == *to;
}

}  // namespace

void mergeDuplicates(Rewriter& graph) {
  mergeSmallConstants(graph);
  std::unordered_multimap<uint64_t, const Node*> seen;
  graph.forEachNode([&](Node& node) {
    if (changesNothing(graph, node)) {
      graph.replaceUses(node.outputs[0], node.inputs[0]);
      return graph.remove(node);
    }
    if (node.op->isRandom || !node.subgraphs.empty()) return;
    uint64_t hash = hashOf(*node.op, node.args);
    for (const ValueId input : node.inputs) hash = mixHash(hash, input);
    for (auto [match, end] = seen.equal_range(hash); match != end; ++match) {
      const Node& twin = *match->second;
      if (twin.op == node.op && twin.inputs == node.inputs && identical(twin.args, node.args) &&
          twin.outputs.size() == node.outputs.size()) {
        for (size_t i = 0; i < node.outputs.size(); ++i) graph.replaceUses(node.outputs[i], twin.outputs[i]);
        return graph.remove(node);
      }
    }
    seen.emplace(hash, &node);
  });
}

}  // namespace sd::graph
