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

Binding bindLayerNorm(BindContext& context) {
  using ops::LayerNormArgs;
  const ops::OpCall& call = context.call();
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  const LayerNormArgs args = LayerNormArgs::from(call.args);
  const uint32_t mask = args.axisMask(context.input(0).rank());
  const AxisSplit split = requireOrder(context, orderWithInnermost(context.input(0), mask), mask);
  Strides alongRow = context.input(0).strides;
  for (size_t axis = 0; axis < alongRow.size(); ++axis) alongRow[axis] *= (mask >> axis) & 1;
  for (const size_t i : {LayerNormArgs::kGain, LayerNormArgs::kBias}) {
    if (!call.has(i)) continue;
    context.requireInput(i, denseStrides(call.input(i).shape));
    if (call.input(i).dtype != DataType::FLOAT32 ||
        !args.spread(context.input(i), context.output().shape).hasStrides(alongRow)) {
      return Declined{"the gain or the bias is not one row of f32"};
    }
  }
  const auto run = [rows = split.outer, length = split.length, epsilon = static_cast<float>(args.epsilon),
                    routine = normalizationRoutines(context.isa()).layerNormRows, threads = context.threads(),
                    hasGain = call.has(LayerNormArgs::kGain),
                    hasBias = call.has(LayerNormArgs::kBias)](const RunContext& arrays) {
    parallelRanges(rows, ceilDiv(kCostlyGrain, length), threads, [&](int64_t begin, int64_t end, int /*slot*/) {
      routine(arrays.input<float>(0) + begin * length, arrays.output<float>() + begin * length, end - begin, length,
              hasGain ? arrays.input<float>(LayerNormArgs::kGain) : nullptr,
              hasBias ? arrays.input<float>(LayerNormArgs::kBias) : nullptr, epsilon);
    });
  };
  return Kernel{.name = "cpu/layer_norm", .run = run, .inPlaceInputs = 1};
}

}  // namespace

void addNormalizationKernels(KernelTable& table) {
  table.insert({{&ops::softmax::kDef, withHalves<bindSoftmax>},
                {&ops::log_softmax::kDef, withHalves<bindSoftmax>},
                {&ops::layer_norm::kDef, withHalves<bindLayerNorm>}});
}

}  // namespace sd::cpu
