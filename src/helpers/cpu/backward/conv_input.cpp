// The gradient of a convolution's input, on the forward kernels. Cells that lie a stride apart are reached through the
// same taps, so each such phase of the input is a convolution of dy, with stride 1 and those taps in reverse.

#include <numeric>

#include "execution/thread_pool.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/conv/conv_layout.h"
#include "ops/declarable/backward.h"

namespace sd::cpu {
namespace {

// A forward convolution from dy to part of dx.
struct Phase {
  ops::ConvProblem problem;
  TensorDesc output;
  /// In floats.
  int64_t weightOffset = 0;
  int64_t outputOffset = 0;

  // Narrows a transposed problem to one remainder of a spatial axis. False if no tap reaches those cells.
  bool select(int axis, int64_t remainder) {
    const ops::WindowAxis whole = problem.window[axis];
    const int64_t common = std::gcd(whole.stride, whole.dilation);
    const int64_t step = whole.stride / common;
    int64_t last = whole.kernel - 1;
    const auto distance = [&](int64_t tap) { return whole.source(0, tap) - remainder; };
    while (last >= 0 && distance(last) % whole.stride != 0) --last;
    if (last < 0) return false;
    const int64_t cells = ceilDiv(whole.output - remainder, whole.stride);
    problem.window[axis] = {.kernel = last / step + 1,
                            .dilation = last < step ? 1 : whole.dilation / common,
                            .padBefore = distance(last) / whole.stride,
                            .input = whole.input,
                            .output = cells};
    weightOffset += last * problem.weights.strides[3 + axis];
    problem.weights.shape[3 + axis] = problem.window[axis].kernel;
    problem.weights.strides[3 + axis] *= -step;
    const int own = output.rank() - (problem.channelsLast ? 4 : 3) + axis;
    if (own < (problem.channelsLast ? 1 : 2)) return true;
    outputOffset += remainder * output.strides[own];
    output.shape[own] = cells;
    output.strides[own] *= whole.stride;
    return true;
  }
};

struct BoundPhase {
  Kernel kernel;
  int64_t weightOffset;
  int64_t outputOffset;
};

BoundPhase bindPhase(const BindContext& outer, const Phase& phase) {
  const ops::Operand operands[] = {{&outer.input(0)}, {&outer.input(2)}};
  const ops::OpCall call{outer.call().def, outer.call().args, operands};
  BindContext inner(call, {&phase.output, 1}, outer.options(), nullptr);
  return {inner.complete(bindFloatConv(inner, phase.problem)), phase.weightOffset, phase.outputOffset};
}

}  // namespace

Binding bindConvInputGradient(BindContext& context) {
  const ops::ConvProblem adjoint = ops::adjointOf(ops::forwardConvolution(context.call()));
  requireOrder(context, 1, channelsInnermostOrder(context.output().rank(), adjoint.channelsLast));
  std::vector<Phase> phases{{adjoint, context.output()}};
  bool hasGaps = false;
  for (int axis = 0; adjoint.transposed && axis < 3; ++axis) {
    std::vector<Phase> narrower;
    for (const Phase& whole : phases) {
      for (int64_t remainder = 0; remainder < std::min(adjoint.window[axis].stride, adjoint.window[axis].output);
           ++remainder) {
        Phase phase = whole;
        const bool isReached = phase.select(axis, remainder);
        if (isReached) narrower.push_back(phase);
        hasGaps = hasGaps || !isReached;
      }
    }
    phases = std::move(narrower);
  }

  Kernel kernel{.name = "cpu/conv-input-gradient", .flops = adjoint.flops()};
  std::vector<BoundPhase> bound;
  for (Phase& phase : phases) {
    phase.problem.transposed = false;
    const Kernel& part = bound.emplace_back(bindPhase(context, phase)).kernel;
    kernel.scratchBytes = std::max(kernel.scratchBytes, part.scratchBytes);
    kernel.tableBytes += part.tableBytes;
  }
  kernel.run = [bound = std::move(bound), zeros = hasGaps ? context.output().length() : 0,
                threads = context.threads()](const RunContext& run) {
    parallelRanges(zeros, kCheapGrain, threads, [&](int64_t begin, int64_t end, int) {
      std::fill(run.output<float>() + begin, run.output<float>() + end, 0.0F);
    });
    for (const BoundPhase& phase : bound) {
      std::byte* const inputs[] = {run.inputs[0], run.inputs[2] + phase.weightOffset * kFloatSize};
      std::byte* const output = run.outputs[0] + phase.outputOffset * kFloatSize;
      phase.kernel.run({inputs, &output, run.scratch});
    }
  };
  return kernel;
}

}  // namespace sd::cpu
