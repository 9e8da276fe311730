// Gradients of convolutions, pools and resizing.

#include <cmath>
#include <utility>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/sampling.h"

namespace sd::ops {
namespace {

using Values = std::vector<double>;

// Checks dy against the forward call, and gives the type of input kOf.
template <OpCall (*kForward)(const OpCall&), size_t kOf = 1>
TensorTypes infer(const OpCall& call) {
  floatInput(call, 0);
  checkInputIs(call, 0, inferOutputs(kForward(call))[0], "the gradient");
  return {call.input(kOf)};
}

template <size_t kInput>
AxisOrder orderOfInput(const OpCall& call, const TensorType& /*output*/) {
  return call.input(kInput).memoryOrder();
}

void referenceConvolution(const OpCall& call, const ReferenceArrays& arrays) {
  const ConvProblem p = forwardConvolution(call);
  const bool ofWeights = &call.def == &conv_weight_gradient::kDef;
  const TensorDesc byTaps = p.weights.permuted({3, 4, 5, 0, 1, 2});
  const Values dy = valuesOf<double>(channelsLastView(arrays.inputs[0], p.channelsLast));
  const Values other = ofWeights ? valuesOf<double>(channelsLastView(arrays.inputs[1], p.channelsLast))
                                 : valuesOf<double>(arrays.inputs[2], byTaps);
  Values result(arrays.outputs[0].lengthOf());
  const int64_t channels = p.groups * p.outChannels;
  for (int64_t b = 0; b < p.batch; ++b) {
    forEachTap(p.window, p.transposed, [&](int64_t position, int64_t tap, int64_t source) {
      const int64_t from = (b * p.inputPixels() + (p.transposed ? position : source)) * p.groups;
      const int64_t to = (b * p.outputPixels() + (p.transposed ? source : position)) * channels;
      for (int64_t o = 0; o < channels; ++o) {
        const int64_t cell = (from + o / p.outChannels) * p.inChannels;
        const int64_t weights = (tap * channels + o) * p.inChannels;
        for (int64_t i = 0; i < p.inChannels; ++i) {
          result[(ofWeights ? weights : cell) + i] += dy[to + o] * other[(ofWeights ? cell : weights) + i];
        }
      }
    });
  }
  storeValues(result, ofWeights ? arrays.outputs[0].view(byTaps) : channelsLastView(arrays.outputs[0], p.channelsLast));
}

void referencePool(const OpCall& call, const ReferenceArrays& arrays) {
  const PoolProblem p = PoolProblem::from(poolCall(call));
  const auto image = [&](size_t i) { return valuesOf<double>(channelsLastView(arrays.inputs[i], p.channelsLast)); };
  Values dy = image(0);
  const Values x = image(1);
  const Values y = image(2);
  Values dx(x.size());
  for (int64_t b = 0; b < p.batch; ++b) {
    forEachTap(p.window, false, [&](int64_t position, int64_t /*tap*/, int64_t source) {
      double divisor = 1;
      for (int64_t axis = 2, rest = position; axis >= 0; rest /= p.window[axis--].output) {
        divisor *= static_cast<double>(p.divisorAlong(p.window[axis], rest % p.window[axis].output));
      }
      for (int64_t c = 0; c < p.channels; ++c) {
        const int64_t in = std::ssize(x) / p.batch * b + source * p.channels + c;
        const int64_t out = std::ssize(y) / p.batch * b + position * p.channels + c;
        if (p.kind == PoolKind::Average) {
          dx[in] += dy[out] / divisor;
        } else if (p.kind == PoolKind::Max) {
          if (x[in] == y[out] || std::isnan(x[in])) dx[in] += std::exchange(dy[out], 0);
        } else if (x[in] != 0) {
          dx[in] += dy[out] * std::copysign(std::pow(std::abs(x[in]) / y[out], p.exponent - 1), x[in]);
        }
      }
    });
  }
  storeValues(dx, channelsLastView(arrays.outputs[0], p.channelsLast));
}

void referenceResize(const OpCall& call, const ReferenceArrays& arrays) {
  Values values = valuesOf<double>(arrays.inputs[0]);
  Shape shape = call.input(0).shape;
  const Shape& target = call.input(1).shape;
  if (values.empty()) return storeValues(Values(elementCount(target)), arrays.outputs[0]);
  // Shrinking comes first, so that no step is larger than both ends.
  for (const bool grows : {false, true}) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if ((target[axis] > call.input(0).shape[axis]) != grows) continue;
      std::optional<ResizeTaps> taps = ResizeTaps::of(resizeCall(call), axis);
      if (!taps) continue;
      const int64_t inner = elementCount({shape.begin() + axis + 1, shape.end()});
      Values sums(values.size() / shape[axis] * target[axis]);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t position = i / inner % shape[axis];
        if (std::ranges::binary_search(taps->outside, position)) continue;
        for (size_t tap = position; tap < taps->cells.size(); tap += shape[axis]) {
          sums[(i / inner / shape[axis] * target[axis] + taps->cells[tap]) * inner + i % inner] +=
              taps->weights[tap] * values[i];
        }
      }
      values = std::move(sums);
      shape[axis] = target[axis];
    }
  }
  storeValues(values, arrays.outputs[0]);
}

}  // namespace

OpCall convolutionCall(const OpCall& call) { return forwardCall(call, isConvolution, 1, 2); }

ConvProblem forwardConvolution(const OpCall& call) { return ConvProblem::from(convolutionCall(call)); }

ConvProblem adjointOf(const ConvProblem& problem) {
  ConvProblem adjoint = problem;
  adjoint.transposed = !problem.transposed;
  adjoint.activation = {};
  adjoint.weights = problem.weights.permuted({0, 2, 1, 3, 4, 5});
  std::swap(adjoint.inChannels, adjoint.outChannels);
  for (WindowAxis& axis : adjoint.window) std::swap(axis.input, axis.output);
  return adjoint;
}

AxisOrder tapsFirstOrder(WeightFormat format, int rank) {
  AxisOrder order = axisOrder(rank);
  if (format == WeightFormat::ChannelsFirst) std::swap(order[0], order[1]);
  const int leadingChannels = format == WeightFormat::ChannelsFirst ? 2 : format == WeightFormat::ChannelsLast ? 1 : 0;
  std::rotate(order.begin(), order.begin() + leadingChannels, order.end());
  return order;
}

// PoolProblem refuses any other op.
OpCall poolCall(const OpCall& call) {
  const OpCall pool = forwardCall(call, [](const OpDef&) { return true; }, 1, 1);
  PoolProblem::from(pool);
  return pool;
}

OpCall resizeCall(const OpCall& call) {
  return forwardCall(call, [](const OpDef& op) { return &op == &resize::kDef; }, 1, 4);
}

const OpDef conv_input_gradient::kDef{
    .name = "conv_input_gradient",
    .summary = "dy, x, w: the gradient of a convolution's input",
    .minInputs = 3,
    .maxInputs = 3,
    .infer = infer<convolutionCall>,
    .reference = referenceConvolution,
    .outputOrder =
        [](const OpCall& call, const TensorType& output) {
          return convolutionCall(call).def.outputOrder(convolutionCall(call), output);
        },
};

const OpDef conv_weight_gradient::kDef{
    .name = "conv_weight_gradient",
    .summary = "dy, x, w: the gradient of a convolution's weights",
    .minInputs = 3,
    .maxInputs = 3,
    .infer = infer<convolutionCall, 2>,
    .reference = referenceConvolution,
    .outputOrder = orderOfInput<2>,
};

const OpDef pool_gradient::kDef{
    .name = "pool_gradient",
    .summary = "dy, x, y: the gradient of a pool's input",
    .minInputs = 3,
    .maxInputs = 3,
    .infer =
        [](const OpCall& call) {
          checkInputIs(call, 2, call.input(0), "the pool's result");
          return infer<poolCall>(call);
        },
    .reference = referencePool,
    .outputOrder = orderOfInput<1>,
};

const OpDef resize_gradient::kDef{
    .name = "resize_gradient",
    .summary = "dy, x, roi?, scales?, sizes?: the gradient of resize's input",
    .minInputs = 2,
    .maxInputs = 5,
    .shapeInputs = 0b11100,
    .helpersTakeEmptyInputs = true,
    .infer = infer<resizeCall>,
    .reference = referenceResize,
    .outputOrder = orderOfInput<1>,
};

}  // namespace sd::ops
