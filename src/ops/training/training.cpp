#include "ops/declarable/training.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/random.h"

namespace sd::ops {
namespace {

using Values = std::vector<double>;

constexpr OpDef passing(std::string_view name, std::string_view summary, int maxInputs) {
  return {.name = name,
          .summary = summary,
          .maxInputs = maxInputs,
          .infer = [](const OpCall& call) { return TensorTypes{call.input(0)}; },
          .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{call.input(0).strides}); },
          .outputOrder = orderOfFirstInput};
}

TensorTypes inferDropout(const OpCall& call) {
  const TensorType key{DataType::INT64, {}};
  checkInputIs(call, DropoutArgs::kKey, key, "the key");
  DropoutArgs::scaleFor(DropoutArgs::from(call.args).rate);
  if (call.has(DropoutArgs::kRate)) checkOneElement(call, DropoutArgs::kRate);
  return {floatInput(call, DropoutArgs::kX), key};
}

void referenceDropout(const OpCall& call, const ReferenceArrays& arrays) {
  const DropoutArgs args = DropoutArgs::from(call.args);
  const double rate = call.has(DropoutArgs::kRate) ? arrays.inputs[DropoutArgs::kRate].e<double>(0) : args.rate;
  const double scale = DropoutArgs::scaleFor(rate);
  uint64_t counter = call.has(DropoutArgs::kKey) ? arrays.inputs[DropoutArgs::kKey].e<int64_t>(0) : args.drawKey();
  arrays.outputs[1].p(0, static_cast<int64_t>(counter));
  Values values = valuesOf<double>(arrays.inputs[DropoutArgs::kX]);
  for (double& value : values) {
    value =
        std::ldexp(static_cast<float>(randomBits(counter) >> 40), -24) >= static_cast<float>(rate) ? value * scale : 0;
    counter += kRandomStep;
  }
  storeValues(values, arrays.outputs[0]);
}

TensorTypes inferBatchNorm(const OpCall& call) {
  const TensorType y = batchnorm::kDef.infer(call)[0];
  const TensorType own{y.dtype == DataType::DOUBLE ? y.dtype : DataType::FLOAT32,
                       {call.input(BatchNormArgs::kMean).length()}};
  return {y, call.input(BatchNormArgs::kMean), call.input(BatchNormArgs::kVariance), own, own};
}

void referenceBatchNorm(const OpCall& call, const ReferenceArrays& arrays) {
  using enum BatchTrainingArgs::Output;
  const auto args = BatchTrainingArgs::from(call.args);
  const uint32_t axes = args.axisMask(call.input(0).rank());
  const int64_t count = lengthAlong(call.input(0).shape, axes);
  Values x = valuesOf<double>(withAxesLast(arrays.inputs[0], axes));
  Values runningMean = valuesOf<double>(arrays.inputs[BatchNormArgs::kMean]);
  Values runningVariance = valuesOf<double>(arrays.inputs[BatchNormArgs::kVariance]);
  Values mean(runningMean.size());
  Values variance(mean.size());
  const Values gamma = args.hasGamma ? valuesOf<double>(arrays.inputs[args.gammaInput()]) : Values(mean.size(), 1);
  const Values beta = args.hasBeta ? valuesOf<double>(arrays.inputs[args.betaInput()]) : Values(mean.size());
  for (size_t c = 0; count > 0 && c < mean.size(); ++c) {
    const std::span<double> row = std::span(x).subspan(c * count, count);
    for (const double value : row) mean[c] += value;
    mean[c] /= static_cast<double>(count);
    for (const double value : row) variance[c] += std::pow(value - mean[c], 2) / static_cast<double>(count);
    for (double& value : row) {
      value = (value - mean[c]) / std::sqrt(variance[c] + args.epsilon) * gamma[c] + beta[c];
      if (args.ceiling > 0) value = std::clamp(value, 0.0, args.ceiling);
    }
    runningMean[c] = std::lerp(mean[c], runningMean[c], args.momentum);
    runningVariance[c] = std::lerp(variance[c] * args.correction(count), runningVariance[c], args.momentum);
  }
  storeValues(x, withAxesLast(arrays.outputs[kY], axes));
  storeValues(runningMean, arrays.outputs[kRunningMean]);
  storeValues(runningVariance, arrays.outputs[kRunningVariance]);
  storeValues(mean, arrays.outputs[kOwnMean]);
  storeValues(variance, arrays.outputs[kOwnVariance]);
}

OptimizerKind kindOf(const OpCall& call) { return enumArgument(call.args, 0, OptimizerKind::AdamW, "the optimiser"); }

TensorTypes inferStep(const OpCall& call) {
  using enum OptimizerSettings::Input;
  const TensorType weights = floatInput(call, kWeights);
  checkInputIs(call, kSettings, {DataType::DOUBLE, {sizeof(OptimizerSettings) / sizeof(double)}}, "the settings");
  for (const size_t i : {kGradient, kFirst, kSecond}) checkInputIs(call, i, weights, "a gradient or moment");
  const bool isAdam = kindOf(call) >= OptimizerKind::Adam;
  if (call.has(kSecond) != isAdam || (isAdam && !call.has(kFirst))) {
    throw badArgument("Adam takes two moments, and SGD one or none");
  }
  return TensorTypes(1 + call.has(kFirst) + call.has(kSecond), weights);
}

void referenceStep(const OpCall& call, const ReferenceArrays& arrays) {
  using enum OptimizerSettings::Input;
  const auto f =
      OptimizerFormula::of(kindOf(call), *reinterpret_cast<OptimizerSettings*>(arrays.inputs[kSettings].buffer()));
  const Values gradient = valuesOf<double>(arrays.inputs[kGradient]);
  const auto read = [&](size_t i) {
    return call.has(i) ? valuesOf<double>(arrays.inputs[i]) : Values(gradient.size());
  };
  std::array state{read(kWeights), read(kFirst), read(kSecond)};
  auto& [w, m, v] = state;
  for (size_t i = 0; i < w.size(); ++i) {
    const double g = f.gradientScale * gradient[i] + f.coupledDecay * w[i];
    m[i] = f.momentum * m[i] + f.firstShare * g;
    v[i] = f.beta2 * v[i] + (1 - f.beta2) * g * g;
    const double divisor = call.has(kSecond) ? std::sqrt(v[i]) * f.rootScale + f.epsilon : 1;
    w[i] = f.kept * w[i] - f.rate * (f.fromGradient * g + f.fromFirst * m[i]) / divisor;
  }
  for (size_t i = 0; i < arrays.outputs.size(); ++i) storeValues(state[i], arrays.outputs[i]);
}

}  // namespace

DropoutArgs DropoutArgs::from(const OpArgs& args) {
  return {args.t(0, 0.5), args.iArgs.empty() ? std::nullopt : std::optional(args.i(0))};
}

OpArgs DropoutArgs::encode() const { return {.iArgs = seed ? Shape{*seed} : Shape(), .tArgs = {rate}}; }

uint64_t DropoutArgs::drawKey() const { return RandomArgs{.seed = seed}.key(); }

double DropoutArgs::scaleFor(double rate) {
  if (std::isnan(rate) || rate < 0 || rate > 1) throw badArgument("the dropout rate must be from 0 to 1, not {}", rate);
  return rate == 1 ? 0 : 1 / (1 - rate);
}

OpArgs BatchTrainingArgs::encode() const {
  OpArgs args = BatchNormArgs::encode();
  args.tArgs.push_back(momentum);
  args.tArgs.push_back(ceiling);
  args.bArgs = {unbiased};
  return args;
}

uint32_t BatchTrainingArgs::axisMask(int rank) const {
  return axesFrom(0, rank) & ~axisMaskOf(axes.empty() ? Shape{-1} : axes, rank);
}

OptimizerFormula OptimizerFormula::of(OptimizerKind kind, const OptimizerSettings& settings) {
  const auto& [rate, momentum, beta2, epsilon, decay, gradientScale, step] = settings;
  OptimizerFormula formula{gradientScale, decay, momentum, 1, beta2, 1, rate, 0, 1, 1, epsilon};
  if (kind == OptimizerKind::Nesterov) {
    formula.fromGradient = 1;
    formula.fromFirst = momentum;
  }
  if (kind >= OptimizerKind::Adam) {
    formula.firstShare = 1 - momentum;
    formula.rate /= 1 - std::pow(momentum, step);
    formula.rootScale = 1 / std::sqrt(1 - std::pow(beta2, step));
  }
  if (kind == OptimizerKind::AdamW) {
    formula.coupledDecay = 0;
    formula.kept = 1 - rate * decay;
  }
  return formula;
}

const OpDef stop_gradient::kDef = passing("stop_gradient", "x: x itself, through which no gradient passes", 1);
const OpDef dropout_layer::kDef =
    passing("dropout_layer", "x, rate?: x itself, with elements dropped only while it is trained. T: chance = 0.5", 2);

const OpDef dropout_training::kDef{
    .name = "dropout_training",
    .summary = "x, rate?, key?: x with random elements zeroed and the others scaled up, and the key. T: chance = 0.5",
    .maxInputs = 3,
    .infer = inferDropout,
    .reference = referenceDropout,
    .isRandom = true,
};

const OpDef batchnorm_training::kDef{
    .name = "batchnorm_training",
    .summary =
        "x, mean, variance, gamma?, beta?: standardised by its own statistics, the running ones, and its own. "
        "I: hasGamma, hasBeta, axes. T: epsilon, momentum",
    .minInputs = 3,
    .maxInputs = 5,
    .infer = inferBatchNorm,
    .reference = referenceBatchNorm,
    .outputOrder = orderOfFirstInput,
};

const OpDef optimizer_step::kDef{
    .name = "optimizer_step",
    .summary = "w, gradient, settings, first?, second?: the weights and moments after a step of SGD or Adam",
    .minInputs = 3,
    .maxInputs = 5,
    .infer = inferStep,
    .reference = referenceStep,
    .outputOrder = orderOfFirstInput,
};

}  // namespace sd::ops
