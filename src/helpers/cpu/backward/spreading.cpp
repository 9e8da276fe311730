// Gradients that are spread back over cells: those of pools, resizing and views.

#include <cstdlib>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/backward/routines.h"
#include "helpers/cpu/block_loop.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/sampling.h"

namespace sd::cpu {
namespace {

// Takes one axis of a resized array back to its old length.
struct ResizePass {
  AxisSplit split;
  int64_t length;
  ops::ResizeTaps taps;

  void run(const float* from, float* to, const BackwardRoutines& routines, int threads) const {
    const auto [outer, resized, inner] = split;
    forColumnRanges(outer, resized, inner, kCheapGrain, threads, [&](int64_t matrix, int64_t column, int64_t columns) {
      const float* dy = from + matrix * resized * inner + column;
      float* dx = to + matrix * length * inner + column;
      for (int64_t i = 0; i < length; ++i) std::fill_n(dx + i * inner, columns, 0.0F);
      for (int64_t position = 0; position < resized; ++position, dy += inner) {
        for (size_t tap = position; tap < taps.cells.size(); tap += resized) {
          const auto weight = static_cast<float>(taps.weights[tap]);
          if (inner == 1) {
            dx[taps.cells[tap]] += weight * *dy;
          } else {
            routines.addScaled(dy, weight, columns, dx + taps.cells[tap] * inner);
          }
        }
      }
    });
  }
};

bool repeatsElements(const TensorDesc& view) {
  AxisOrder axes = axisOrder(view.rank());
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::abs(view.strides[axis]); });
  int64_t reach = 0;
  for (const int64_t axis : axes) {
    if (view.shape[axis] > 1 && std::abs(view.strides[axis]) <= reach) return true;
    reach += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
  }
  return false;
}

}  // namespace

Binding bindPoolGradient(BindContext& context) {
  const auto p = ops::PoolProblem::from(ops::poolCall(context.call()));
  if (p.kind == ops::PoolKind::Norm) return Declined{"no vector code for p-norms"};
  requireOrder(context, 3, channelsInnermostOrder(context.output().rank(), p.channelsLast));
  PoolWindows windows{.isMax = p.kind == ops::PoolKind::Max, .channels = p.channels};
  for (size_t i = 0; i < 3; ++i) {
    const ops::WindowAxis& axis = p.window[i];
    windows.overlaps = windows.overlaps || axis.stride < axis.extent();
    windows.lengths[i] = axis.input;
    windows.dilations[i] = std::min(axis.dilation, axis.input);
    for (int64_t position = 0; position < axis.output; ++position) {
      const auto [first, end] = axis.tapsWithin(position, 0, axis.input);
      windows.spans[i].push_back({first < end ? axis.source(position, first) : 0, end - first,
                                  windows.isMax ? 1 : 1 / static_cast<float>(p.divisorAlong(axis, position))});
    }
  }
  const int threads = context.output().length() < 2 * kCheapGrain ? 1 : context.threads();
  const int64_t width =
      std::min(p.channels, roundUp(ceilDiv(p.channels, ceilDiv(threads, p.batch)), kCacheLineBytes / kFloatSize));
  return Kernel{"cpu/pool-gradient",
                [windows, width, threads, batch = p.batch, in = context.output().length() / p.batch,
                 out = context.input(0).length() / p.batch,
                 routine = backwardRoutines(context.isa()).pool](const RunContext& run) {
                  const int64_t pieces = ceilDiv(windows.channels, width);
                  parallelRanges(batch * pieces, 1, threads, [&](int64_t task, int64_t end, int) {
                    for (; task < end; ++task) {
                      const int64_t channel = task % pieces * width;
                      const int64_t from = task / pieces * out + channel;
                      const int64_t to = task / pieces * in + channel;
                      routine(windows, run.input<float>(0) + from, run.input<float>(1) + to, run.input<float>(2) + from,
                              std::min(width, windows.channels - channel), run.output<float>() + to);
                    }
                  });
                }};
}

Binding bindResizeGradient(BindContext& context) {
  const Shape target = context.output().shape;
  Shape shape = context.input(0).shape;
  if (elementCount(shape) == 0) return Declined{"the gradient is empty"};
  const AxisOrder order = context.output().memoryOrder();
  std::vector<ResizePass> passes;
  int64_t largest = 0;
  for (const int64_t axis : order) {
    std::optional<ops::ResizeTaps> taps = ops::ResizeTaps::of(ops::resizeCall(context.call()), static_cast<int>(axis));
    if (!taps) continue;
    if (!taps->outside.empty()) return Declined{"some cells lie outside the input"};
    if (!passes.empty()) largest = std::max(largest, elementCount(shape));
    passes.push_back({AxisSplit::of(shape, order, 1U << axis), target[axis], std::move(*taps)});
    shape[axis] = target[axis];
    checkShape(shape);
  }
  if (passes.empty()) return Declined{"nothing is resized"};
  requireOrder(context, 1, order);
  const auto run = [passes, largest, routines = &backwardRoutines(context.isa()),
                    threads = context.threads()](const RunContext& arrays) {
    const float* from = arrays.input<float>(0);
    for (int64_t i = 0; i < std::ssize(passes); ++i) {
      float* to = i + 1 == std::ssize(passes) ? arrays.output<float>()
                                              : reinterpret_cast<float*>(arrays.scratch) + i % 2 * largest;
      passes[i].run(from, to, *routines, threads);
      from = to;
    }
  };
  return Kernel{"cpu/resize-gradient", run, (passes.size() > 2 ? 2 : 1) * largest * kFloatSize};
}

Binding bindViewGradient(BindContext& context) {
  const ops::OpCall forward = ops::viewCall(context.call());
  SmallVector<ops::Operand> operands(forward.inputs.begin(), forward.inputs.end());
  const TensorDesc dy = context.input(0);
  std::optional<ops::View> view;
  for (const AxisOrder& order : {context.output().memoryOrder(), axisOrder(context.output().rank())}) {
    if (view) break;
    context.requireOutput(0, denseStrides(context.output().shape, order));
    operands[0] = {&context.output()};
    view = forward.def.view({forward.def, forward.args, operands}, dy, 0);
  }
  if (!view || repeatsElements({dy, view->strides})) return Declined{"the view repeats elements"};
  return Kernel{"cpu/view-gradient", [copy = copyLoop(dy, {dy, view->strides}, context.isa(), context.threads()),
                                      offset = view->offset * kFloatSize,
                                      zeros = dy.length() < context.output().length() ? context.output().length() : 0,
                                      threads = context.threads()](const RunContext& run) {
                  parallelRanges(zeros, kCheapGrain, threads, [&](int64_t begin, int64_t end, int) {
                    std::fill(run.output<float>() + begin, run.output<float>() + end, 0.0F);
                  });
                  copy.run({run.outputs[0] + offset, run.inputs[0]});
                }};
}

}  // namespace sd::cpu
