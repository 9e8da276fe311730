#include "ops/declarable/normalization.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/reduction_routines.h"
#include "helpers/cpu/widened.h"

namespace sd::cpu {
namespace {

AxisSplit requireOrder(BindContext& context, const AxisOrder& order, uint32_t mask) {
  const Strides strides = denseStrides(context.output().shape, order);
  context.requireInput(0, strides);
  context.requireOutput(0, strides);
  return AxisSplit::of(context.output().shape, order, mask);
}

Binding bindSoftmax(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  const uint32_t mask = ops::SoftmaxArgs::from(context.call().args).axisMask(context.input(0).rank());
  const auto run = [split = requireOrder(context, orderWithAdjacent(context.input(0), mask), mask),
                    routines = normalizationRoutines(context.isa()), threads = context.threads(),
                    logarithm = &context.call().def == &ops::log_softmax::kDef](const RunContext& arrays) {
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
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    if (call.input(i).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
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
  if (args.channelsFirst && coversImage && norm.fixed.centres && call.input(0).length() > shape[0] * shape[1]) {
    return bindInstanceNorm(context, norm, mask);
  }
  const AxisSplit split = requireOrder(context, orderWithInnermost(context.input(0), mask), mask);
  Strides alongRow = context.input(0).strides;
  for (size_t axis = 0; axis < alongRow.size(); ++axis) alongRow[axis] *= (mask >> axis) & 1;
  for (const size_t i : {LayerNormArgs::kGain, LayerNormArgs::kBias}) {
    if (call.has(i) && !args.spread(context.input(i), shape).hasStrides(alongRow))
      return Declined{"the gain or the bias is not one row"};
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
  table.insert({{&ops::softmax::kDef, withHalves<bindSoftmax>},
                {&ops::log_softmax::kDef, withHalves<bindSoftmax>},
                {&ops::layer_norm::kDef, withHalves<bindLayerNorm>},
                {&ops::rms_norm::kDef, withHalves<bindLayerNorm>}});
}

}  // namespace sd::cpu
