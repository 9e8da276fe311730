#include "ops/declarable/pairwise.h"

#include <cmath>
#include <functional>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

Shape commonShape(const OpCall& call) { return broadcastShapes(call.input(0).shape, call.input(1).shape); }

TensorTypes inferArithmetic(const OpCall& call) {
  return {{inputOfType(call, 1, numberInput(call, 0).dtype).dtype, commonShape(call)}};
}

TensorTypes inferComparison(const OpCall& call) {
  inputOfType(call, 1, call.input(0).dtype);
  return {{DataType::BOOL, commonShape(call)}};
}

TensorTypes inferLogic(const OpCall& call) {
  inputOfType(call, 0, DataType::BOOL);
  return inferComparison(call);
}

template <typename X, typename Y>
void combine(const ReferenceArrays& arrays, X (*function)(X, Y)) {
  const Shape& shape = arrays.outputs[0].shape();
  std::vector<X> x = valuesOf<X>(arrays.inputs[0], shape);
  const std::vector<Y> y = valuesOf<Y>(arrays.inputs[1], shape);
  for (size_t i = 0; i < x.size(); ++i) x[i] = function(x[i], y[i]);
  storeValues(x, arrays.outputs[0]);
}

template <typename Function>
constexpr OpDef define(std::string_view name, std::string_view summary, Function /*function*/,
                       TensorTypes (*infer)(const OpCall&) = inferArithmetic) {
  const auto reference = [](const OpCall& call, const ReferenceArrays& arrays) {
    visitWideType(call.input(0).dtype, [&]<typename T>(T) {
      combine<T, T>(arrays, [](T x, T y) { return static_cast<T>(Function()(x, y)); });
    });
  };
  return {.name = name,
          .summary = summary,
          .minInputs = 2,
          .maxInputs = 2,
          .infer = infer,
          .reference = reference,
          .outputOrder = orderOfWidestInput};
}

TensorTypes inferBits(const OpCall& call) {
  integerInput(call, 0);
  return inferArithmetic(call);
}

template <typename Function>
constexpr OpDef onBits(std::string_view name, std::string_view summary, Function /*function*/) {
  return define(
      name, summary,
      []<typename T>(T x, T y) {
        if constexpr (std::is_integral_v<T>)
          return Function()(x, y);
        else
          return x;
      },
      inferBits);
}

template <typename Function>
constexpr auto kWrapping = []<typename T>(T x, T y) { return Function()(Wrapping<T>(x), Wrapping<T>(y)); };

// The processor traps on a divisor of 0, and on -1 under the lowest integer.
constexpr auto kQuotient = []<typename T>(T x, T y) -> T {
  if (std::is_integral_v<T> && y == 0) return 0;
  if (std::is_same_v<T, int64_t> && y == T(-1)) return -Wrapping<T>(x);
  return x / y;
};

constexpr auto kRemainder = []<typename T>(T x, T y) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return y == 0 || (std::is_signed_v<T> && y == T(-1)) ? 0 : x % y;
  }
};

constexpr auto kFlooredRemainder = []<typename T>(T x, T y) {
  const T rest = kRemainder(x, y);
  return rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
};

int64_t integerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<int64_t>(result);
}

void referenceSelect(const OpCall& call, const ReferenceArrays& arrays) {
  const Shape& shape = arrays.outputs[0].shape();
  const auto condition = valuesOf<uint8_t>(arrays.inputs[0], shape);
  visitWideType(call.input(1).dtype, [&]<typename T>(T) {
    std::vector<T> x = valuesOf<T>(arrays.inputs[1], shape);
    const std::vector<T> y = valuesOf<T>(arrays.inputs[2], shape);
    for (size_t i = 0; i < x.size(); ++i) x[i] = condition[i] != 0 ? x[i] : y[i];
    storeValues(x, arrays.outputs[0]);
  });
}

}  // namespace

const OpDef add::kDef = define("add", "x, y: x + y", kWrapping<std::plus<>>);
const OpDef subtract::kDef = define("subtract", "x, y: x - y", kWrapping<std::minus<>>);
const OpDef multiply::kDef = define("multiply", "x, y: x y", kWrapping<std::multiplies<>>);
const OpDef divide::kDef = define("divide", "x, y: x / y; integers truncate", kQuotient);
const OpDef floormod::kDef = define("floormod", "x, y: the remainder, with y's sign", kFlooredRemainder);
const OpDef fmod::kDef = define("fmod", "x, y: the remainder, with x's sign", kRemainder);
const OpDef tf_atan2::kDef = define(
    "tf_atan2", "x, y: the angle whose tangent is x / y", [](auto x, auto y) { return std::atan2(x, y); },
    [](const OpCall& call) {
      floatInput(call, 0);
      return inferArithmetic(call);
    });
const OpDef maximum::kDef =
    define("maximum", "x, y: the larger", [](auto x, auto y) { return x > y || std::isnan(x) ? x : y; });
const OpDef minimum::kDef =
    define("minimum", "x, y: the smaller", [](auto x, auto y) { return x < y || std::isnan(x) ? x : y; });
const OpDef prelu::kDef = define("prelu", "x, alpha: alpha x below zero, else x", []<typename T>(T x, T alpha) {
  return std::less()(x, T{0}) ? static_cast<T>(kWrapping<std::multiplies<>>(x, alpha)) : x;
});

const OpDef equals::kDef =
    withElementUse(ElementUse::Compares, define("equals", "x, y: x == y", std::equal_to(), inferComparison));
const OpDef not_equals::kDef =
    withElementUse(ElementUse::Compares, define("not_equals", "x, y: x != y", std::not_equal_to(), inferComparison));
const OpDef less::kDef = define("less", "x, y: x < y", std::less(), inferComparison);
const OpDef less_equal::kDef = define("less_equal", "x, y: x <= y", std::less_equal(), inferComparison);
const OpDef greater::kDef = define("greater", "x, y: x > y", std::greater(), inferComparison);
const OpDef greater_equal::kDef = define("greater_equal", "x, y: x >= y", std::greater_equal(), inferComparison);

const OpDef bitwise_and::kDef = onBits("bitwise_and", "x, y: the bits in both", std::bit_and());
const OpDef bitwise_or::kDef = onBits("bitwise_or", "x, y: the bits in either", std::bit_or());
const OpDef bitwise_xor::kDef = onBits("bitwise_xor", "x, y: the bits in just one", std::bit_xor());
const OpDef shift_bits::kDef =
    onBits("shift_bits", "x, y: x << y", [](uint64_t x, uint64_t y) { return y < 64 ? x << y : 0; });
const OpDef rshift_bits::kDef =
    onBits("rshift_bits", "x, y: x >> y", [](auto x, uint64_t y) { return y < 64 ? x >> y : x >> 63 >> 1; });

const OpDef boolean_and::kDef = define("boolean_and", "x, y: both are true", std::logical_and(), inferLogic);
const OpDef boolean_or::kDef = define("boolean_or", "x, y: either is true", std::logical_or(), inferLogic);
const OpDef boolean_xor::kDef = define("boolean_xor", "x, y: just one is true", std::not_equal_to(), inferLogic);

const OpDef Pow::kDef{
    .name = "Pow",
    .summary = "x, y: x to the power y, in x's type",
    .minInputs = 2,
    .maxInputs = 2,
    .infer =
        [](const OpCall& call) {
          numberInput(call, 1);
          return TensorTypes{{numberInput(call, 0).dtype, commonShape(call)}};
        },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          if (isInteger(call.input(0).dtype) && isInteger(call.input(1).dtype)) return combine(arrays, integerPower);
          combine<double, double>(arrays, [](double x, double y) { return std::pow(x, y); });
        },
    .outputOrder = orderOfWidestInput,
};

const OpDef select::kDef{
    .name = "select",
    .summary = "condition, x, y: x where the condition holds, else y",
    .minInputs = 3,
    .maxInputs = 3,
    .infer =
        [](const OpCall& call) {
          inputOfType(call, 0, DataType::BOOL);
          const TensorDesc& y = inputOfType(call, 2, call.input(1).dtype);
          return TensorTypes{{y.dtype, broadcastShapes(commonShape(call), y.shape)}};
        },
    .reference = referenceSelect,
    .outputOrder = orderOfWidestInput,
    .elements = ElementUse::Moves,
};

}  // namespace sd::ops
