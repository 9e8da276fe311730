#include "graph/evaluate.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/control.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

// A result may outgrow its inputs as much as 8-bit weights do when they become f32. More is a broadcast, which is
// cheaper to compute on each run than to store.
constexpr int64_t kMaxGrowth = 4;
constexpr int64_t kAlwaysFoldedBytes = 64 << 10;

bool isWorthStoring(const ops::OpCall& call, const ops::TensorTypes& types) {
  int64_t allowed = kAlwaysFoldedBytes;
  for (const ops::Operand& input : call.inputs) {
    if (input.desc == nullptr) continue;
    const ByteRange range = input.desc->byteRange();
    allowed = std::max(allowed, kMaxGrowth * std::min(input.desc->bytes(), range.end - range.begin));
  }
  return std::ranges::all_of(types, [&](const TensorType& type) { return type.bytes() <= allowed; });
}

bool staysAView(const ops::OpCall& call, const ops::TensorTypes& types) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (call.def.view == nullptr || !call.def.view(call, types[i], static_cast<int>(i))) return false;
  }
  return true;
}

// These ranks hold for every shape, and are enough to move permutes in models with a free batch size.
void noteRank(Rewriter& graph, const Node& node) {
  if (const std::optional<AxisOrder> order = permutationOf(graph, &node)) {
    graph.setRank(node.outputs[0], static_cast<int>(order->size()));
  } else if (ops::isConvolution(*node.op) && inputOf(node, ops::ConvArgs::kWeights) != kNoValue) {
    graph.setRank(node.outputs[0], graph.rankOf(node.inputs[ops::ConvArgs::kWeights]));
  }
}

void replaceWithConstants(Rewriter& graph, Node& node, const std::vector<NDArray>& results) {
  for (size_t i = 0; i < results.size(); ++i) graph.makeConstant(node.outputs[i], results[i]);
  graph.remove(node);
}

// The results' sizes show only once they are computed, so this is tried on small inputs alone.
void foldDirect(Rewriter& graph, Node& node) {
  const auto isSmall = [](const NDArray& array) { return array.desc().bytes() <= kAlwaysFoldedBytes; };
  SmallVector<const NDArray*> inputs;
  for (const ValueId id : node.inputs) {
    const NDArray* array = graph.unreadConstant(id);
    if (id != kNoValue && (array == nullptr || !isSmall(*array))) return;
    inputs.push_back(graph.constant(id));
  }
  const std::vector<NDArray> results = evaluateNode(node, inputs, graph.options());
  if (std::ranges::all_of(results, isSmall)) replaceWithConstants(graph, node, results);
}

void settleCastLike(Rewriter& graph, Node& node) {
  const TensorType* like = graph.typeOf(node.inputs[1]);
  if (like == nullptr) return;
  ops::OpArgs args = node.args;
  args.iArgs.resize(std::max<size_t>(args.iArgs.size(), 1));
  args.iArgs[0] = static_cast<int64_t>(like->dtype);
  graph.change(node, ops::cast::kDef, {node.inputs[0]}, args);
}

bool dequantizesWeights(const Rewriter& graph, const Node& node) {
  const TensorDesc* weights = node.op == &ops::dequantize_linear::kDef ? graph.constantDesc(inputOf(node, 0)) : nullptr;
  return weights != nullptr && weights->rank() >= 2 && sizeOf(weights->dtype) == 1;
}

void fold(Rewriter& graph, Node& node, bool keepsQuantizedWeights = true) {
  if (node.op == &ops::branch::kDef && !node.subgraphs.empty()) {
    const NDArray* condition = graph.constant(node.inputs[0]);
    if (condition == nullptr) return;
    return graph.inlineSubgraph(node, truthOf(*condition) ? 0 : 1,
                                [&](Node& part) { tryRewrite([&] { fold(graph, part); }); });
  }
  if (node.op->compute != nullptr) {
    if (node.subgraphs.empty() && !node.op->isRandom) foldDirect(graph, node);
    return;
  }
  if (isCall(&node, ops::cast_like::kDef, 2)) settleCastLike(graph, node);
  std::vector<TensorDesc> descs(node.inputs.size());
  SmallVector<ops::Operand> operands(node.inputs.size());
  bool allConstant = true;
  for (size_t i = 0; i < operands.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (id == kNoValue) continue;
    const NDArray* value = node.op->readsForShape(i) ? graph.constant(id) : graph.unreadConstant(id);
    const TensorType* type = graph.typeOf(id);
    if (type == nullptr || (value == nullptr && node.op->readsForShape(i))) return noteRank(graph, node);
    descs[i] = value != nullptr ? value->desc() : TensorDesc::dense(*type);
    operands[i] = {&descs[i], value};
    allConstant = allConstant && value != nullptr;
  }
  const ops::OpCall call{*node.op, node.args, operands};
  const ops::TensorTypes types = inferNode(node, call);
  for (size_t i = 0; i < types.size(); ++i) graph.setType(node.outputs[i], types[i]);

  if (keepsQuantizedWeights && dequantizesWeights(graph, node)) return;
  if (node.op->isRandom || (!node.op->ignoresContents && !allConstant)) return;
  if (!node.op->ignoresContents && !staysAView(call, types)) {
    if (!isWorthStoring(call, types)) return;
    for (const ValueId id : node.inputs) graph.constant(id);
  }
  replaceWithConstants(graph, node, evaluate(call, types, graph.options()));
}

}  // namespace

void foldConstants(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) { fold(graph, node); });
}

void foldQuantizedWeights(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) { fold(graph, node, /*keepsQuantizedWeights=*/false); });
}

}  // namespace sd::graph
