#include <numeric>

#include "graph/passes/patterns.h"
#include "graph/passes/quantized_values.h"
#include "ops/declarable/pairwise.h"
#include "ops/fused/elementwise_chain.h"
#include "ops/fused/levels.h"

namespace sd::graph {
namespace {

constexpr int64_t kLevels = 256;

// A value whose elements each depend on the same element of one 8-bit value alone.
struct Tabulated {
  ValueId source;
  DataType sourceType;
  /// For each byte of the source.
  NDArray table;
};
using Tables = std::unordered_map<ValueId, Tabulated>;

NDArray everyByte(DataType type) {
  NDArray bytes = NDArray::allocate({type, {kLevels}});
  std::iota(reinterpret_cast<uint8_t*>(bytes.buffer()), reinterpret_cast<uint8_t*>(bytes.buffer()) + kLevels, 0);
  return bytes;
}

std::optional<Quantization> perTensor(const Rewriter& graph, const ops::OpDef& op, const Node* node) {
  const std::optional<Quantization> found = Quantization::of(graph, op, node);
  return found && found->hasOnePositiveScale(graph) ? found : std::nullopt;
}

// Runs the node on its inputs' tables, with the kernel that it would run on anyway, so that ties fall the same way.
std::optional<Tabulated> tabulate(const Rewriter& graph, const Node& node, Tables& tables) {
  const std::optional<Quantization> read = perTensor(graph, ops::dequantize_linear::kDef, &node);
  if (read && !tables.contains(read->source)) {
    tables.emplace(read->source, Tabulated{read->source, read->type, everyByte(read->type)});
  }
  const bool hasParameters = read || perTensor(graph, ops::quantize_linear::kDef, &node) || activationOf(graph, node);
  if (!hasParameters && !(ops::ChainArgs::canChain(*node.op) && isCall(&node, *node.op, node.op->maxInputs))) {
    return std::nullopt;
  }
  const auto first = std::ranges::find_if(node.inputs, [&](ValueId id) { return tables.contains(id); });
  if (first == node.inputs.end()) return std::nullopt;
  const Tabulated& lead = tables.at(*first);
  ops::DeclarableOp::Inputs operands;
  for (const ValueId input : node.inputs) {
    const auto found = tables.find(input);
    if (found != tables.end() && found->second.source == lead.source) {
      operands.push_back(&found->second.table);
    } else if ((hasParameters && !operands.empty()) || scalarBeside(graph, input, lead.source)) {
      operands.push_back(graph.constant(input));
    } else {
      return std::nullopt;
    }
  }
  const NDArray table = ops::DeclarableOp(*node.op).evaluate(operands, node.args, graph.options())[0];
  return Tabulated{lead.source, lead.sourceType, table.reshape({kLevels})};
}

// Each quantizing node on the way becomes a lookup. Those that only later ones read are then dead.
void makeLookups(Rewriter& graph) {
  Tables tables;
  rewriteEach(graph, [&](Node& node) {
    const std::optional<Tabulated> result = tabulate(graph, node, tables);
    if (!result) return;
    tables.emplace(node.outputs[0], *result);
    if (node.op != &ops::quantize_linear::kDef) return;
    const ValueId table = graph.addConstant(result->table, graph.nameOf(node.outputs[0]) + "/table");
    graph.change(node, ops::map_levels::kDef, {result->source, table}, {.dArgs = {result->sourceType}});
  });
}

ops::CombineArgs::Grid gridOf(const Rewriter& graph, const Quantization& quantization) {
  const NDArray* zero = graph.constant(quantization.zero);
  return {quantization.type, graph.constant(quantization.scale)->e<float>(0), zero != nullptr ? zero->e<int>(0) : 0};
}

void combinePair(Rewriter& graph, Node& node) {
  const std::optional<Quantization> result = perTensor(graph, ops::quantize_linear::kDef, &node);
  Node* pair = result && graph.soleConsumer(result->source) != nullptr ? graph.producer(result->source) : nullptr;
  const bool multiplies = isCall(pair, ops::multiply::kDef, 2);
  if (!result || (!multiplies && !isCall(pair, ops::add::kDef, 2))) return;
  const std::optional<Quantization> x = perTensor(graph, ops::dequantize_linear::kDef, graph.producer(pair->inputs[0]));
  const std::optional<Quantization> y = perTensor(graph, ops::dequantize_linear::kDef, graph.producer(pair->inputs[1]));
  if (!x || !y) return;
  // Others may read the dequantized values too, so the nodes that are replaced get their own.
  std::vector<ValueId> inputs = pair->inputs;
  for (ValueId& input : inputs) {
    const Node& shared = *graph.producer(input);
    input = graph.insertBefore(*pair, *shared.op, shared.inputs, shared.args);
  }
  graph.change(*pair, *pair->op, inputs, pair->args);
  const ops::CombineArgs args{multiplies, {gridOf(graph, *x), gridOf(graph, *y), gridOf(graph, *result)}};
  graph.fuse({graph.producer(inputs[0]), graph.producer(inputs[1]), pair, &node}, ops::combine_levels::kDef,
             {x->source, y->source}, args.encode());
}

}  // namespace

void fuseLevelArithmetic(Rewriter& graph) {
  makeLookups(graph);
  rewriteEach(graph, [&](Node& node) { combinePair(graph, node); });
}

}  // namespace sd::graph
