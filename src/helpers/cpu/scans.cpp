#include <bit>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/reductions.h"

namespace sd::cpu {
namespace {

// Runs kColumns scans side by side, which the compiler vectorises. Totals are wide, so long sums of floats don't drift.
template <int kColumns, typename T, typename Combine>
void scanColumns(const T* from, T* to, int64_t length, int64_t step, bool exclusive) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Total totals[kColumns];
  std::fill_n(totals, kColumns, std::is_same_v<Combine, std::plus<>> ? 0 : 1);
  for (int64_t i = 0; i < length; ++i) {
    T terms[kColumns];
    std::copy_n(from + i * step, kColumns, terms);
    for (int c = 0; exclusive && c < kColumns; ++c) to[i * step + c] = static_cast<T>(totals[c]);
    for (int c = 0; c < kColumns; ++c) totals[c] = Combine()(totals[c], terms[c]);
    for (int c = 0; !exclusive && c < kColumns; ++c) to[i * step + c] = static_cast<T>(totals[c]);
  }
}

template <typename T, typename Combine>
Kernel scanKernel(const AxisSplit& split, const ops::CumulativeArgs& args, int threads) {
  const auto run = [=](const RunContext& arrays) {
    constexpr int kWide = 16;
    const auto scan = [&](int64_t matrix, int64_t column, int64_t columns) {
      const int64_t step = args.reverse ? -split.inner : split.inner;
      int64_t at = (matrix * split.length + (args.reverse ? split.length - 1 : 0)) * split.inner + column;
      while (columns > 0) {
        const int64_t count = columns >= kWide ? kWide : 1;
        (count == 1 ? scanColumns<1, T, Combine> : scanColumns<kWide, T, Combine>)(arrays.input<T>(0) + at,
                                                                                   arrays.output<T>() + at,
                                                                                   split.length, step, args.exclusive);
        at += count;
        columns -= count;
      }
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
    return (sums ? scanKernel<float, std::plus<>> : scanKernel<float, std::multiplies<>>)(split, args,
                                                                                          context.threads());
  }
  if (sums && x.dtype == DataType::INT64) return scanKernel<uint64_t, std::plus<>>(split, args, context.threads());
  if (sums && x.dtype == DataType::INT32) return scanKernel<uint32_t, std::plus<>>(split, args, context.threads());
  return Declined{"no code for this type"};
}

}  // namespace

void addScanKernels(KernelTable& table) {
  table.insert({{&ops::cumsum::kDef, withHalves<bindScan>}, {&ops::cumprod::kDef, withHalves<bindScan>}});
}

}  // namespace sd::cpu
