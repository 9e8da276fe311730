// Gradients of activations, softmax and the norms.

#include <cmath>
#include <numbers>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/training.h"

namespace sd::ops {
namespace {

using Values = std::vector<double>;
using Row = std::span<double>;

TensorTypes inferLikeGradient(const OpCall& call) {
  checkInputIs(call, 0, floatInput(call, 1), "the gradient");
  return {call.input(1)};
}

double slopeOf(const Activation& activation, double v) {
  const double alpha = activation.alpha;
  const double line = alpha * v + activation.beta;
  using enum Activation::Kind;
  switch (activation.kind) {
    case None: break;
    case Clamp: return v > alpha && v < activation.beta ? 1 : 0;
    case LeakyRelu: return v > 0 ? 1 : alpha;
    case Sigmoid: return v * (1 - v);
    case Tanh: return 1 - v * v;
    case Swish: {
      const double gate = 1 / (1 + std::exp(-v));
      return gate * (1 + v * (1 - gate));
    }
    case HardSigmoid: return line > 0 && line < 1 ? alpha : 0;
    case HardSwish: return line <= 0 ? 0 : line >= 1 ? 1 : line + alpha * v;
    case Gelu:
      return std::erfc(-v / std::numbers::sqrt2) / 2 + v * std::exp(-v * v / 2) / std::sqrt(2 * std::numbers::pi);
    case GeluTanh: {
      const double scale = std::sqrt(2 / std::numbers::pi);
      const double curve = std::tanh(scale * (v + 0.044715 * v * v * v));
      return (1 + curve + v * (1 - curve * curve) * scale * (1 + 3 * 0.044715 * v * v)) / 2;
    }
  }
  return 1;
}

void referenceActivation(const OpCall& call, const ReferenceArrays& arrays) {
  const Activation activation = activationArgument(call.args, 0, 0);
  Values dy = valuesOf<double>(arrays.inputs[0]);
  const Values v = valuesOf<double>(arrays.inputs[1]);
  for (size_t i = 0; i < dy.size(); ++i) {
    const double slope = slopeOf(activation, v[i]);
    // What a clamp cuts off takes no gradient, even an infinite one.
    dy[i] = slope == 0 && activation.kind == Activation::Kind::Clamp ? 0 : dy[i] * slope;
  }
  storeValues(dy, arrays.outputs[0]);
}

// Lets `change` turn each row of dy into that of the result, given the same row of input 1.
void mapRows(const ReferenceArrays& arrays, uint32_t axes, FunctionRef<void(Row, Row, size_t)> change) {
  Values dy = valuesOf<double>(withAxesLast(arrays.inputs[0], axes));
  Values other = valuesOf<double>(withAxesLast(arrays.inputs[1], axes));
  const size_t length = lengthAlong(arrays.inputs[0].shape(), axes);
  for (size_t first = 0; first < dy.size(); first += length) {
    change({&dy[first], length}, {&other[first], length}, first / length);
  }
  storeValues(dy, withAxesLast(arrays.outputs[0], axes));
}

void referenceSoftmax(const OpCall& call, const ReferenceArrays& arrays) {
  const bool logarithm = &softmaxCall(call).def == &log_softmax::kDef;
  mapRows(arrays, SoftmaxArgs::from(call.args).axisMask(call.input(0).rank()), [&](Row dy, Row y, size_t) {
    const auto times = [](double gradient, double factor) { return gradient == 0 ? 0 : gradient * factor; };
    double sum = 0;
    for (size_t i = 0; i < y.size(); ++i) sum += logarithm ? dy[i] : times(dy[i], y[i]);
    for (size_t i = 0; i < y.size(); ++i) dy[i] = logarithm ? dy[i] - sum * std::exp(y[i]) : times(dy[i] - sum, y[i]);
  });
}

// Turns dy into the gradient before a standardisation, which made `standard`. Gives the sums of dy standard and of dy.
std::array<double, 2> unstandardize(Row dy, Row standard, double scale, bool centres) {
  double weighted = 0;
  double sum = 0;
  for (size_t i = 0; i < dy.size(); ++i) {
    weighted += dy[i] * standard[i];
    sum += dy[i];
  }
  for (size_t i = 0; i < dy.size(); ++i) {
    dy[i] = scale * (dy[i] - ((centres ? sum : 0) + standard[i] * weighted) / static_cast<double>(dy.size()));
  }
  return {weighted, sum};
}

void referenceNorm(const OpCall& call, const ReferenceArrays& arrays) {
  const bool centres = &normCall(call).def == &layer_norm::kDef;
  const LayerNormArgs args = LayerNormArgs::from(call.args);
  mapRows(arrays, args.axisMask(call.input(0).rank()), [&](Row dy, Row x, size_t) {
    const auto count = static_cast<double>(x.size());
    double sum = 0;
    for (const double value : x) sum += centres ? value : 0;
    double squares = 0;
    for (double& value : x) squares += std::pow(value -= sum / count, 2);
    const double deviation = std::sqrt(squares / count + args.epsilon);
    const double scale = deviation == 0 ? 0 : 1 / deviation;
    for (double& value : x) value *= scale;
    unstandardize(dy, x, scale, centres);
  });
}

void referenceBatchNorm(const OpCall& call, const ReferenceArrays& arrays) {
  const auto args = BatchTrainingArgs::from(call.args);
  const auto parameter = [&](size_t i) { return valuesOf<double>(arrays.inputs[1 + i]); };
  const Values mean = parameter(BatchNormArgs::kMean);
  const Values variance = parameter(BatchNormArgs::kVariance);
  const Values gamma = args.hasGamma ? parameter(args.gammaInput()) : Values(mean.size(), 1);
  const Values beta = args.hasBeta ? parameter(args.betaInput()) : Values(mean.size());
  Values dGamma(mean.size());
  Values dBeta(mean.size());
  mapRows(arrays, args.axisMask(call.input(0).rank()), [&](Row dy, Row x, size_t c) {
    const double scale = 1 / std::sqrt(variance[c] + args.epsilon);
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = (x[i] - mean[c]) * scale;
      const double y = x[i] * gamma[c] + beta[c];
      if (args.ceiling > 0 && (y <= 0 || y >= args.ceiling)) dy[i] = 0;
    }
    const auto [weighted, sum] = unstandardize(dy, x, scale * gamma[c], true);
    dGamma[c] = weighted;
    dBeta[c] = sum;
  });
  storeValues(dGamma, arrays.outputs[1]);
  storeValues(dBeta, arrays.outputs[2]);
}

template <OpCall (*kForward)(const OpCall&)>
TensorTypes inferRows(const OpCall& call) {
  inferOutputs(kForward(call));
  return inferLikeGradient(call);
}

constexpr OpDef define(std::string_view name, std::string_view summary, decltype(OpDef::infer) infer,
                       decltype(OpDef::reference) reference, int maxInputs = 2) {
  return {.name = name,
          .summary = summary,
          .minInputs = 2,
          .maxInputs = maxInputs,
          .infer = infer,
          .reference = reference,
          .outputOrder = [](const OpCall& call, const TensorType& output) {
            return output.rank() == call.input(1).rank() ? call.input(1).memoryOrder() : axisOrder(output.rank());
          }};
}

}  // namespace

OpCall softmaxCall(const OpCall& call) {
  return forwardCall(call, [](const OpDef& op) { return &op == &softmax::kDef || &op == &log_softmax::kDef; }, 1, 1);
}

OpCall normCall(const OpCall& call) {
  return forwardCall(call, [](const OpDef& op) { return &op == &layer_norm::kDef || &op == &rms_norm::kDef; }, 1, 1);
}

const OpDef activation_gradient::kDef = define(
    "activation_gradient", "dy, v: dy times the slope of an activation",
    [](const OpCall& call) {
      activationArgument(call.args, 0, 0);
      return inferLikeGradient(call);
    },
    referenceActivation);
const OpDef softmax_gradient::kDef =
    define("softmax_gradient", "dy, y: the gradient of a softmax's input", inferRows<softmaxCall>, referenceSoftmax);
const OpDef norm_gradient::kDef =
    define("norm_gradient", "dy, x: the gradient of a layer norm's input", inferRows<normCall>, referenceNorm);
const OpDef batchnorm_gradient::kDef = define(
    "batchnorm_gradient", "dy, x, mean, variance, gamma?, beta?: the gradients of batchnorm_training",
    [](const OpCall& call) {
      inferOutputs({batchnorm::kDef, call.args, call.inputs.subspan(1)});
      return TensorTypes{inferLikeGradient(call)[0], call.input(2), call.input(2)};
    },
    referenceBatchNorm, 6);

}  // namespace sd::ops
