#include <cmath>

#include "graph/passes/patterns.h"
#include "graph/quantize/layers.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/reductions.h"

namespace sd::graph {
namespace {

const NDArray* floatConstant(const Graph& graph, ValueId id) {
  if (id == kNoValue || graph.values()[id].input) return nullptr;
  const std::optional<NDArray>& array = graph.values()[id].constant;
  return array && array->dataType() == DataType::FLOAT32 && !array->isEmpty() ? &*array : nullptr;
}

bool isLayer(const Graph& graph, const Node& node) {
  const NDArray* weights = floatConstant(graph, inputOf(node, 1));
  if (!ops::LayerArgs::canWrap(*node.op) || weights == nullptr || inputOf(node, 0) == kNoValue) return false;
  const auto isVectorOrAbsent = [&](size_t input, int64_t length) {
    const NDArray* vector = floatConstant(graph, inputOf(node, input));
    return inputOf(node, input) == kNoValue ||
           (vector != nullptr && vector->rankOf() == 1 && (length == 0 || vector->lengthOf() == length));
  };
  if (node.op != &ops::matmul::kDef) {
    return isVectorOrAbsent(ops::ConvArgs::kBias, 0) && inputOf(node, ops::ConvArgs::kResidual) == kNoValue;
  }
  const auto args = ops::MatmulArgs::from(node.args);
  return weights->rankOf() == 2 && !args.transposeX && !args.transposeResult &&
         inputOf(node, ops::MatmulArgs::kAddend) == kNoValue &&
         isVectorOrAbsent(ops::MatmulArgs::kBias, weights->shape()[args.transposeY ? 0 : 1]);
}

// Takes in one of `count` images. Ranges always hold 0, which padding needs.
void widen(ChannelRanges& ranges, const NDArray& image, int channelAxis, int64_t count) {
  ops::ReduceArgs args;
  for (int axis = 0; axis < image.rankOf(); ++axis) {
    if (axis != channelAxis) args.axes.push_back(axis);
  }
  const auto reduced = [&](const ops::DeclarableOp& op) {
    return op.evaluate({&image}, args.encode())[0].toVector<double>();
  };
  const std::vector<double> low = reduced(ops::reduce_min());
  const std::vector<double> high = reduced(ops::reduce_max());
  const std::vector<double> mean = reduced(ops::reduce_mean());
  for (std::vector<double>* values : {&ranges.low, &ranges.high, &ranges.mean}) values->resize(mean.size());
  for (size_t c = 0; c < mean.size(); ++c) {
    ranges.low[c] = std::min(ranges.low[c], low[c]);
    ranges.high[c] = std::max(ranges.high[c], high[c]);
    ranges.mean[c] += mean[c] / static_cast<double>(count);
  }
}

}  // namespace

void reportStep(const QuantizeOptions& options, std::string_view phase, int64_t done, int64_t total) {
  if (options.progress) options.progress(phase, done, total);
  if (options.cancellation != nullptr && options.cancellation->isCancelled()) {
    throw Error(ErrorKind::Cancelled, "quantizing was cancelled");
  }
}

std::vector<Layer> calibrate(const Graph& graph, std::span<const NamedArrays* const> samples,
                             const QuantizeOptions& options) {
  std::vector<Layer> layers;
  ModelOptions watching{options.kernels};
  for (const Node& node : graph.nodes()) {
    if (!isLayer(graph, node)) continue;
    layers.push_back({&node});
    const std::string& name = graph.values()[node.inputs[0]].name;
    if (std::ranges::count(watching.outputs, name) == 0) watching.outputs.push_back(name);
  }
  if (layers.empty()) return layers;
  const Model model(graph, watching);
  const int64_t count = options.calibrates ? std::ssize(samples) : 1;
  for (int64_t i = 0; i < count; ++i) {
    const NamedArrays inputs = model.run(*samples[i]);
    for (Layer& layer : layers) {
      const Node& node = *layer.node;
      const NDArray& x = inputs.at(graph.values()[node.inputs[0]].name);
      if (i == 0)
        layer.problem = ops::LayerProblem::of(*node.op, node.args, x.desc(),
                                              TensorDesc::dense(floatConstant(graph, node.inputs[1])->desc()));
      if (!options.calibrates || layer.problem.isMatmul || x.isEmpty()) continue;
      widen(layer.ranges ? *layer.ranges : layer.ranges.emplace(), x, layer.problem.channelAxis(), count);
    }
    reportStep(options, "calibrating", i + 1, count);
  }
  for (Layer& layer : layers) {
    if (layer.ranges && !std::ranges::all_of(layer.ranges->mean, [](double mean) { return std::isfinite(mean); })) {
      layer.ranges.reset();
    }
  }
  return layers;
}

}  // namespace sd::graph
