#include <unordered_map>

#include "blas/words/kernel.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/quantized_layer.h"

namespace sd::graph {
namespace {

using enum ops::LayerArgs::Input;
using ops::MatmulArgs;

// With at least this many channels on both sides, a layer gains from bf16 at any shape.
constexpr int64_t kFewestChannels = 16;

bool hasManyChannels(const Node& node, const Shape& weights) {
  if (node.op == &ops::matmul::kDef) {
    const MatmulArgs args = MatmulArgs::from(node.args);
    return weights.size() == 2 && !args.transposeX && !args.transposeResult &&
           std::min(weights[0], weights[1]) >= kFewestChannels;
  }
  const auto args = ops::ConvArgs::from(*node.op, node.args);
  if (args.groups != 1 || node.op == &ops::depthwise_conv2d::kDef || weights.size() < 3) return false;
  const size_t last = weights.size() - 1;
  const size_t out = args.weightFormat == ops::WeightFormat::SpatialFirst ? last : 0;
  const size_t in[] = {last - 1, 1, last};
  return std::min(weights[out], weights[in[static_cast<size_t>(args.weightFormat)]]) >= kFewestChannels;
}

// The node's inputs as a layer's, if it is one in bf16 that needs no unfused nodes to fall back on.
std::optional<std::vector<ValueId>> layerInputs(const Rewriter& graph, const Node& node) {
  const TensorDesc* weights = graph.constantDesc(inputOf(node, kWeights));
  if (weights == nullptr || !isFloating(weights->dtype)) return std::nullopt;
  std::vector<ValueId> inputs = node.inputs;
  if (inputs.size() > kAddend + 1) return std::nullopt;
  inputs.resize(kAddend + 1, kNoValue);
  if (node.op == &ops::quantized_layer::kDef) {
    if (ops::LayerArgs::from(node.args).type != DataType::FLOAT32) return std::nullopt;
  } else if (graph.options().precision != Precision::BF16 || !ops::LayerArgs::canWrap(*node.op) ||
             weights->dtype != DataType::FLOAT32 || !hasManyChannels(node, weights->shape)) {
    return std::nullopt;
  } else if (node.op == &ops::matmul::kDef) {
    const MatmulArgs args = MatmulArgs::from(node.args);
    inputs[kBias] = inputOf(node, MatmulArgs::kBias);
    inputs[kAddend] = args.beta == 0 ? kNoValue : inputOf(node, MatmulArgs::kAddend);
    const TensorDesc* bias = graph.constantDesc(inputs[kBias]);
    if (bias != nullptr && bias->length() != weights->shape[args.transposeY ? 0 : 1]) return std::nullopt;
  }
  const TensorType* addend = graph.typeOf(inputs[kAddend]);
  const TensorType* result = graph.typeOf(node.outputs[0]);
  const bool addendFits =
      inputs[kAddend] == kNoValue || (addend != nullptr && result != nullptr && addend->shape == result->shape);
  const TensorDesc* bias = graph.constantDesc(inputs[kBias]);
  const bool biasFits = inputs[kBias] == kNoValue || (bias != nullptr && bias->rank() == 1);
  return addendFits && biasFits ? std::optional(inputs) : std::nullopt;
}

}  // namespace

void storeHalves(Rewriter& graph) {
  if (!blas::words::multipliesHalves(graph.options().isa)) return;
  // For each layer's result, how many layers read it.
  std::unordered_map<ValueId, int> readers;
  rewriteEach(graph, [&](const Node& node) {
    const std::optional<std::vector<ValueId>> inputs = layerInputs(graph, node);
    if (!inputs) return;
    for (const size_t input : {kX, kAddend}) {
      if (const auto found = readers.find((*inputs)[input]); found != readers.end()) ++found->second;
    }
    readers.emplace(node.outputs[0], 0);
  });
  if (readers.empty()) return;
  const auto isHalved = [&](ValueId value) {
    const auto found = readers.find(value);
    return found != readers.end() && graph.hasExactlyUses(value, found->second);
  };
  graph.forEachNode([&](Node& node) {
    const std::optional<std::vector<ValueId>> inputs =
        readers.contains(node.outputs[0]) ? layerInputs(graph, node) : std::nullopt;
    if (!inputs || !(isHalved(node.outputs[0]) || isHalved((*inputs)[kX]) || isHalved((*inputs)[kAddend]))) return;
    ops::LayerArgs layer =
        node.op == &ops::quantized_layer::kDef ? ops::LayerArgs::from(node.args) : ops::LayerArgs{node.op, node.args};
    if (isHalved(node.outputs[0])) layer.type = DataType::BFLOAT16;
    graph.change(node, ops::quantized_layer::kDef, *inputs, layer.encode());
  });
}

}  // namespace sd::graph
