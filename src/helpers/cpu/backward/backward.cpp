// The table of training's kernels, and those that work on elements and rows.

#include "helpers/cpu/backward/backward.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/backward/routines.h"
#include "helpers/cpu/block_loop.h"
#include "ops/common/rules.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/random.h"
#include "ops/declarable/training.h"

namespace sd::cpu {
namespace {

// Calls visit(first, count) on pieces that start on cache lines.
template <typename Visit>
void forPieces(int64_t count, int threads, const Visit& visit) {
  constexpr int64_t kLine = kCacheLineBytes / kFloatSize;
  parallelRanges(ceilDiv(count, kLine), kCostlyGrain / kLine, threads, [&](int64_t begin, int64_t end, int) {
    visit(begin * kLine, std::min(end * kLine, count) - begin * kLine);
  });
}

Binding bindActivationGradient(BindContext& context) {
  requireOrder(context, 2, context.output().memoryOrder());
  const auto run = [activation = ops::activationArgument(context.call().args, 0, 0), count = context.output().length(),
                    routine = backwardRoutines(context.isa()).activation,
                    threads = context.threads()](const RunContext& arrays) {
    forPieces(count, threads, [&](int64_t first, int64_t length) {
      routine(activation, arrays.input<float>(0) + first, arrays.input<float>(1) + first, length,
              arrays.output<float>() + first);
    });
  };
  return Kernel{.name = "cpu/activation-gradient", .run = run, .inPlaceInputs = 0b11};
}

// row(dy, the other input, length, dx) takes one run of the axes in `mask`.
template <typename Row>
Kernel bindRows(BindContext& context, std::string_view name, uint32_t mask, Row row) {
  const AxisOrder order = orderWithInnermost(context.input(1), mask);
  requireOrder(context, 2, order);
  const auto run = [row, split = AxisSplit::of(context.output().shape, order, mask),
                    threads = context.threads()](const RunContext& arrays) {
    const int64_t length = split.length;
    parallelRanges(split.outer * split.inner, ceilDiv(kCostlyGrain, length), threads,
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t i = begin * length; i < end * length; i += length) {
                       row(arrays.input<float>(0) + i, arrays.input<float>(1) + i, length, arrays.output<float>() + i);
                     }
                   });
  };
  return {.name = name, .run = run, .inPlaceInputs = 0b11};
}

Binding bindSoftmaxGradient(BindContext& context) {
  const ops::OpCall forward = ops::softmaxCall(context.call());
  return bindRows(
      context, "cpu/softmax-gradient", ops::SoftmaxArgs::from(forward.args).axisMask(context.output().rank()),
      [routine = backwardRoutines(context.isa()).softmaxRow, logarithm = &forward.def == &ops::log_softmax::kDef](
          const float* dy, const float* y, int64_t length, float* dx) { routine(dy, y, length, logarithm, dx); });
}

Binding bindNormGradient(BindContext& context) {
  const ops::OpCall forward = ops::normCall(context.call());
  const auto args = ops::LayerNormArgs::from(forward.args);
  return bindRows(
      context, "cpu/norm-gradient", args.axisMask(context.output().rank()),
      [routine = backwardRoutines(context.isa()).normRow, epsilon = static_cast<float>(args.epsilon),
       centres = &forward.def == &ops::layer_norm::kDef](const float* dy, const float* x, int64_t length, float* dx) {
        routine(dy, x, length, epsilon, centres, dx);
      });
}

// The result first takes uniform draws with the same key.
Binding bindDropout(BindContext& context) {
  using enum ops::DropoutArgs::Input;
  const ops::OpCall& call = context.call();
  if (call.has(kRate) && call.input(kRate).dtype != DataType::FLOAT32) return Declined{"the rate is not f32"};
  requireCOrder(context);
  const int64_t count = context.output().length();
  const NDArray shape = NDArray::borrow(&count, TensorDesc::dense({DataType::INT64, {1}}));
  const ops::Operand operands[] = {{&shape.desc(), &shape}, {}, {&context.output(1)}};
  const TensorDesc draws = TensorDesc::dense({DataType::FLOAT32, {count}});
  std::optional<Kernel> draw =
      ops::bindKernel({ops::randomuniform::kDef, {}, operands}, {&draws, 1}, context.options());
  if (!draw) return Declined{"no kernel draws the numbers"};
  const auto run = [draw = draw->run, args = ops::DropoutArgs::from(call.args), hasRate = call.has(kRate),
                    hasKey = call.has(kKey), count, drop = backwardRoutines(context.isa()).drop,
                    threads = context.threads()](const RunContext& arrays) {
    const double rate = hasRate ? *arrays.input<float>(kRate) : args.rate;
    const auto scale = static_cast<float>(ops::DropoutArgs::scaleFor(rate));
    *arrays.output<uint64_t>(1) = hasKey ? *arrays.input<uint64_t>(kKey) : args.drawKey();
    std::byte* const inputs[] = {reinterpret_cast<std::byte*>(const_cast<int64_t*>(&count)), nullptr,
                                 arrays.outputs[1]};
    draw({inputs, arrays.outputs, arrays.scratch});
    forPieces(count, threads, [&](int64_t first, int64_t length) {
      drop(arrays.input<float>(kX) + first, static_cast<float>(rate), scale, length, arrays.output<float>() + first);
    });
  };
  return Kernel{"cpu/dropout", run, draw->scratchBytes};
}

Binding bindOptimizerStep(BindContext& context) {
  using enum ops::OptimizerSettings::Input;
  const size_t arrayCount = 1 + context.call().has(kFirst) + context.call().has(kSecond);
  requireCOrder(context, arrayCount);
  return Kernel{"cpu/optimizer", [kind = static_cast<ops::OptimizerKind>(context.call().args.i(0, 0)), arrayCount,
                                  count = context.output().length(), routine = backwardRoutines(context.isa()).optimize,
                                  threads = context.threads()](const RunContext& arrays) {
                  const auto formula =
                      ops::OptimizerFormula::of(kind, *arrays.input<ops::OptimizerSettings>(kSettings));
                  forPieces(count, threads, [&](int64_t first, int64_t length) {
                    std::array<const float*, 3> from{};
                    std::array<float*, 3> to{};
                    for (size_t i = 0; i < arrayCount; ++i) {
                      from[i] = arrays.input<float>(i == 0 ? i : kSettings + i) + first;
                      to[i] = arrays.output<float>(i) + first;
                    }
                    routine(formula, arrays.input<float>(kGradient) + first, from, to, length);
                  });
                }};
}

template <Binding (*kBind)(BindContext&)>
Binding inF32(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  return kBind(context);
}

}  // namespace

void addBackwardKernels(KernelTable& table) {
  table.insert({{&ops::activation_gradient::kDef, inF32<bindActivationGradient>},
                {&ops::softmax_gradient::kDef, inF32<bindSoftmaxGradient>},
                {&ops::norm_gradient::kDef, inF32<bindNormGradient>},
                {&ops::batchnorm_training::kDef, inF32<bindBatchNormTraining>},
                {&ops::batchnorm_gradient::kDef, inF32<bindBatchNormGradient>},
                {&ops::conv_input_gradient::kDef, inF32<bindConvInputGradient>},
                {&ops::conv_weight_gradient::kDef, inF32<bindConvWeightGradient>},
                {&ops::pool_gradient::kDef, inF32<bindPoolGradient>},
                {&ops::resize_gradient::kDef, inF32<bindResizeGradient>},
                {&ops::view_gradient::kDef, inF32<bindViewGradient>},
                {&ops::recurrent_gradient::kDef, inF32<bindRecurrentGradient>},
                {&ops::dropout_training::kDef, inF32<bindDropout>},
                {&ops::optimizer_step::kDef, inF32<bindOptimizerStep>}});
}

}  // namespace sd::cpu
