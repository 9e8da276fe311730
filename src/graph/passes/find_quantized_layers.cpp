#include "array/ndarray_factory.h"
#include "graph/passes/patterns.h"
#include "graph/passes/quantized_values.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized_layer.h"
#include "ops/declarable/reductions.h"

namespace sd::graph {
namespace {

using enum ops::LayerArgs::Input;
using ops::ConvArgs;
using ops::MatmulArgs;

std::vector<ValueId> layerInputs(const Quantization& x, ValueId weights, ValueId wScale, ValueId wZero) {
  return {x.source, weights, kNoValue, kNoValue, x.scale, x.zero, wScale, wZero};
}

// Constant weights, also where they are permuted after being dequantized.
std::optional<Quantization> weightsBehind(Rewriter& graph, ValueId value) {
  const Node* permute = graph.producer(value);
  const std::optional<AxisOrder> order = permutationOf(graph, permute);
  std::optional<Quantization> weights = Quantization::behind(graph, order ? permute->inputs[0] : value);
  const NDArray* array = weights ? graph.unreadConstant(weights->source) : nullptr;
  if (!weights || array == nullptr || array->dataType() != weights->type) return std::nullopt;
  if (weights->axis) weights->axis = normalizeAxis(*weights->axis, array->rankOf());
  if (!order) return weights;
  weights->source = graph.addConstant(array->permute(*order), graph.nameOf(value) + "/levels");
  if (weights->axis) weights->axis = std::ranges::find(*order, *weights->axis) - order->begin();
  return weights;
}

// The axis of the weights that runs over all output channels, or -1.
int64_t columnAxis(const Node& node, const Shape& weights) {
  if (node.op == &ops::matmul::kDef) return MatmulArgs::from(node.args).transposeY ? 0 : 1;
  if (node.op == &ops::depthwise_conv2d::kDef) return -1;
  return ConvArgs::from(*node.op, node.args).weightFormat == ops::WeightFormat::SpatialFirst ? std::ssize(weights) - 1
                                                                                             : 0;
}

bool isRow(const Rewriter& graph, ValueId value, int64_t length) {
  const TensorDesc* desc = graph.constantDesc(value);
  return desc != nullptr && desc->dtype == DataType::FLOAT32 && desc->shape == Shape{length};
}

void findProduct(Rewriter& graph, Node& node) {
  const std::optional<Quantization> x = Quantization::behind(graph, inputOf(node, 0));
  if (!x || x->axis || node.inputs.size() > 4) return;
  const std::optional<Quantization> w = weightsBehind(graph, inputOf(node, 1));
  if (!w) return;
  const Shape shape = graph.constantDesc(w->source)->shape;
  if (w->axis && *w->axis != columnAxis(node, shape)) return;
  std::vector<ValueId> inputs = layerInputs(*x, w->source, w->scale, w->zero);
  inputs[kBias] = inputOf(node, ConvArgs::kBias);
  inputs[kAddend] = inputOf(node, ConvArgs::kResidual);
  ops::LayerArgs layer{node.op, node.args};
  if (layer.isMatmul()) {
    MatmulArgs args = MatmulArgs::from(node.args);
    if (shape.size() != 2 || args.transposeX || args.transposeResult) return;
    inputs[kBias] = inputOf(node, MatmulArgs::kBias);
    inputs[kAddend] = args.beta == 0 ? kNoValue : inputOf(node, MatmulArgs::kAddend);
    if (inputs[kBias] != kNoValue && !isRow(graph, inputs[kBias], shape[columnAxis(node, shape)])) {
      if (inputs[kAddend] != kNoValue) return;
      std::swap(inputs[kBias], inputs[kAddend]);
      args.beta = 1;
      layer.args = args.encode();
    }
  } else if (inputs[kBias] != kNoValue && graph.rankOf(inputs[kBias]) != 1) {
    return;
  }
  graph.change(node, ops::quantized_layer::kDef, std::move(inputs), layer.encode());
}

// The window of an average over an NCHW image that divides all sums by the same number.
std::optional<ops::Window> averagedWindow(const Rewriter& graph, const Node& node, const TensorType& image) {
  if (node.op == &ops::avgpool2d::kDef) {
    const TensorDesc desc = TensorDesc::dense(image);
    const ops::Operand operand{&desc};
    const auto pool = ops::PoolProblem::from({*node.op, node.args, {&operand, 1}});
    const bool isEven = std::ranges::all_of(pool.window, [&](const ops::WindowAxis& axis) {
      return axis.padBefore >= 0 && axis.padAfter >= 0 && pool.divisorAlong(axis, 0) == axis.kernel &&
             pool.divisorAlong(axis, axis.output - 1) == axis.kernel &&
             (axis.input + axis.padBefore + axis.padAfter - axis.extent()) / axis.stride + 1 == axis.output;
    });
    return isEven && !pool.channelsLast ? std::optional(pool.window) : std::nullopt;
  }
  const TensorType* result = graph.typeOf(node.outputs[0]);
  if (result == nullptr || result->shape != Shape{image.shape[0], image.shape[1], 1, 1}) return std::nullopt;
  return ops::Window{{{}, {.kernel = image.shape[2]}, {.kernel = image.shape[3]}}};
}

// An average is a depthwise convolution with weights of 1.
void findAverage(Rewriter& graph, Node& node) {
  // Past this, the sums of a panel's window no longer stay in L2.
  constexpr int64_t kMostTaps = 1024;
  const std::optional<Quantization> x = Quantization::behind(graph, inputOf(node, 0));
  const TensorType* image = graph.typeOf(inputOf(node, 0));
  if (!x || x->axis || image == nullptr || image->rank() != 4 || image->length() == 0) return;
  const std::optional<ops::Window> window = averagedWindow(graph, node, *image);
  const int64_t taps = window ? (*window)[1].kernel * (*window)[2].kernel : 0;
  if (!window || taps > kMostTaps) return;
  const int64_t channels = image->shape[1];
  const NDArray one = NDArrayFactory::scalar(int8_t{1});
  const std::string name = graph.nameOf(node.outputs[0]);
  const Shape shape{channels, 1, (*window)[1].kernel, (*window)[2].kernel};
  const ValueId ones = graph.addConstant(one.view(one.desc().broadcastTo(shape)), name + "/ones");
  const ValueId scale = graph.addConstant(floatArray({1.0 / static_cast<double>(taps)}, {}), name + "/scale");
  const ConvArgs conv{.window = *window, .weightFormat = ops::WeightFormat::ChannelsFirst, .groups = channels};
  graph.change(node, ops::quantized_layer::kDef, layerInputs(*x, ones, scale, kNoValue),
               ops::LayerArgs{&ops::conv2d::kDef, conv.encode(ops::conv2d::kDef)}.encode());
}

}  // namespace

void findQuantizedLayers(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (ops::LayerArgs::canWrap(*node.op)) findProduct(graph, node);
    if (node.op == &ops::avgpool2d::kDef || node.op == &ops::global_avgpool::kDef ||
        node.op == &ops::reduce_mean::kDef) {
      findAverage(graph, node);
    }
  });
}

}  // namespace sd::graph
