// Writes layers in 8 bits or bf16. Matmuls quantize each row as they run. Images are quantized with a fixed scale for
// each channel, which the weights of the convolutions that read them take in.
#include <cmath>

#include "array/ndarray_factory.h"
#include "graph/graph_copy.h"
#include "graph/passes/patterns.h"
#include "graph/quantize/layers.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

using enum ops::LayerArgs::Input;
using Values = std::vector<double>;

struct Grid {
  Values scales;
  uint8_t zero = 0;
  /// 1, or -1 for channels last.
  int64_t axis = 1;
};

// A channel's range lies between its own and the widest. Its own would clip a channel that the samples
// hardly woke, and the widest would leave quiet channels a few levels.
Grid gridFor(const Layer& layer, const ChannelRanges& ranges) {
  const double low = std::ranges::min(ranges.low);
  const double high = std::ranges::max(ranges.high);
  const double zero = low == 0 ? 0 : std::clamp(std::round(255 * low / (low - high)), 1.0, 254.0);
  Grid grid{{}, static_cast<uint8_t>(zero), layer.problem.channelsLast ? -1 : 1};
  for (size_t c = 0; c < ranges.low.size(); ++c) {
    grid.scales.push_back(std::max(ranges.high[c] / (255 - zero), zero == 0 ? 0 : -ranges.low[c] / zero));
  }
  const double widest = std::max(std::ranges::max(grid.scales), 1e-20);
  for (double& scale : grid.scales)
    scale = static_cast<float>(std::pow(std::max(scale, widest / 64) / widest, 0.75) * widest);
  return grid;
}

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const Layer> layers, std::span<const LayerPrecision> precisions)
      : source_(graph), copy_(graph), result_(copy_.graph()), makers_(graph.values().size()), uses_(makers_.size()) {
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      choices_.emplace(layer.node, std::pair(&layer, precisions[i]));
      if (precisions[i] != LayerPrecision::Int8 || !layer.ranges) continue;
      grids_.try_emplace(layer.node->inputs[0], gridFor(layer, *layer.ranges));
    }
    for (const Node& node : graph.nodes()) {
      for (const ValueId id : node.outputs) makers_[id] = &node;
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) ++uses_[id];
      }
    }
  }

  Graph run() && {
    copy_[source_.inputs()];
    for (const Node& node : source_.nodes()) add(node);
    copy_.addOutputs(source_.outputs());
    return liveCopy(result_);
  }

 private:
  std::string nameFor(ValueId value, std::string_view part) const {
    std::string name = formatText("{}/{}", source_.values()[value].name, part);
    while (source_.find(name) != kNoValue || result_.find(name) != kNoValue) name += '\'';
    return name;
  }
  ValueId constant(NDArray array, ValueId beside, std::string_view part) {
    return result_.addConstant(std::move(array), nameFor(beside, part));
  }
  const NDArray& contents(ValueId id) const { return verifiedConstant(source_, id); }

  ValueId convert(const ops::OpDef& op, ValueId input, const Grid& grid, ValueId beside) {
    const ValueId scales = constant(floatArray(grid.scales, {std::ssize(grid.scales)}), beside, "scales");
    const ValueId zero = constant(NDArrayFactory::scalar(grid.zero), beside, "zero");
    return result_.add(op, {input, scales, zero}, ops::QuantizeArgs{grid.axis}.encode(), nameFor(beside, op.name));
  }

  // The number of channels of a convolution's result, or 0.
  int64_t channelsOf(ValueId value) const {
    const auto choice = choices_.find(makers_[value]);
    return choice != choices_.end() && !choice->second.first->problem.isMatmul ? choice->second.first->problem.columns()
                                                                               : 0;
  }

  // Quantizes ahead of max pools and concatenations, where the layers that make the values can do it.
  ValueId quantized(ValueId value, const Grid& grid, int depth = 0) {
    const Node* maker = depth < 4 && (depth == 0 || uses_[value] == 1) ? makers_[value] : nullptr;
    if (maker != nullptr && maker->op == &ops::maxpool2d::kDef && uses_[maker->inputs[0]] == 1 &&
        ops::PoolArgs::from(*maker->op, maker->args).channelsLast == (grid.axis == -1)) {
      return result_.add(*maker->op, {quantized(maker->inputs[0], grid, depth + 1)}, maker->args,
                         nameFor(value, "levels"));
    }
    if (maker != nullptr && maker->op == &ops::concat::kDef && maker->args.i(0, 0) == grid.axis &&
        std::ranges::all_of(maker->inputs, [&](ValueId id) { return id != kNoValue && channelsOf(id) > 0; })) {
      std::vector<ValueId> parts;
      auto scales = grid.scales.begin();
      for (const ValueId id : maker->inputs) {
        parts.push_back(quantized(id, {{scales, scales + channelsOf(id)}, grid.zero, grid.axis}, depth + 1));
        scales += channelsOf(id);
      }
      return result_.add(*maker->op, std::move(parts), maker->args, nameFor(value, "levels"));
    }
    return convert(ops::quantize_linear::kDef, copy_[value], grid, value);
  }

  ValueId levelsOf(ValueId value) {
    const auto [entry, isNew] = levels_.try_emplace(value);
    if (isNew) entry->second = quantized(value, grids_.at(value));
    return entry->second;
  }

  void add(const Node& node) {
    const auto choice = choices_.find(&node);
    if (choice != choices_.end() && choice->second.second != LayerPrecision::F32) {
      return addLayer(*choice->second.first, choice->second.second);
    }
    std::vector<ValueId> inputs = copy_[node.inputs];
    for (size_t i = 0; node.op == &ops::add::kDef && i < inputs.size(); ++i) {
      // A residual connection reads the bytes too, or the layer before would have to write its result twice.
      const ValueId id = node.inputs[i];
      if (grids_.contains(id)) inputs[i] = convert(ops::dequantize_linear::kDef, levelsOf(id), grids_.at(id), id);
    }
    copy_.addNode(node, inputs);
  }

  void addLayer(const Layer& layer, LayerPrecision precision) {
    const Node& node = *layer.node;
    const ValueId result = node.outputs[0];
    const ValueId bias = inputOf(node, layer.problem.isMatmul ? size_t{ops::MatmulArgs::kBias} : ops::ConvArgs::kBias);
    std::vector<ValueId> inputs{copy_[node.inputs[0]], kNoValue, copy_[bias]};
    if (precision == LayerPrecision::Bf16) {
      const ops::OpArgs toHalves{.iArgs = {static_cast<int64_t>(DataType::BFLOAT16)}};
      inputs[kWeights] = constant(ops::cast().evaluate({&contents(node.inputs[1])}, toHalves)[0], result, "weights");
    } else {
      inputs.resize(kWScale + 1, kNoValue);
      quantizeWeights(layer, bias, inputs);
    }
    copy_.addNode(
        {node.name, &ops::quantized_layer::kDef, ops::LayerArgs{node.op, node.args}.encode(), {}, node.outputs},
        inputs);
  }

  // One scale for each column. Neighbouring pixels are alike, so each tap makes up for most of the rounding of the one
  // before, and the bias for what is added on average.
  void quantizeWeights(const Layer& layer, ValueId oldBias, std::vector<ValueId>& inputs) {
    const Node& node = *layer.node;
    const ops::LayerProblem& p = layer.problem;
    const NDArray original = contents(node.inputs[1]).contiguous();
    const Grid* grid = layer.ranges ? &grids_.at(node.inputs[0]) : nullptr;
    const std::vector<float> weights = original.view(p.weights).toVector<float>();
    const int64_t taps = p.taps();
    const int64_t depth = p.inChannels * taps;
    std::vector<int8_t> levels(weights.size());
    Values scales(p.columns());
    Values bias = oldBias == kNoValue ? Values(p.columns()) : contents(oldBias).toVector<double>();
    Values scaled(depth);
    for (int64_t column = 0; column < p.columns(); ++column) {
      const int64_t channel = column / p.outChannels * p.inChannels;
      double largest = 1e-30;
      for (int64_t d = 0; d < depth; ++d) {
        scaled[d] = weights[column * depth + d] * (grid != nullptr ? grid->scales[channel + d / taps] : 1);
        largest = std::max(largest, std::abs(scaled[d]));
      }
      scales[column] = largest / 127;
      double carried = 0;
      for (int64_t d = 0; d < depth; ++d) {
        const double wanted = scaled[d] / scales[column] + (d % taps == 0 ? 0 : 0.75 * carried);
        const double level = std::clamp(std::nearbyint(wanted), -128.0, 127.0);
        carried = wanted - level;
        levels[column * depth + d] = convertElement<int8_t>(level);
        if (!layer.ranges) continue;
        const int64_t c = channel + d / taps;
        bias[column] += (scaled[d] - level * scales[column]) * layer.ranges->mean[c] / grid->scales[c];
      }
    }
    const NDArray stored = NDArray::allocate({DataType::INT8, original.shape()});
    stored.view({{DataType::INT8, p.weights.shape}, p.weights.strides})
        .assign(NDArray::borrow(levels.data(), TensorDesc::dense({DataType::INT8, p.weights.shape})));
    const ValueId result = node.outputs[0];
    inputs[kWeights] = constant(stored, result, "weights");
    inputs[kWScale] = constant(floatArray(scales, {p.columns()}), result, "weight scales");
    if (grid == nullptr) return;
    inputs[kX] = levelsOf(node.inputs[0]);
    inputs[kXZero] = constant(NDArrayFactory::scalar(grid->zero), result, "input zero");
    inputs[kBias] = constant(floatArray(bias, {p.columns()}), result, "bias");
  }

  const Graph& source_;
  GraphCopy copy_;
  Graph& result_;
  /// These two are by the source's values.
  std::vector<const Node*> makers_;
  std::vector<int> uses_;
  std::unordered_map<const Node*, std::pair<const Layer*, LayerPrecision>> choices_;
  std::unordered_map<ValueId, Grid> grids_;
  std::unordered_map<ValueId, ValueId> levels_;
};

}  // namespace

Graph lowerLayers(const Graph& graph, std::span<const Layer> layers, std::span<const LayerPrecision> precisions) {
  return Lowering(graph, layers, precisions).run();
}

}  // namespace sd::graph
