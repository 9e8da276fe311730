#include "graph/passes/quantized_values.h"

#include <cmath>

#include "graph/passes/block_matmuls.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/block_matmul.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized_layer.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using enum ops::QuantizeArgs::Input;

constexpr int kMostHoists = 6;

// How many of the node's first inputs it only moves or picks from, if the value is its only result and has one use.
size_t movedInputs(const Rewriter& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node == nullptr || node->outputs.size() != 1 || node->inputs.empty() || !graph.soleConsumer(value)) return 0;
  if (node->op == &ops::concat::kDef) return node->args.bArgs.empty() ? node->inputs.size() : 0;
  static constexpr const ops::OpDef* kMovers[] = {
      &ops::identity::kDef,   &ops::reshape::kDef,  &ops::flatten_2d::kDef,  &ops::permute::kDef,
      &ops::transpose::kDef,  &ops::squeeze::kDef,  &ops::expand_dims::kDef, &ops::slice::kDef,
      &ops::slice_axes::kDef, &ops::maxpool2d::kDef};
  return std::ranges::count(kMovers, node->op);
}

bool comesFromIntegers(const Rewriter& graph, ValueId value, int depth) {
  const Node* node = graph.producer(value);
  if (node == nullptr) return false;
  if (node->op == &ops::dequantize_linear::kDef || node->op == &ops::quantized_layer::kDef) return true;
  return depth < kMostHoists && std::ranges::any_of(
                                    std::span(node->inputs).first(movedInputs(graph, value)),
                                    [&](ValueId id) { return comesFromIntegers(graph, id, depth + 1); });
}

// `value` as `quantizer` would give it.
ValueId quantized(Rewriter& graph, const Node& quantizer, const Quantization& wanted, ValueId value, int depth) {
  const std::optional<Quantization> given = Quantization::behind(graph, value);
  if (given && given->equals(graph, wanted)) return given->source;
  const size_t moved = movedInputs(graph, value);
  if (moved == 0 || !comesFromIntegers(graph, value, depth)) {
    return graph.insertBefore(quantizer, *quantizer.op, withInput(quantizer.inputs, kX, value), quantizer.args);
  }
  const Node& mover = *graph.producer(value);
  std::vector<ValueId> inputs = mover.inputs;
  for (size_t i = 0; i < moved; ++i) inputs[i] = quantized(graph, quantizer, wanted, inputs[i], depth + 1);
  return graph.insertBefore(quantizer, *mover.op, std::move(inputs), mover.args);
}

}  // namespace

std::optional<Quantization> Quantization::of(const Rewriter& graph, const ops::OpDef& op, const Node* node) {
  if (!isCall(node, op, 2) && !isCall(node, op, 3)) return std::nullopt;
  const auto args = ops::QuantizeArgs::from(node->args);
  Quantization result{node->inputs[kX], node->inputs[kScale], inputOf(*node, kZero), DataType::UINT8};
  const NDArray* scale = graph.constant(result.scale);
  const NDArray* zero = graph.constant(result.zero);
  if (args.blockSize != 0 || scale == nullptr || scale->dataType() != DataType::FLOAT32 || scale->rankOf() > 1 ||
      (result.zero != kNoValue && (zero == nullptr || zero->rankOf() > 1))) {
    return std::nullopt;
  }
  const bool quantizes = &op == &ops::quantize_linear::kDef;
  const TensorType* source = graph.typeOf(result.source);
  const Node* maker = graph.producer(result.source);
  if (zero != nullptr) {
    result.type = zero->dataType();
  } else if (quantizes) {
    result.type = args.type.value_or(DataType::UINT8);
  } else if (source != nullptr) {
    result.type = source->dtype;
  } else if (isCall(maker, ops::quantize_linear::kDef, 2)) {
    result.type = maker->args.d(0, DataType::UINT8);
  } else {
    return std::nullopt;
  }
  const DataType given = quantizes ? result.type : DataType::FLOAT32;
  if ((result.type != DataType::UINT8 && result.type != DataType::INT8) || args.type.value_or(given) != given) {
    return std::nullopt;
  }
  if (scale->lengthOf() != 1 || (zero != nullptr && zero->lengthOf() != 1)) result.axis = args.axis;
  return result;
}

bool Quantization::hasOnePositiveScale(const Rewriter& graph) const {
  if (axis) return false;
  const auto value = graph.constant(scale)->e<float>(0);
  return std::isnormal(value) && value > 0;
}

bool Quantization::equals(const Rewriter& graph, const Quantization& other) const {
  const auto valueOf = [&](ValueId id) { return id == kNoValue ? 0 : graph.constant(id)->e<double>(0); };
  return type == other.type && hasOnePositiveScale(graph) && !other.axis && valueOf(scale) == valueOf(other.scale) &&
         valueOf(zero) == valueOf(other.zero);
}

void hoistQuantizing(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    const std::optional<Quantization> wanted = Quantization::of(graph, ops::quantize_linear::kDef, &node);
    if (!wanted || !wanted->hasOnePositiveScale(graph)) return;
    const std::optional<Quantization> given = Quantization::behind(graph, wanted->source);
    const bool hoists = movedInputs(graph, wanted->source) > 0 && comesFromIntegers(graph, wanted->source, 0);
    if (!hoists && !(given && given->equals(graph, *wanted))) return;
    graph.replaceUses(node.outputs[0], quantized(graph, node, *wanted, wanted->source, 0));
    graph.remove(node);
  });
}

void fuseQuantizedLayers(Rewriter& graph) {
  bool isQuantized = false;
  graph.forEachNode([&](const Node& node) {
    isQuantized = isQuantized || node.op == &ops::dequantize_linear::kDef || node.op == &ops::matmul_integer::kDef ||
                  node.op == &ops::quantized_layer::kDef || node.op == &ops::block_matmul::kDef;
  });
  if (!isQuantized) return;
  for (const auto pass : {findQuantizedLayers, hoistQuantizing, fuseLayerEpilogues, fuseLevelArithmetic}) {
    pass(graph);
    removeDeadCode(graph);
  }
  fuseBlockMatmuls(graph);
  foldQuantizedWeights(graph);
}

}  // namespace sd::graph
