#include "ops/declarable/reductions.h"

#include <bit>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/reduction_routines.h"
#include "helpers/cpu/simd/search_routines.h"
#include "helpers/cpu/widened.h"
#include "ops/reductions/reduced_shape.h"

namespace sd::cpu {
namespace {

constexpr Declined kNoRoutine{"no vector code for this type"};

// Long axes are reduced in parts, which keeps sums accurate and lets each thread read the rows that it wrote. The
// number of parts follows from the shape alone, so that results do not depend on the threads.
int64_t partsFor(const AxisSplit& split) {
  constexpr int64_t kLongestRow = 8192;
  constexpr int64_t kLongestColumn = 1024;
  constexpr int64_t kShortestColumn = 12;
  constexpr int64_t kEnoughTasks = 8;
  if (split.inner == 1) return ceilDiv(split.length, kLongestRow);
  const int64_t worthwhile = std::min(split.length / kShortestColumn, split.length * split.inner / kCheapGrain);
  const int64_t parts =
      std::max(ceilDiv(split.length, kLongestColumn), std::min(worthwhile, kEnoughTasks / split.outer));
  return parts > 1 ? roundUp(parts, 2) : 1;
}

// Reduces [outer, length, inner] to [outer, parts, inner].
struct Pass {
  AxisSplit split;
  int64_t parts;
  ReductionRoutines routines;
  double scale;
  int64_t bytes;
  int threads;

  void run(const std::byte* from, std::byte* to) const {
    const auto [outer, length, inner] = split;
    if (inner == 1 && parts == 1) {
      return parallelRanges(outer, ceilDiv(kCheapGrain, length), threads, [&](int64_t begin, int64_t end, int) {
        routines.rows(from + begin * length * bytes, end - begin, length, scale, to + begin * bytes);
      });
    }
    forColumnRanges(outer * parts, length / parts, inner, kCheapGrain, threads,
                    [&](int64_t task, int64_t column, int64_t columns) {
                      const int64_t first = length / parts * (task % parts) + std::min(task % parts, length % parts);
                      const int64_t count = length / parts + (task % parts < length % parts ? 1 : 0);
                      const std::byte* source = from + ((task / parts * length + first) * inner + column) * bytes;
                      std::byte* target = to + (task * inner + column) * bytes;
                      if (inner == 1) return routines.rows(source, 1, count, scale, target);
                      routines.columns(source, columns, count, inner, scale, target);
                    });
  }
};

// Makes the input and the output dense in that order.
AxisSplit requireOrder(BindContext& context, const ops::ReduceProblem& problem, const AxisOrder& order) {
  const Shape shape = context.input(0).shape;
  const AxisSplit split = AxisSplit::of(shape, order, problem.axes);
  context.requireInput(0, denseStrides(shape, order));
  context.requireOutput(0, ops::reducedStrides(shape, problem, order));
  return split;
}

enum class Finish { None, Mean, Root };

Binding bindReduction(BindContext& context, Fold fold, Finish finish) {
  const DataType type = context.input(0).dtype;
  const ReductionRoutines routines = reductionRoutines(context.isa(), fold, type);
  if (routines.rows == nullptr || (finish != Finish::None && !isFloating(type))) return kNoRoutine;
  const auto problem = ops::ReduceProblem::from(context.call());
  const AxisSplit split = requireOrder(context, problem, orderWithAdjacent(context.input(0), problem.axes));

  // A row of bools is seldom read to its end.
  const int64_t parts = type == DataType::BOOL && split.inner == 1 ? 1 : partsFor(split);
  const int64_t results = split.outer * split.inner;
  const double scale = finish == Finish::Mean ? 1 / static_cast<double>(split.length) : 1;
  const Pass first{split, parts, routines, parts > 1 ? 1 : scale, sizeOf(type), context.threads()};
  const Pass second{{split.outer, parts, split.inner},
                    1,
                    reductionRoutines(context.isa(), merging(fold), type),
                    scale,
                    sizeOf(type),
                    context.threads()};
  const auto run = [=](const RunContext& arrays) {
    first.run(arrays.inputs[0], parts > 1 ? arrays.scratch : arrays.outputs[0]);
    if (parts > 1) second.run(arrays.scratch, arrays.outputs[0]);
    if (finish == Finish::Root) takeRoots(arrays.outputs[0], results, type);
  };
  return Kernel{.name = "cpu/reduce",
                .run = run,
                .scratchBytes = parts > 1 ? parts * context.output().bytes() : 0,
                .flops = results * split.length};
}

template <Fold kFold, Finish kFinish = Finish::None>
Binding reduction(BindContext& context) {
  return withNarrowTypes<+[](BindContext& wide) { return bindReduction(wide, kFold, kFinish); }>(context);
}

Binding bindSearch(BindContext& context) {
  const ops::OpCall& call = context.call();
  const SearchRoutines routines = searchRoutines(context.isa(), call.input(0).dtype, &call.def == &ops::argmax::kDef,
                                                 ops::ReduceArgs::from(call.args).lastIndex);
  if (routines.rows == nullptr || context.output().dtype != DataType::INT64) return kNoRoutine;
  const auto problem = ops::ReduceProblem::from(call);
  // Several axes count in c order, whatever their order in memory.
  const auto order = std::has_single_bit(problem.axes) ? orderWithAdjacent : orderWithInnermost;
  const AxisSplit split = requireOrder(context, problem, order(context.input(0), problem.axes));
  if (split.inner > 1 && split.length > INT32_MAX) return Declined{"the axis is too long"};
  const auto run = [split, routines, bytes = sizeOf(call.input(0).dtype),
                    threads = context.threads()](const RunContext& arrays) {
    const auto [outer, length, inner] = split;
    const std::byte* from = arrays.inputs[0];
    auto* to = arrays.output<int64_t>();
    if (inner == 1) {
      return parallelRanges(outer, ceilDiv(kCheapGrain, length), threads, [&](int64_t begin, int64_t end, int) {
        routines.rows(from + begin * length * bytes, end - begin, length, to + begin);
      });
    }
    forColumnRanges(outer, length, inner, kCheapGrain, threads, [&](int64_t matrix, int64_t column, int64_t columns) {
      routines.columns(from + (matrix * length * inner + column) * bytes, columns, length, inner,
                       to + matrix * inner + column);
    });
  };
  return Kernel{.name = "cpu/search", .run = run, .flops = context.input(0).length()};
}

}  // namespace

void addReductionKernels(KernelTable& table) {
  table.insert({{&ops::reduce_sum::kDef, reduction<Fold::Sum>},
                {&ops::reduce_mean::kDef, reduction<Fold::Sum, Finish::Mean>},
                {&ops::reduce_max::kDef, reduction<Fold::Max>},
                {&ops::reduce_min::kDef, reduction<Fold::Min>},
                {&ops::reduce_prod::kDef, reduction<Fold::Product>},
                {&ops::reduce_norm1::kDef, reduction<Fold::AbsoluteSum>},
                {&ops::reduce_norm2::kDef, reduction<Fold::SquareSum, Finish::Root>},
                {&ops::reduce_sqnorm::kDef, reduction<Fold::SquareSum>},
                {&ops::argmax::kDef, withNarrowTypes<bindSearch>},
                {&ops::argmin::kDef, withNarrowTypes<bindSearch>},
                {&ops::global_avgpool::kDef, reduction<Fold::Sum, Finish::Mean>},
                {&ops::global_maxpool::kDef, reduction<Fold::Max>}});
}

}  // namespace sd::cpu
