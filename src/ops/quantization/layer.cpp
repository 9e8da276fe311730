#include <algorithm>
#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/quantized_layer.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

using enum LayerArgs::Input;
using enum DataType;
using Values = std::vector<double>;

constexpr const OpDef* kLayerOps[] = {&matmul::kDef, &conv1d::kDef, &conv2d::kDef, &conv3dnew::kDef,
                                      &depthwise_conv2d::kDef};

bool isByte(DataType type) { return type == UINT8 || type == INT8; }

DataType resultType(const OpCall& call) {
  const DataType type = call.args.d(0, FLOAT32);
  return isByte(type) && call.has(kYZero) && isByte(call.input(kYZero).dtype) ? call.input(kYZero).dtype : type;
}

void checkType(DataType type, std::vector<DataType> allowed, std::string_view what) {
  if (std::ranges::count(allowed, type) == 0) throw badType("{} must hold one of {}, not {}", what, allowed, type);
}

// One value, or `count` of them.
void checkParameter(const OpCall& call, size_t i, DataType type, int64_t count, std::string_view what) {
  if (!call.has(i)) return;
  const TensorDesc& given = call.input(i);
  if (given.dtype != type) throw badType("{} must hold {}, not {}", what, type, given.dtype);
  if (given.rank() > 1 || (given.length() != 1 && given.length() != count)) {
    throw badShape("{} must be one value or a vector of {}, not {}", what, count, given);
  }
}

void refuse(const OpCall& call, std::initializer_list<size_t> inputs, std::string_view reason) {
  for (const size_t i : inputs) {
    if (call.has(i)) throw badArgument("input {} must be left out, since {}", i, reason);
  }
}

void checkFactors(const OpCall& call, const LayerProblem& p) {
  const DataType x = call.input(kX).dtype;
  const DataType w = call.input(kWeights).dtype;
  checkType(w, {UINT8, INT8, FLOAT32, BFLOAT16, HALF}, "the weights");
  if (!isByte(w)) {
    checkType(x, {FLOAT32, BFLOAT16}, "with float weights, x");
    refuse(call, {kXZero, kWZero}, "the weights are floats");
  } else if (x == FLOAT32 && w == INT8 && p.isMatmul) {
    refuse(call, {kXZero, kWZero}, "each row is quantized on its own");
  } else {
    checkType(x, {UINT8, INT8}, "with 8-bit weights, x");
  }
  checkParameter(call, kXScale, FLOAT32, 1, "the scale of x");
  checkParameter(call, kXZero, x, 1, "the zero point of x");
  checkParameter(call, kWScale, FLOAT32, p.columns(), "the scale of the weights");
  checkParameter(call, kWZero, w, p.columns(), "the zero point of the weights");
}

void checkEpilogue(const OpCall& call, const LayerProblem& p, DataType result) {
  const bool isWhole = isByte(call.input(kX).dtype);
  if (call.has(kBias)) {
    checkInputIs(call, kBias, {isWhole && call.input(kBias).dtype == INT32 ? INT32 : FLOAT32, {p.columns()}},
                 "the bias");
  }
  if (call.has(kAddend)) {
    const TensorDesc& addend = call.input(kAddend);
    checkType(addend.dtype, {FLOAT32, BFLOAT16, UINT8, INT8}, "the addend");
    checkBroadcastsTo(addend.shape, p.resultShape, "the addend");
    checkParameter(call, kAddendScale, FLOAT32, p.columns(), "the scale of the addend");
    checkParameter(call, kAddendZero, addend.dtype, 1, "the zero point of the addend");
  }
  if (!call.has(kAddend) || !isByte(call.input(kAddend).dtype)) {
    refuse(call, {kAddendScale, kAddendZero}, "there is no 8-bit addend");
  }
  checkType(result, {FLOAT32, BFLOAT16, UINT8, INT8, isWhole ? INT32 : FLOAT32}, "the result");
  if (!isByte(result)) refuse(call, {kYScale, kYZero}, "the result is not quantized");
  checkParameter(call, kYScale, FLOAT32, p.columns(), "the scale of the result");
  checkParameter(call, kYZero, result, 1, "the zero point of the result");
  checkParameter(call, kStep, FLOAT32, 1, "the step");
  const bool signedSteps = call.has(kStepZero) && call.input(kStepZero).dtype == INT8;
  checkParameter(call, kStepZero, signedSteps ? INT8 : UINT8, 1, "the zero point of the steps");
  if (result != INT32) return;
  refuse(call, {kAddend, kXScale, kWScale, kStep}, "the result is the sums alone");
  if (p.activation || p.alpha != 1 || (call.has(kBias) && call.input(kBias).dtype != INT32)) {
    throw badArgument("sums in i32 take no activation, alpha or float bias");
  }
}

class Reference {
 public:
  Reference(const OpCall& call, const ReferenceArrays& arrays)
      : call_(call), arrays_(arrays), p_(LayerProblem::from(call)) {}

  void run() {
    Values y = sums();
    const int64_t inner = lengthAlong(p_.resultShape, axesFrom(p_.channelAxis() + 1, std::ssize(p_.resultShape)));
    const Values addend = call_.has(kAddend) ? valuesOf<double>(arrays_.inputs[kAddend], p_.resultShape) : Values();
    const Values bias = parameter(kBias, 0);
    const Values wScale = parameter(kWScale, 1);
    const Values addendScale = parameter(kAddendScale, 1);
    const Values yScale = parameter(kYScale, 1);
    const double xScale = parameter(kXScale, 1)[0] * p_.alpha;
    const double addendZero = parameter(kAddendZero, 0)[0];
    const double yZero = parameter(kYZero, 0)[0];
    const double step = parameter(kStep, 0)[0];
    const double lowest = (holds(kStepZero, INT8) ? -128 : 0) - parameter(kStepZero, 0)[0];
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const int64_t c = i / inner % p_.columns();
      double value = y[i] + (holds(kBias, INT32) ? bias[c] : 0);
      if (isByte(call_.input(kWeights).dtype)) value = static_cast<int32_t>(static_cast<int64_t>(value));
      value *= xScale * wScale[c] * (rowScales_.empty() ? 1 : rowScales_[i / p_.columns()]);
      if (holds(kBias, FLOAT32)) value += bias[c];
      if (step != 0) value = std::clamp(std::nearbyint(value / step), lowest, lowest + 255) * step;
      if (!addend.empty()) value += p_.beta * (addend[i] - addendZero) * addendScale[c];
      value = activate(p_.activation, value);
      y[i] = isByte(arrays_.outputs[0].dataType()) ? std::nearbyint(value / yScale[c]) + yZero : value;
    }
    storeValues(y, arrays_.outputs[0]);
  }

 private:
  bool holds(size_t i, DataType type) const { return call_.has(i) && call_.input(i).dtype == type; }

  Values parameter(size_t i, double absent) const {
    return call_.has(i) ? valuesOf<double>(arrays_.inputs[i], Shape{p_.columns()}) : Values(p_.columns(), absent);
  }

  // The steps are in f32, as the kernels take them, since another rounding would give other levels.
  void quantizeRows(Values& x) {
    for (int64_t row = 0; row < p_.outputPixels(); ++row) {
      const std::span values(x.data() + row * p_.inChannels, p_.inChannels);
      float low = 0;
      float high = 0;
      for (const double value : values) {
        low = std::min(low, static_cast<float>(value));
        high = std::isnan(value) ? NAN : std::max(high, static_cast<float>(value));
      }
      const float scale = high - low < 1e-30F ? 1 : (high - low) / 255;
      const float zero = std::nearbyint(-low / scale);
      for (double& value : values) {
        const float level = std::nearbyint(static_cast<float>(value) * (1 / scale));
        value = std::isfinite(scale) ? std::clamp(level, -zero, 255 - zero) : 0;
      }
      rowScales_.push_back(scale);
    }
  }

  // The wrapped op in f64, on the factors less their zero points.
  Values sums() {
    const bool isWhole = isByte(call_.input(kWeights).dtype);
    const auto widened = [&](size_t i) {
      return (isWhole ? arrays_.inputs[i] : arrays_.inputs[i].cast(BFLOAT16)).cast(DOUBLE);
    };
    const NDArray factors[] = {widened(kX), widened(kWeights)};
    Values x = valuesOf<double>(factors[0]);
    if (isWhole && holds(kX, FLOAT32)) quantizeRows(x);
    const double xZero = parameter(kXZero, 0)[0];
    for (double& value : x) value -= xZero;
    storeValues(x, factors[0]);
    const NDArray byColumn = factors[1].view({{DOUBLE, p_.weights.shape}, p_.weights.strides});
    Values w = valuesOf<double>(byColumn);
    const Values wZero = parameter(kWZero, 0);
    for (size_t i = 0; i < w.size(); ++i) w[i] -= wZero[i / (p_.inChannels * p_.taps())];
    storeValues(w, byColumn);

    LayerArgs layer = LayerArgs::from(call_.args);
    layer.setActivation({});
    if (p_.isMatmul) layer.args = MatmulArgs{.transposeY = MatmulArgs::from(layer.args).transposeY}.encode();
    const Operand operands[] = {{&factors[0].desc()}, {&factors[1].desc()}};
    NDArray result = NDArray::allocate({DOUBLE, p_.resultShape});
    layer.op->reference({*layer.op, layer.args, operands}, {factors, {&result, 1}});
    return valuesOf<double>(result);
  }

  const OpCall& call_;
  const ReferenceArrays& arrays_;
  LayerProblem p_;
  Values rowScales_;
};

}  // namespace

bool LayerArgs::canWrap(const OpDef& op) { return std::ranges::count(kLayerOps, &op) > 0; }

LayerArgs LayerArgs::from(const OpArgs& args) {
  const auto* op = std::ranges::find(kLayerOps, args.s(0), &OpDef::name);
  if (op == std::end(kLayerOps)) throw badArgument("'{}' is neither matmul nor a forward convolution", args.s(0));
  return {*op, {args.iArgs, args.tArgs}, args.d(0, FLOAT32)};
}

OpArgs LayerArgs::encode() const { return {args.iArgs, args.tArgs, {}, {type}, {std::string(op->name)}}; }

Activation LayerArgs::activation() const {
  return isMatmul() ? MatmulArgs::from(args).activation : ConvArgs::from(*op, args).activation;
}

void LayerArgs::setActivation(const Activation& activation) {
  const auto with = [&](auto decoded) {
    decoded.activation = activation;
    return decoded;
  };
  args = isMatmul() ? with(MatmulArgs::from(args)).encode() : with(ConvArgs::from(*op, args)).encode(*op);
}

LayerProblem LayerProblem::of(const OpDef& op, const OpArgs& args, const TensorDesc& x, const TensorDesc& weights) {
  LayerProblem p;
  if (isConvolution(op)) {
    const TensorDesc floats[] = {{{FLOAT32, x.shape}, x.strides}, {{FLOAT32, weights.shape}, weights.strides}};
    const Operand operands[] = {{&floats[0]}, {&floats[1]}};
    static_cast<ConvProblem&>(p) = ConvProblem::from({op, args, operands});
    p.resultShape = op.infer({op, args, operands})[0].shape;
  } else {
    const MatmulProblem product = MatmulProblem::of(x, weights, MatmulArgs::from(args));
    if (weights.rank() != 2 || product.args.transposeX || product.args.transposeResult) {
      throw unsupported("a layer multiplies rows by one matrix, not {} by {} with these transposes", x, weights);
    }
    const int columnAxis = product.args.transposeY ? 0 : 1;
    p.window[2].input = p.window[2].output = elementCount(product.batch) * product.m;
    p.channelsLast = p.isMatmul = true;
    p.inChannels = product.k;
    p.outChannels = product.n;
    p.weights = {{FLOAT32, {1, product.n, product.k, 1, 1, 1}},
                 {0, weights.strides[columnAxis], weights.strides[1 - columnAxis], 0, 0, 0}};
    p.activation = product.args.activation;
    p.alpha = static_cast<float>(product.args.alpha);
    p.beta = static_cast<float>(product.args.beta);
    p.resultShape = product.resultShape;
  }
  p.weights.dtype = weights.dtype;
  return p;
}

LayerProblem LayerProblem::from(const OpCall& call) {
  const LayerArgs layer = LayerArgs::from(call.args);
  LayerProblem p = of(*layer.op, layer.args, call.input(kX), call.input(kWeights));
  checkFactors(call, p);
  checkEpilogue(call, p, resultType(call));
  return p;
}

const OpDef quantized_layer::kDef{
    .name = "quantized_layer",
    .summary = "x, w, bias?, addend?, scales and zero points: a convolution or matmul of 8-bit or bf16 factors",
    .minInputs = 2,
    .maxInputs = kInputCount,
    .infer = [](const OpCall& call) { return TensorTypes{{resultType(call), LayerProblem::from(call).resultShape}}; },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          if (!arrays.outputs[0].isEmpty()) Reference(call, arrays).run();
        },
    .outputOrder =
        [](const OpCall& call, const TensorType& output) {
          const LayerArgs layer = LayerArgs::from(call.args);
          return layer.isMatmul() ? axisOrder(output.rank())
                                  : layer.op->outputOrder({*layer.op, layer.args, call.inputs}, output);
        },
};

}  // namespace sd::ops
