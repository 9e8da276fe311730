#include "ops/declarable/normalization.h"

#include <algorithm>
#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

uint32_t axesOrLast(const SmallVector<int64_t>& axes, int rank) {
  return axes.empty() ? axisMaskOf({-1}, rank) : axisMaskOf(axes, rank);
}

TensorTypes inferSoftmax(const OpCall& call) {
  SoftmaxArgs::from(call.args).axisMask(call.input(0).rank());
  return {floatInput(call, 0)};
}

void referenceSoftmax(const OpCall& call, const ReferenceArrays& arrays) {
  const uint32_t axes = SoftmaxArgs::from(call.args).axisMask(call.input(0).rank());
  const int64_t length = lengthAlong(call.input(0).shape, axes);
  std::vector<double> x = valuesOf<double>(withAxesLast(arrays.inputs[0], axes));
  for (size_t first = 0; first < x.size(); first += length) {
    softmaxRow(std::span(x).subspan(first, length), &call.def == &log_softmax::kDef);
  }
  storeValues(x, withAxesLast(arrays.outputs[0], axes));
}

TensorTypes inferLayerNorm(const OpCall& call) {
  const LayerNormArgs args = LayerNormArgs::from(call.args);
  const TensorDesc& x = floatInput(call, LayerNormArgs::kX);
  args.axisMask(x.rank());
  for (const size_t i : {LayerNormArgs::kGain, LayerNormArgs::kBias}) {
    if (call.has(i)) args.spread(floatInput(call, i), x.shape);
  }
  return {x};
}

void standardize(std::span<double> row, double epsilon, bool centres) {
  double sum = 0;
  for (const double x : row) sum += centres ? x : 0;
  double squares = 0;
  for (double& x : row) {
    x -= sum / static_cast<double>(row.size());
    squares += x * x;
  }
  const double deviation = std::sqrt(squares / static_cast<double>(row.size()) + epsilon);
  for (double& x : row) x = deviation == 0 ? 0 : x / deviation;
}

void referenceLayerNorm(const OpCall& call, const ReferenceArrays& arrays) {
  const LayerNormArgs args = LayerNormArgs::from(call.args);
  const Shape& shape = call.input(LayerNormArgs::kX).shape;
  const uint32_t axes = args.axisMask(static_cast<int>(shape.size()));
  const int64_t length = lengthAlong(shape, axes);
  std::vector<double> x = valuesOf<double>(withAxesLast(arrays.inputs[LayerNormArgs::kX], axes));
  for (size_t first = 0; first < x.size(); first += length) {
    standardize({&x[first], size_t(length)}, args.epsilon, &call.def == &layer_norm::kDef);
  }
  for (const size_t input : {LayerNormArgs::kGain, LayerNormArgs::kBias}) {
    if (!call.has(input)) continue;
    const NDArray spread = arrays.inputs[input].view(args.spread(call.input(input), shape));
    const std::vector<double> values = valuesOf<double>(withAxesLast(spread, axes));
    for (size_t i = 0; i < x.size(); ++i) x[i] = input == LayerNormArgs::kGain ? x[i] * values[i] : x[i] + values[i];
  }
  storeValues(x, withAxesLast(arrays.outputs[0], axes));
}

// The kernels write whole rows, and the matmul that usually follows reads them.
AxisOrder rowsInnermost(const OpCall& call, const TensorType& output) {
  AxisOrder order = orderOfFirstInput(call, output);
  const int last = output.rank() - 1;
  if (last > 0 && LayerNormArgs::from(call.args).axisMask(output.rank()) == 1U << last) {
    std::ranges::stable_partition(order, [&](int64_t axis) { return axis != last; });
  }
  return order;
}

TensorTypes inferBatchNorm(const OpCall& call) {
  const BatchNormArgs args = BatchNormArgs::from(call.args);
  const TensorDesc& x = floatInput(call, BatchNormArgs::kX);
  const int64_t length = elementCount(args.parameterShape(x.shape));
  for (size_t i = BatchNormArgs::kMean; i < args.betaInput() + args.hasBeta; ++i) {
    if (floatInput(call, i).length() != length) {
      throw badShape("input {} must have {} elements to fit {}, but is {}", i, length, x, call.input(i));
    }
  }
  return {x};
}

void referenceBatchNorm(const OpCall& call, const ReferenceArrays& arrays) {
  const BatchNormArgs args = BatchNormArgs::from(call.args);
  const Shape& shape = call.input(BatchNormArgs::kX).shape;
  std::vector<double> x = valuesOf<double>(arrays.inputs[BatchNormArgs::kX]);
  const auto parameter = [&](size_t i) {
    return valuesOf<double>(arrays.inputs[i].reshape(args.parameterShape(shape)), shape);
  };
  const std::vector<double> mean = parameter(BatchNormArgs::kMean);
  const std::vector<double> variance = parameter(BatchNormArgs::kVariance);
  const auto gamma = args.hasGamma ? parameter(args.gammaInput()) : std::vector<double>(x.size(), 1);
  const auto beta = args.hasBeta ? parameter(args.betaInput()) : std::vector<double>(x.size(), 0);
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = (x[i] - mean[i]) / std::sqrt(variance[i] + args.epsilon) * gamma[i] + beta[i];
  }
  storeValues(x, arrays.outputs[0]);
}

}  // namespace

uint32_t SoftmaxArgs::axisMask(int rank) const {
  const int first = normalizeAxis(axis, rank);
  return axesFrom(first, throughLastAxis ? rank : first + 1);
}

uint32_t LayerNormArgs::axisMask(int rank) const {
  return throughLastAxis && !axes.empty() ? axesFrom(normalizeAxis(axes[0], rank), rank) : axesOrLast(axes, rank);
}

TensorDesc LayerNormArgs::spread(const TensorDesc& parameter, const Shape& shape) const {
  if (!channelsFirst || shape.size() <= 2) {
    checkBroadcastsTo(parameter.shape, shape, "a gain or bias");
    return parameter.broadcastTo(shape);
  }
  if (parameter.shape != Shape{shape[1]}) {
    throw badShape("a gain or bias along axis 1 of {} cannot have shape {}", shape, parameter.shape);
  }
  TensorDesc view{{parameter.dtype, shape}, Strides(shape.size())};
  view.strides[1] = parameter.strides[0];
  return view;
}

BatchNormArgs BatchNormArgs::from(const OpArgs& args) {
  BatchNormArgs result{args.i(0) != 0, args.i(1) != 0, {}, args.t(0)};
  result.axes.append(args.iArgs.begin() + 2, args.iArgs.end());
  return result;
}

OpArgs BatchNormArgs::encode() const {
  OpArgs args{.iArgs = {hasGamma, hasBeta}, .tArgs = {epsilon}};
  args.iArgs.append(axes.begin(), axes.end());
  return args;
}

Shape BatchNormArgs::parameterShape(const Shape& x) const {
  const uint32_t mask = axesOrLast(axes, static_cast<int>(x.size()));
  Shape shape = x;
  for (size_t axis = 0; axis < x.size(); ++axis) shape[axis] = ((mask >> axis) & 1) != 0 ? x[axis] : 1;
  return shape;
}

const OpDef softmax::kDef{
    .name = "softmax",
    .summary = "x: exp(x) over its sum along an axis. I: axis = -1",
    .infer = inferSoftmax,
    .reference = referenceSoftmax,
    .outputOrder = orderOfFirstInput,
};

const OpDef log_softmax::kDef{
    .name = "log_softmax",
    .summary = "x: the logarithm of softmax. I: axis = -1",
    .infer = inferSoftmax,
    .reference = referenceSoftmax,
    .outputOrder = orderOfFirstInput,
};

const OpDef layer_norm::kDef{
    .name = "layer_norm",
    .summary = "x, gain?, bias?: standardised over some axes, times gain, plus bias. I: axes. T: epsilon",
    .maxInputs = 3,
    .infer = inferLayerNorm,
    .reference = referenceLayerNorm,
    .outputOrder = rowsInnermost,
};

const OpDef rms_norm::kDef{
    .name = "rms_norm",
    .summary = "x, gain?, bias?: over its root mean square on some axes, times gain, plus bias. I: axes. T: epsilon",
    .maxInputs = 3,
    .infer = inferLayerNorm,
    .reference = referenceLayerNorm,
    .outputOrder = rowsInnermost,
};

const OpDef batchnorm::kDef{
    .name = "batchnorm",
    .summary =
        "x, mean, variance, gamma?, beta?: standardised by given statistics. I: hasGamma, hasBeta, axes. "
        "T: epsilon",
    .minInputs = 3,
    .maxInputs = 5,
    .infer = inferBatchNorm,
    .reference = referenceBatchNorm,
    .outputOrder = orderOfFirstInput,
};

}  // namespace sd::ops
