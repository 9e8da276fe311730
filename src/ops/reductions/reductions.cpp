#include "ops/declarable/reductions.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/reductions/reduced_shape.h"

namespace sd::ops {
namespace {

// libnd4j's way to say "all axes".
constexpr int64_t kAllAxes = std::numeric_limits<int32_t>::max();

bool isGlobalPool(const OpDef& op) { return &op == &global_avgpool::kDef || &op == &global_maxpool::kDef; }

Shape resultShape(const OpCall& call) { return reducedShape(call.input(0).shape, ReduceProblem::from(call)); }

TensorTypes inferNumbers(const OpCall& call) { return {{numberInput(call, 0).dtype, resultShape(call)}}; }
TensorTypes inferExtreme(const OpCall& call) { return {{call.input(0).dtype, resultShape(call)}}; }

TensorTypes inferIndex(const OpCall& call) {
  const DataType type = call.args.d(0, DataType::INT64);
  if (type != DataType::INT64 && type != DataType::INT32) throw badType("an index is i64 or i32, not {}", type);
  if (lengthAlong(call.input(0).shape, ReduceProblem::from(call).axes) == 0) {
    throw badShape("there is no element to choose in {}", call.input(0));
  }
  return {{type, resultShape(call)}};
}

// Stores reduce(row) for each row of elements that share a result.
template <typename T, typename Result>
void reduceRows(const OpCall& call, const ReferenceArrays& arrays,
                Result (*reduce)(std::span<const T>, const OpCall&)) {
  const uint32_t axes = ReduceProblem::from(call).axes;
  const std::vector<T> x = valuesOf<T>(withAxesLast(arrays.inputs[0], axes));
  const int64_t length = lengthAlong(call.input(0).shape, axes);
  std::vector<Result> results(arrays.outputs[0].lengthOf());
  for (size_t i = 0; i < results.size(); ++i) results[i] = reduce(std::span(x).subspan(i * length, length), call);
  storeValues(results, arrays.outputs[0]);
}

template <typename Reduce>
constexpr OpDef define(std::string_view name, std::string_view summary, Reduce /*reduce*/,
                       TensorTypes (*infer)(const OpCall&) = inferNumbers, int maxInputs = 2) {
  const auto reference = [](const OpCall& call, const ReferenceArrays& arrays) {
    visitWideType(call.input(0).dtype, [&]<typename T>(T) {
      reduceRows<T, std::invoke_result_t<Reduce, std::span<const T>, const OpCall&>>(call, arrays, Reduce());
    });
  };
  return {.name = name,
          .summary = summary,
          .maxInputs = maxInputs,
          .shapeInputs = 0b10,
          .infer = infer,
          .reference = reference,
          .outputOrder = orderOfFirstInput};
}

constexpr auto kSum = []<typename T>(std::span<const T> row, const OpCall&) {
  Wrapping<T> sum = 0;
  for (const T x : row) sum += x;
  return static_cast<T>(sum);
};

constexpr auto kMean = []<typename T>(std::span<const T> row, const OpCall& call) {
  return std::is_integral_v<T> && row.empty() ? T{0} : kSum(row, call) / static_cast<T>(row.size());
};

constexpr auto kProduct = []<typename T>(std::span<const T> row, const OpCall&) {
  Wrapping<T> product = 1;
  for (const T x : row) product *= x;
  return static_cast<T>(product);
};

constexpr auto kAbsoluteSum = []<typename T>(std::span<const T> row, const OpCall&) {
  Wrapping<T> sum = 0;
  for (const T x : row) sum += x > 0 ? Wrapping<T>(x) : -Wrapping<T>(x);
  return static_cast<T>(sum);
};

constexpr auto kSquareSum = []<typename T>(std::span<const T> row, const OpCall&) {
  Wrapping<T> sum = 0;
  for (const T x : row) sum += Wrapping<T>(x) * Wrapping<T>(x);
  return static_cast<T>(sum);
};

constexpr auto kLength = []<typename T>(std::span<const T> row, const OpCall&) {
  double sum = 0;
  for (const T x : row) sum += static_cast<double>(x) * static_cast<double>(x);
  return std::sqrt(sum);
};

template <bool kLargest>
constexpr auto kIndex = []<typename T>(std::span<const T> row, const OpCall& call) {
  const auto beats = [](T x, T y) { return (kLargest ? x > y : x < y) || (std::isnan(x) && !std::isnan(y)); };
  const bool lastIndex = ReduceArgs::from(call.args).lastIndex;
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(row); ++i) {
    if (lastIndex ? !beats(row[best], row[i]) : beats(row[i], row[best])) best = i;
  }
  return best;
};

template <bool kLargest>
constexpr auto kExtreme = []<typename T>(std::span<const T> row, const OpCall& call) {
  if (!row.empty()) return row[kIndex<kLargest>(row, call)];
  if (call.input(0).dtype == DataType::BOOL) return static_cast<T>(!kLargest);
  // Infinity saturates into an integer type's lowest or highest value.
  constexpr double kNeutral = (kLargest ? -1 : 1) * std::numeric_limits<double>::infinity();
  return NDArray::allocate({call.input(0).dtype, {}}).assign(kNeutral).template e<T>(0);
};

}  // namespace

ReduceProblem ReduceProblem::from(const OpCall& call) {
  const int rank = call.input(0).rank();
  if (isGlobalPool(call.def)) {
    if (rank < 2) throw badShape("the input needs a batch axis and a channel axis, but is {}", call.input(0));
    return {axesFrom(2, rank), true};
  }
  ReduceArgs args = ReduceArgs::from(call.args);
  if (call.has(1)) args.axes = call.integers(1);
  const bool all = args.axes.empty() ? !args.noopWithEmptyAxes : args.axes == Shape{kAllAxes};
  return {all ? axesFrom(0, rank) : axisMaskOf(args.axes, rank), args.keepDims};
}

const OpDef reduce_sum::kDef = define("reduce_sum", "x, axes?: the sum. I: axes. B: keepDims", kSum);
const OpDef reduce_mean::kDef = define("reduce_mean", "x, axes?: the mean. I: axes. B: keepDims", kMean);
const OpDef reduce_prod::kDef = define("reduce_prod", "x, axes?: the product. I: axes. B: keepDims", kProduct);
const OpDef reduce_norm1::kDef = define("reduce_norm1", "x, axes?: the sum of |x|. I: axes. B: keepDims", kAbsoluteSum);
const OpDef reduce_norm2::kDef = define("reduce_norm2", "x, axes?: the Euclidean norm. I: axes. B: keepDims", kLength);
const OpDef reduce_sqnorm::kDef =
    define("reduce_sqnorm", "x, axes?: the sum of squares. I: axes. B: keepDims", kSquareSum);
const OpDef reduce_max::kDef =
    define("reduce_max", "x, axes?: the largest. I: axes. B: keepDims", kExtreme<true>, inferExtreme);
const OpDef reduce_min::kDef =
    define("reduce_min", "x, axes?: the smallest. I: axes. B: keepDims", kExtreme<false>, inferExtreme);
const OpDef argmax::kDef =
    define("argmax", "x, axes?: the index of the largest. I: axes. B: keepDims", kIndex<true>, inferIndex);
const OpDef argmin::kDef =
    define("argmin", "x, axes?: the index of the smallest. I: axes. B: keepDims", kIndex<false>, inferIndex);
const OpDef global_avgpool::kDef = define("global_avgpool", "x: the mean of each channel", kMean, inferNumbers, 1);
const OpDef global_maxpool::kDef =
    define("global_maxpool", "x: the largest of each channel", kExtreme<true>, inferExtreme, 1);

}  // namespace sd::ops
