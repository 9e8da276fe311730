#include "ops/declarable/reductions.h"

#include <bit>
#include <cmath>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/reduction_routines.h"
#include "helpers/cpu/simd/search_routines.h"
#include "helpers/cpu/widened.h"

namespace sd::cpu {
namespace {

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
  float scale;
  int threads;

  void run(const float* from, float* to) const {
    const auto [outer, length, inner] = split;
    if (inner == 1 && parts == 1) {
      return parallelRanges(outer, ceilDiv(kCheapGrain, length), threads, [&](int64_t begin, int64_t end, int) {
        routines.rows(from + begin * length, end - begin, length, scale, to + begin);
      });
    }
    forColumnRanges(outer * parts, length / parts, inner, kCheapGrain, threads,
                    [&](int64_t task, int64_t column, int64_t columns) {
                      const int64_t first = length / parts * (task % parts) + std::min(task % parts, length % parts);
                      const int64_t count = length / parts + (task % parts < length % parts ? 1 : 0);
                      const float* source = from + (task / parts * length + first) * inner + column;
                      if (inner == 1) return routines.rows(source, 1, count, scale, to + task);
                      routines.columns(source, columns, count, inner, scale, to + task * inner + column);
                    });
  }
};

// Makes the input and the output dense in that order.
AxisSplit requireOrder(BindContext& context, const ops::ReduceProblem& problem, const AxisOrder& order) {
  const Shape shape = context.input(0).shape;
  const AxisSplit split = AxisSplit::of(shape, order, problem.axes);
  context.requireInput(0, denseStrides(shape, order));
  Shape kept = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) kept[axis] = problem.reduces(axis) ? 1 : shape[axis];
  Strides strides = denseStrides(kept, order);
  for (size_t axis = shape.size(); !problem.keepDims && axis-- > 0;) {
    if (problem.reduces(axis)) strides.eraseAt(axis);
  }
  context.requireOutput(0, strides);
  return split;
}

enum class Finish { None, Mean, Root };

Binding bindReduction(BindContext& context, Fold fold, Finish finish) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  const auto problem = ops::ReduceProblem::from(context.call());
  const AxisSplit split = requireOrder(context, problem, orderWithAdjacent(context.input(0), problem.axes));

  const int64_t parts = partsFor(split);
  const int64_t results = split.outer * split.inner;
  const float scale = finish == Finish::Mean ? 1 / static_cast<float>(split.length) : 1;
  const Pass first{split, parts, reductionRoutines(context.isa(), fold), parts > 1 ? 1 : scale, context.threads()};
  const Pass second{
      {split.outer, parts, split.inner}, 1, reductionRoutines(context.isa(), merging(fold)), scale, context.threads()};
  const auto run = [=](const RunContext& arrays) {
    auto* result = arrays.output<float>();
    auto* partial = reinterpret_cast<float*>(arrays.scratch);
    first.run(arrays.input<float>(0), parts > 1 ? partial : result);
    if (parts > 1) second.run(partial, result);
    for (int64_t i = 0; finish == Finish::Root && i < results; ++i) result[i] = std::sqrt(result[i]);
  };
  return Kernel{.name = "cpu/reduce",
                .run = run,
                .scratchBytes = parts > 1 ? parts * context.output().bytes() : 0,
                .flops = results * split.length};
}

template <Fold kFold, Finish kFinish = Finish::None>
Binding reduction(BindContext& context) {
  return withHalves<+[](BindContext& wide) { return bindReduction(wide, kFold, kFinish); }>(context);
}

Binding bindSearch(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32 || context.output().dtype != DataType::INT64) {
    return Declined{"the types are not f32 and i64"};
  }
  const ops::OpCall& call = context.call();
  const auto problem = ops::ReduceProblem::from(call);
  // Several axes count in c order, whatever their order in memory.
  const auto order = std::has_single_bit(problem.axes) ? orderWithAdjacent : orderWithInnermost;
  const AxisSplit split = requireOrder(context, problem, order(context.input(0), problem.axes));
  if (split.inner > 1 && split.length > INT32_MAX) return Declined{"the axis is too long"};
  const SearchRoutines routines =
      searchRoutines(context.isa(), &call.def == &ops::argmax::kDef, ops::ReduceArgs::from(call.args).lastIndex);
  const auto run = [split, routines, threads = context.threads()](const RunContext& arrays) {
    const auto [outer, length, inner] = split;
    const auto* from = arrays.input<float>(0);
    auto* to = arrays.output<int64_t>();
    if (inner == 1) {
      return parallelRanges(outer, ceilDiv(kCheapGrain, length), threads, [&](int64_t begin, int64_t end, int) {
        routines.rows(from + begin * length, end - begin, length, to + begin);
      });
    }
    forColumnRanges(outer, length, inner, kCheapGrain, threads, [&](int64_t matrix, int64_t column, int64_t columns) {
      routines.columns(from + matrix * length * inner + column, columns, length, inner, to + matrix * inner + column);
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
                {&ops::argmax::kDef, withHalves<bindSearch>},
                {&ops::argmin::kDef, withHalves<bindSearch>},
                {&ops::global_avgpool::kDef, reduction<Fold::Sum, Finish::Mean>},
                {&ops::global_maxpool::kDef, reduction<Fold::Max>}});
}

}  // namespace sd::cpu
