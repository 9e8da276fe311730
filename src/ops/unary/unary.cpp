#include "ops/declarable/unary.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/quantization/narrow.h"

namespace sd::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TensorTypes inferFloats(const OpCall& call) { return {floatInput(call, 0)}; }
TensorTypes inferNumbers(const OpCall& call) { return {numberInput(call, 0)}; }

template <typename T>
void mapValues(const ReferenceArrays& arrays, FunctionRef<T(T)> function) {
  std::vector<T> values = valuesOf<T>(arrays.inputs[0]);
  for (T& value : values) value = function(value);
  storeValues(values, arrays.outputs[0]);
}

constexpr OpDef define(std::string_view name, std::string_view summary, TensorTypes (*infer)(const OpCall&),
                       void (*reference)(const OpCall&, const ReferenceArrays&), int maxInputs = 1) {
  return {.name = name,
          .summary = summary,
          .maxInputs = maxInputs,
          .infer = infer,
          .reference = reference,
          .outputOrder = orderOfFirstInput};
}

template <typename Function>
constexpr OpDef onFloats(std::string_view name, std::string_view summary, Function /*function*/,
                         TensorTypes (*infer)(const OpCall&) = inferFloats) {
  return define(name, summary, infer,
                [](const OpCall&, const ReferenceArrays& arrays) { mapValues<double>(arrays, Function()); });
}

template <typename Function>
constexpr OpDef onNumbers(std::string_view name, std::string_view summary, Function /*function*/) {
  return define(name, summary, inferNumbers, [](const OpCall& call, const ReferenceArrays& arrays) {
    visitWideType(call.input(0).dtype, [&]<typename T>(T) { mapValues<T>(arrays, Function()); });
  });
}

// Integers are whole already, and a double cannot hold them all.
template <typename Function>
constexpr OpDef rounding(std::string_view name, std::string_view summary, Function /*function*/) {
  return onNumbers(name, summary, []<typename T>(T x) { return std::is_integral_v<T> ? x : T(Function()(x)); });
}

constexpr OpDef activation(std::string_view name, std::string_view summary) {
  return define(name, summary, inferFloats, [](const OpCall& call, const ReferenceArrays& arrays) {
    const Activation function = asActivation(call.def, call.args).value_or(Activation());
    mapValues<double>(arrays, [&](double x) { return activate(function, x); });
  });
}

TensorTypes inferClip(const OpCall& call) {
  for (const size_t i : {1, 2}) {
    if (call.has(i)) checkOneElement(call, i);
  }
  return inferNumbers(call);
}

void referenceClip(const OpCall& call, const ReferenceArrays& arrays) {
  visitWideType(call.input(0).dtype, [&]<typename T>(T) {
    const auto limit = [&](size_t i) {
      return call.has(i + 1) ? arrays.inputs[i + 1].e<T>(0) : convertElement<T>(limitArguments(call.def, call.args)[i]);
    };
    mapValues<T>(arrays, [low = limit(0), high = limit(1)](T x) { return std::min(std::max(x, low), high); });
  });
}

TensorTypes inferTest(const OpCall& call) { return {{DataType::BOOL, call.input(0).shape}}; }

void referenceCast(const OpCall& call, const ReferenceArrays& arrays) {
  NDArray& result = arrays.outputs[0];
  if (isNarrow(result.dataType()) && result.dataType() != call.input(0).dtype) {
    return storeNarrow(valuesOf<double>(arrays.inputs[0]), CastArgs::from(call.args), result);
  }
  result.assign(arrays.inputs[0]);
}

constexpr auto kNegate = []<typename T>(T x) { return static_cast<T>(-Wrapping<T>(x)); };

}  // namespace

CastArgs CastArgs::from(const OpArgs& args) {
  return {args.b(0, true), enumArgument(args, 1, Rounding::Nearest, "the rounding")};
}

OpArgs CastArgs::encode(DataType type) const {
  OpArgs args{.iArgs = {static_cast<int64_t>(type)}};
  if (rounding != Rounding::Up) args.iArgs.push_back(static_cast<int64_t>(rounding));
  if (!saturate) args.bArgs = {false};
  return args;
}

std::array<double, 2> limitArguments(const OpDef& op, const OpArgs& args) {
  if (&op == &clipbyvalue::kDef) return {args.t(0, -kInfinity), args.t(1, kInfinity)};
  return {args.t(0, 0), &op == &relu6::kDef ? 6 : kInfinity};
}

std::optional<Activation> asActivation(const OpDef& op, const OpArgs& args) {
  using enum Activation::Kind;
  const auto argument = [&](size_t i, double fallback) { return static_cast<float>(args.t(i, fallback)); };
  if (&op == &relu::kDef || &op == &relu6::kDef || &op == &clipbyvalue::kDef) {
    const auto [low, high] = limitArguments(op, args);
    return Activation::clamp(static_cast<float>(low), static_cast<float>(high));
  }
  if (&op == &lrelu::kDef) return Activation{LeakyRelu, argument(0, 0.01)};
  if (&op == &sigmoid::kDef) return Activation{Sigmoid};
  if (&op == &tanh::kDef) return Activation{Tanh};
  if (&op == &swish::kDef) return Activation{Swish};
  if (&op == &hard_sigmoid::kDef) return Activation{HardSigmoid, argument(0, 0.2), argument(1, 0.5)};
  if (&op == &hard_swish::kDef) return Activation{HardSwish, argument(0, 1.0 / 6), argument(1, 0.5)};
  if (&op == &gelu_erf::kDef) return Activation{Gelu};
  if (&op == &gelu_tanh::kDef) return Activation{GeluTanh};
  return std::nullopt;
}

const OpDef neg::kDef = onNumbers("neg", "x: -x", kNegate);
const OpDef abs::kDef = onNumbers("abs", "x: |x|", [](auto x) { return std::signbit(x) ? kNegate(x) : x; });
const OpDef sign::kDef =
    onNumbers("sign", "x: -1, 0 or 1", []<typename T>(T x) { return x == 0 || std::isnan(x) ? x : T(x > 0 ? 1 : -1); });
const OpDef square::kDef =
    onNumbers("square", "x: x x", []<typename T>(T x) { return static_cast<T>(Wrapping<T>(x) * Wrapping<T>(x)); });
const OpDef floor::kDef = rounding("floor", "x: rounded down", [](double x) { return std::floor(x); });
const OpDef ceil::kDef = rounding("ceil", "x: rounded up", [](double x) { return std::ceil(x); });
const OpDef round::kDef = rounding("round", "x: rounded, ties to even", [](double x) { return std::nearbyint(x); });

const OpDef relu::kDef = define("relu", "x: max(x, cutoff). T: cutoff = 0", inferClip, referenceClip);
const OpDef relu6::kDef = define("relu6", "x: clamped to [cutoff, 6]. T: cutoff = 0", inferClip, referenceClip);
const OpDef clipbyvalue::kDef =
    define("clipbyvalue", "x, low?, high?: clamped to [low, high]. T: low, high", inferClip, referenceClip, 3);

const OpDef sqrt::kDef = onFloats("sqrt", "x: the square root", [](double x) { return std::sqrt(x); });
const OpDef rsqrt::kDef = onFloats("rsqrt", "x: 1 / sqrt(x)", [](double x) { return 1 / std::sqrt(x); });
const OpDef Reciprocal::kDef = onFloats("Reciprocal", "x: 1 / x", [](double x) { return 1 / x; });
const OpDef exp::kDef = onFloats("exp", "x: e to the power x", [](double x) { return std::exp(x); });
const OpDef log::kDef = onFloats("log", "x: the natural logarithm", [](double x) { return std::log(x); });
const OpDef erf::kDef = onFloats("erf", "x: the error function", [](double x) { return std::erf(x); });
const OpDef sin::kDef = onFloats("sin", "x: the sine", [](double x) { return std::sin(x); });
const OpDef cos::kDef = onFloats("cos", "x: the cosine", [](double x) { return std::cos(x); });
const OpDef tan::kDef = onFloats("tan", "x: the tangent", [](double x) { return std::tan(x); });
const OpDef asin::kDef = onFloats("asin", "x: the arc sine", [](double x) { return std::asin(x); });
const OpDef acos::kDef = onFloats("acos", "x: the arc cosine", [](double x) { return std::acos(x); });
const OpDef atan::kDef = onFloats("atan", "x: the arc tangent", [](double x) { return std::atan(x); });
const OpDef sinh::kDef = onFloats("sinh", "x: the hyperbolic sine", [](double x) { return std::sinh(x); });
const OpDef cosh::kDef = onFloats("cosh", "x: the hyperbolic cosine", [](double x) { return std::cosh(x); });
const OpDef asinh::kDef = onFloats("asinh", "x: the inverse of sinh", [](double x) { return std::asinh(x); });
const OpDef acosh::kDef = onFloats("acosh", "x: the inverse of cosh", [](double x) { return std::acosh(x); });
const OpDef atanh::kDef = onFloats("atanh", "x: the inverse of tanh", [](double x) { return std::atanh(x); });
const OpDef log1p::kDef = onFloats("log1p", "x: log(1 + x)", [](double x) { return std::log1p(x); });
const OpDef expm1::kDef = onFloats("expm1", "x: exp(x) - 1", [](double x) { return std::expm1(x); });
const OpDef softplus::kDef = onFloats("softplus", "x: log(1 + exp(x))",
                                      [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); });
const OpDef elu::kDef = define("elu", "x: alpha (exp(x) - 1) below zero. T: alpha = 1", inferFloats,
                               [](const OpCall& call, const ReferenceArrays& arrays) {
                                 const double alpha = call.args.t(0, 1);
                                 mapValues<double>(arrays, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
                               });

const OpDef lrelu::kDef = activation("lrelu", "x: alpha x below zero. T: alpha = 0.01");
const OpDef sigmoid::kDef = activation("sigmoid", "x: 1 / (1 + exp(-x))");
const OpDef tanh::kDef = activation("tanh", "x: the hyperbolic tangent");
const OpDef swish::kDef = activation("swish", "x: x sigmoid(x)");
const OpDef hard_sigmoid::kDef = activation("hard_sigmoid", "x: alpha x + beta in [0, 1]. T: alpha = 0.2, beta = 0.5");
const OpDef hard_swish::kDef = activation("hard_swish", "x: x hard_sigmoid(x). T: alpha = 1/6, beta = 0.5");
const OpDef gelu_erf::kDef = activation("gelu_erf", "x: x (1 + erf(x / sqrt 2)) / 2");
const OpDef gelu_tanh::kDef = activation("gelu_tanh", "x: the tanh approximation of gelu_erf");

const OpDef bool_not::kDef = onFloats(
    "bool_not", "x: not x", [](double x) { return x == 0; },
    [](const OpCall& call) { return TensorTypes{inputOfType(call, 0, DataType::BOOL)}; });
const OpDef toggle_bits::kDef = define(
    "toggle_bits", "x: its bits inverted", [](const OpCall& call) { return TensorTypes{integerInput(call, 0)}; },
    [](const OpCall&, const ReferenceArrays& arrays) { mapValues<uint64_t>(arrays, [](uint64_t x) { return ~x; }); });
const OpDef isnan::kDef = withElementUse(
    ElementUse::Narrow, onFloats("isnan", "x: whether x is NaN", [](double x) { return std::isnan(x); }, inferTest));
const OpDef isinf::kDef =
    withElementUse(ElementUse::Narrow,
                   onFloats("isinf", "x: whether x is infinite", [](double x) { return std::isinf(x); }, inferTest));
const OpDef isfinite::kDef = onFloats(
    "isfinite", "x: whether it is neither infinite nor NaN", [](double x) { return std::isfinite(x); }, inferTest);
const OpDef cast::kDef = withElementUse(
    ElementUse::Any,
    define(
        "cast", "x: converted to another type. I: the type's number",
        [](const OpCall& call) { return TensorTypes{{dataTypeFromNumber(call.args.i(0)), call.input(0).shape}}; },
        referenceCast));

}  // namespace sd::ops
