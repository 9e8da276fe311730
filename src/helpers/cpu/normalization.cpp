#include "ops/declarable/normalization.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/reduction_routines.h"
#include "helpers/cpu/simd/wide_normalization_routines.h"
#include "helpers/cpu/widened.h"

namespace sd::cpu {
namespace {

AxisSplit requireOrder(BindContext& context, const AxisOrder& order, uint32_t mask) {
  const Strides strides = denseStrides(context.output().shape, order);
  context.requireInput(0, strides);
  context.requireOutput(0, strides);
  return AxisSplit::of(context.output().shape, order, mask);
}

// Calls row(arrays, from, to) for each row of f64.
template <typename Row>
Kernel onWideRows(std::string_view name, const BindContext& context, const AxisSplit& split, const Row& row) {
  const auto run = [split, row, threads = context.threads()](const RunContext& arrays) {
    parallelRanges(split.outer, ceilDiv(kCostlyGrain, split.length), threads, [&](int64_t i, int64_t end, int) {
      for (; i < end; ++i)
        row(arrays, arrays.input<double>(0) + i * split.length, arrays.output<double>() + i * split.length);
    });
  };
  return {.name = name, .run = run, .inPlaceInputs = 1};
}

Binding bindSoftmax(BindContext& context) {
  const uint32_t mask = ops::SoftmaxArgs::from(context.call().args).axisMask(context.input(0).rank());
  const bool logarithm = &context.call().def == &ops::log_softmax::kDef;
  if (context.input(0).dtype == DataType::DOUBLE) {
    const AxisSplit split = requireOrder(context, orderWithInnermost(context.input(0), mask), mask);
    return onWideRows(
        "cpu/softmax", context, split,
        [=, routines = wideNormalizationRoutines(context.isa())](const RunContext&, const double* from, double* to) {
          routines.softmax(from, to, split.length, logarithm);
        });
  }
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32 or f64"};
  const auto run = [split = requireOrder(context, orderWithAdjacent(context.input(0), mask), mask),
                    routines = normalizationRoutines(context.isa()), threads = context.threads(),
                    logarithm](const RunContext& arrays) {
    const auto [outer, length, inner] = split;
    const auto* from = arrays.input<float>(0);
    auto* to = arrays.output<float>();
    if (inner == 1) {
      return parallelRanges(outer, ceilDiv(kCostlyGrain, length), threads, [&](int64_t begin, int64_t end, int) {
        routines.softmaxRows(from + begin * length, to + begin * length, end - begin, length, logarithm);
      });
    }
    forColumnRanges(outer, length, inner, kCostlyGrain, threads, [&](int64_t matrix, int64_t column, int64_t columns) {
      const int64_t first = matrix * length * inner + column;
      routines.softmaxColumns(from + first, to + first, columns, length, inner, logarithm);
    });
  };
  return Kernel{.name = "cpu/softmax", .run = run, .inPlaceInputs = 1};
}

// What a norm's kernel keeps of its call.
struct Norm {
  NormParameters fixed;
  bool hasGain;
  bool hasBias;
  NormalizationRoutines routines;
  int threads;

  NormParameters parameters(const RunContext& run, int64_t first = 0) const {
    NormParameters result = fixed;
    if (hasGain) result.gain = run.input<float>(ops::LayerNormArgs::kGain) + first;
    if (hasBias) result.bias = run.input<float>(ops::LayerNormArgs::kBias) + first;
    return result;
  }
};

// Each channel of each image has its own statistics, gain and bias. The channels may lie first or last.
Kernel bindInstanceNorm(BindContext& context, Norm norm, uint32_t mask) {
  const TensorDesc& x = context.input(0);
  const int64_t channels = x.shape[1];
  const AxisSplit split =
      requireOrder(context, x.strides[1] == 1 ? channelsLastOrder(x.rank()) : axisOrder(x.rank()), mask);
  norm.fixed.uniform = true;
  const auto run = [norm, split, channels](const RunContext& arrays) {
    const auto [outer, length, inner] = split;
    constexpr int64_t kCacheLine = 16;
    const int64_t width = std::min(inner, kCacheLine);
    const int64_t pieces = ceilDiv(inner, width);
    parallelRanges(
        outer * pieces, ceilDiv(kCostlyGrain, length * width), norm.threads, [&](int64_t task, int64_t end, int) {
          for (; task < end; ++task) {
            const int64_t column = task % pieces * width;
            const float* from = arrays.input<float>(0) + task / pieces * length * inner + column;
            float* to = arrays.output<float>() + task / pieces * length * inner + column;
            inner == 1 ? norm.routines.layerNormRows(from, to, 1, length, norm.parameters(arrays, task % channels))
                       : norm.routines.layerNormColumns(from, to, std::min(width, inner - column), length, inner,
                                                        norm.parameters(arrays, column));
          }
        });
  };
  return {.name = "cpu/layer_norm", .run = run, .inPlaceInputs = 1};
}

Binding bindLayerNorm(BindContext& context) {
  using ops::LayerNormArgs;
  const ops::OpCall& call = context.call();
  const DataType type = call.input(0).dtype == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT32;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    if (call.input(i).dtype != type) return Declined{"the types are not all f32 or all f64"};
    if (i > 0) context.requireInput(i, denseStrides(call.input(i).shape));
  }
  const LayerNormArgs args = LayerNormArgs::from(call.args);
  const Shape& shape = call.input(0).shape;
  const uint32_t mask = args.axisMask(call.input(0).rank());
  const Norm norm{{.centres = &call.def == &ops::layer_norm::kDef, .epsilon = static_cast<float>(args.epsilon)},
                  call.has(LayerNormArgs::kGain),
                  call.has(LayerNormArgs::kBias),
                  normalizationRoutines(context.isa()),
                  context.threads()};
  const bool coversImage = shape.size() > 2 && mask == (uint64_t{1} << shape.size()) - 4;
  if (type == DataType::FLOAT32 && args.channelsFirst && coversImage && norm.fixed.centres &&
      call.input(0).length() > shape[0] * shape[1]) {
    return bindInstanceNorm(context, norm, mask);
  }
  const AxisSplit split = requireOrder(context, orderWithInnermost(context.input(0), mask), mask);
  Strides alongRow = context.input(0).strides;
  for (size_t axis = 0; axis < alongRow.size(); ++axis) alongRow[axis] *= (mask >> axis) & 1;
  for (const size_t i : {LayerNormArgs::kGain, LayerNormArgs::kBias}) {
    if (call.has(i) && !args.spread(context.input(i), shape).hasStrides(alongRow))
      return Declined{"the gain or the bias is not one row"};
  }
  if (type == DataType::DOUBLE) {
    return onWideRows("cpu/layer_norm", context, split,
                      [=, epsilon = args.epsilon, routines = wideNormalizationRoutines(context.isa())](
                          const RunContext& arrays, const double* from, double* to) {
                        routines.layerNorm(from, to, split.length,
                                           norm.hasGain ? arrays.input<double>(LayerNormArgs::kGain) : nullptr,
                                           norm.hasBias ? arrays.input<double>(LayerNormArgs::kBias) : nullptr,
                                           norm.fixed.centres, epsilon);
                      });
  }
  const auto run = [norm, rows = split.outer, length = split.length](const RunContext& arrays) {
    parallelRanges(rows, ceilDiv(kCostlyGrain, length), norm.threads, [&](int64_t begin, int64_t end, int /*slot*/) {
      norm.routines.layerNormRows(arrays.input<float>(0) + begin * length, arrays.output<float>() + begin * length,
                                  end - begin, length, norm.parameters(arrays));
    });
  };
  return Kernel{.name = "cpu/layer_norm", .run = run, .inPlaceInputs = 1};
}

}  // namespace

void addNormalizationKernels(KernelTable& table) {
  table.insert({{&ops::softmax::kDef, withNarrowTypes<bindSoftmax>},
                {&ops::log_softmax::kDef, withNarrowTypes<bindSoftmax>},
                {&ops::layer_norm::kDef, withNarrowTypes<bindLayerNorm>},
                {&ops::rms_norm::kDef, withNarrowTypes<bindLayerNorm>}});
}

}  // namespace sd::cpu
