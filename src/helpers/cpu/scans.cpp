#include <bit>
#include <cstring>
#include <utility>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "helpers/cpu/simd/sequence_routines.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/reductions.h"

namespace sd::cpu {
namespace {

template <typename T, typename Combine>
void scanColumn(const T* from, T* to, int64_t length, int64_t step, bool exclusive) {
  // Wide, so that long sums of floats don't drift.
  std::conditional_t<std::is_floating_point_v<T>, double, T> total = std::is_same_v<Combine, std::plus<>> ? 0 : 1;
  for (int64_t i = 0; i < length; ++i) {
    const auto before = std::exchange(total, Combine()(total, from[i * step]));
    to[i * step] = static_cast<T>(exclusive ? before : total);
  }
}

template <typename T, typename Combine>
Kernel scanKernel(const AxisSplit& split, const ops::CumulativeArgs& args, const BindContext& context) {
  constexpr bool kMultiplies = std::is_same_v<Combine, std::multiplies<>>;
  BlockRoutine* combine =
      pairwiseRoutine(context.isa(), kMultiplies ? Pairwise::Multiply : Pairwise::Add, dataTypeOf<T>());
  const auto run = [=, routines = sequenceRoutines(context.isa()),
                    threads = context.threads()](const RunContext& arrays) {
    const auto scan = [&](int64_t matrix, int64_t column, int64_t columns) {
      const int64_t step = args.reverse ? -split.inner : split.inner;
      const int64_t first = (matrix * split.length + (args.reverse ? split.length - 1 : 0)) * split.inner + column;
      const T* from = arrays.input<T>(0) + first;
      T* to = arrays.output<T>() + first;
      if constexpr (std::is_same_v<T, float>) {
        if (columns > 1) return routines.accumulate(from, to, columns, split.length, step, args.exclusive, kMultiplies);
      } else if (columns > 1 && !args.exclusive) {
        // Each row is the one before it, combined with a row of the input.
        constexpr int64_t kBytes = sizeof(T);
        const BlockLayout layout{{step * kBytes, step * kBytes, step * kBytes}, {kBytes, kBytes, kBytes}};
        const auto bytes = [](const T* row) { return reinterpret_cast<std::byte*>(const_cast<T*>(row)); };
        std::memmove(to, from, columns * kBytes);
        if (split.length > 1)
          combine(layout, {bytes(to + step), bytes(to), bytes(from + step)}, split.length - 1, columns);
        return;
      }
      for (int64_t c = 0; c < columns; ++c)
        scanColumn<T, Combine>(from + c, to + c, split.length, step, args.exclusive);
    };
    forColumnRanges(split.outer, split.length, split.inner, kCostlyGrain, threads, scan);
  };
  return {.name = "cpu/scan", .run = run, .inPlaceInputs = 1};
}

Binding bindScan(BindContext& context) {
  const ops::CumulativeArgs args = ops::CumulativeArgs::from(context.call());
  if (std::popcount(args.axes) != 1) return Declined{"it does not run along one axis"};
  const TensorDesc& x = context.input(0);
  const AxisOrder order = x.memoryOrder();
  context.requireInput(0, denseStrides(x.shape, order));
  context.requireOutput(0, denseStrides(x.shape, order));
  const AxisSplit split = AxisSplit::of(x.shape, order, args.axes);
  const bool sums = &context.call().def == &ops::cumsum::kDef;
  if (x.dtype == DataType::FLOAT32) {
    return (sums ? scanKernel<float, std::plus<>> : scanKernel<float, std::multiplies<>>)(split, args, context);
  }
  if (x.dtype == DataType::DOUBLE) {
    return (sums ? scanKernel<double, std::plus<>> : scanKernel<double, std::multiplies<>>)(split, args, context);
  }
  if (sums && x.dtype == DataType::INT64) return scanKernel<uint64_t, std::plus<>>(split, args, context);
  if (sums && x.dtype == DataType::INT32) return scanKernel<uint32_t, std::plus<>>(split, args, context);
  return Declined{"no code for this type"};
}

}  // namespace

void addScanKernels(KernelTable& table) {
  table.insert({{&ops::cumsum::kDef, withNarrowTypes<bindScan>}, {&ops::cumprod::kDef, withNarrowTypes<bindScan>}});
}

}  // namespace sd::cpu
