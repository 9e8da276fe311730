#include "ops/declarable/pooling.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"

namespace sd::ops {
namespace {

struct Variant {
  PoolKind kind;
  int rank;
};

Variant variantOf(const OpDef& op) {
  static constexpr const OpDef* kOps[] = {&maxpool1d::kDef,   &maxpool2d::kDef,   &maxpool3dnew::kDef,
                                          &avgpool1d::kDef,   &avgpool2d::kDef,   &avgpool3dnew::kDef,
                                          &pnormpool1d::kDef, &pnormpool2d::kDef, &pnormpool3d::kDef};
  const auto index = static_cast<int>(std::ranges::find(kOps, &op) - kOps);
  if (index == std::ssize(kOps)) throw badArgument("{} is not a pooling op", op.name);
  return {static_cast<PoolKind>(index / 3), index % 3 + 1};
}

TensorTypes infer(const OpCall& call) {
  const PoolProblem p = PoolProblem::from(call);
  const TensorDesc& x = call.input(0);
  return {{x.dtype, outputImageShape(p.batch, p.channels, p.window, x.rank() - 2, p.channelsLast)}};
}

// Folds each window's cells into `start`. The result is [batch, positions, channels].
template <typename T>
std::vector<T> foldWindows(const PoolProblem& p, const ReferenceArrays& arrays, T start, FunctionRef<T(T, T)> fold) {
  const std::vector<T> x = valuesOf<T>(channelsLastView(arrays.inputs[0], p.channelsLast));
  std::vector<T> y(arrays.outputs[0].lengthOf(), start);
  for (int64_t b = 0; b < p.batch; ++b) {
    forEachTap(p.window, false, [&](int64_t position, int64_t /*tap*/, int64_t source) {
      const T* from = &x[x.size() / p.batch * b + source * p.channels];
      T* to = &y[y.size() / p.batch * b + position * p.channels];
      for (int64_t c = 0; c < p.channels; ++c) to[c] = fold(to[c], from[c]);
    });
  }
  return y;
}

std::vector<double> averages(const PoolProblem& p, const ReferenceArrays& arrays) {
  std::vector<double> y = foldWindows<double>(p, arrays, 0, [](double sum, double x) { return sum + x; });
  for (size_t i = 0; i < y.size(); ++i) {
    int64_t rest = static_cast<int64_t>(i) / p.channels;
    for (int axis = 2; axis >= 0; rest /= p.window[axis--].output) {
      y[i] /= static_cast<double>(p.divisorAlong(p.window[axis], rest % p.window[axis].output));
    }
  }
  return y;
}

std::vector<double> norms(const PoolProblem& p, const ReferenceArrays& arrays) {
  const auto exponent = static_cast<double>(p.exponent);
  std::vector<double> y =
      foldWindows<double>(p, arrays, 0, [&](double sum, double x) { return sum + std::pow(std::abs(x), exponent); });
  for (double& sum : y) sum = std::pow(sum, 1 / exponent);
  return y;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const PoolProblem p = PoolProblem::from(call);
  NDArray result = channelsLastView(arrays.outputs[0], p.channelsLast);
  if (p.kind != PoolKind::Max) return storeValues((p.kind == PoolKind::Average ? averages : norms)(p, arrays), result);
  visitWideType(result.dataType(), [&]<typename T>(T) {
    // Infinity saturates into an integer type's lowest value.
    const T lowest = result.assign(-std::numeric_limits<double>::infinity()).e<T>(0);
    const auto larger = [](T best, T x) { return x > best || std::isnan(x) ? x : best; };
    storeValues(foldWindows<T>(p, arrays, lowest, larger), result);
  });
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name, .summary = summary, .infer = infer, .reference = reference, .outputOrder = orderOfFirstInput};
}

}  // namespace

PoolArgs PoolArgs::from(const OpDef& op, const OpArgs& args) {
  const auto [kind, rank] = variantOf(op);
  const size_t mode = 4 * rank;
  PoolArgs pool{readWindow(args, rank, mode + 3), readPaddingMode(args, rank), args.i(mode + 2, 0) != 0,
                args.i(mode + 3 + rank, 0) != 0};
  if (kind == PoolKind::Average) pool.divisor = PoolDivisor(inRange(args.i(mode + 1, 0), 0, 2, "the divisor's kind"));
  if (kind == PoolKind::Norm) pool.exponent = inRange(args.i(mode + 1), 1, kMaxWindowSize, "the exponent");
  return pool;
}

OpArgs PoolArgs::encode(const OpDef& op) const {
  const auto [kind, rank] = variantOf(op);
  OpArgs args = encodeWindow(window, rank, padding);
  args.iArgs.push_back(kind == PoolKind::Norm ? exponent : static_cast<int64_t>(divisor));
  args.iArgs.push_back(channelsLast);
  for (int i = 3 - rank; i < 3; ++i) args.iArgs.push_back(window[i].padAfter);
  args.iArgs.push_back(ceilMode);
  return args;
}

PoolProblem PoolProblem::from(const OpCall& call) {
  const auto [kind, rank] = variantOf(call.def);
  const TensorDesc& x = imageInput(call, rank);
  (kind == PoolKind::Max ? numberInput : floatInput)(call, 0);
  PoolProblem p{PoolArgs::from(call.def, call.args), kind, x.shape[0]};
  p.channels = p.channelsLast ? x.shape.back() : x.shape[1];
  for (int i = 0; i < rank; ++i) {
    resolveAxis(p.window[3 - rank + i], x.shape[i + (p.channelsLast ? 1 : 2)], p.padding, p.ceilMode);
  }
  return p;
}

int64_t PoolProblem::divisorAlong(const WindowAxis& axis, int64_t position) const {
  if (divisor == PoolDivisor::WholeKernel) return axis.kernel;
  const auto [first, end] = divisor == PoolDivisor::InputCells
                                ? axis.tapsWithin(position, 0, axis.input)
                                : axis.tapsWithin(position, -axis.padBefore, axis.input + axis.padAfter);
  // A window of nothing but padding averages to 0.
  return std::max<int64_t>(end - first, 1);
}

const OpDef maxpool1d::kDef = define("maxpool1d", "x: the largest of each window along one axis");
const OpDef maxpool2d::kDef = define("maxpool2d", "x: the largest of each window along two axes");
const OpDef maxpool3dnew::kDef = define("maxpool3dnew", "x: the largest of each window along three axes");
const OpDef avgpool1d::kDef = define("avgpool1d", "x: the mean of each window along one axis");
const OpDef avgpool2d::kDef = define("avgpool2d", "x: the mean of each window along two axes");
const OpDef avgpool3dnew::kDef = define("avgpool3dnew", "x: the mean of each window along three axes");
const OpDef pnormpool1d::kDef = define("pnormpool1d", "x: the p-norm of each window along one axis");
const OpDef pnormpool2d::kDef = define("pnormpool2d", "x: the p-norm of each window along two axes");
const OpDef pnormpool3d::kDef = define("pnormpool3d", "x: the p-norm of each window along three axes");

}  // namespace sd::ops
