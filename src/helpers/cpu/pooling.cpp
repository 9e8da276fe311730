#include "ops/declarable/pooling.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/pooling_routines.h"
#include "helpers/cpu/simd/wide_pooling_routines.h"
#include "helpers/cpu/widened.h"

namespace sd::cpu {
namespace {

using ops::ImageStrides;
using ops::PoolKind;
using ops::PoolProblem;
using ops::WindowAxis;

constexpr int64_t kWidestVector = 16;
// A third of the first cache, beside the input and output rows.
constexpr int64_t kBufferFloats = 4096;
// Keeps the tables and buffers in proportion to the input.
constexpr int64_t kLargestStep = 1024;

bool hasChannelsInnermost(const TensorDesc& image, const PoolProblem& p) {
  const ImageStrides x = ImageStrides::of(image, p.channelsLast);
  return p.channels > 1 && (p.window[2].input == 1 || std::abs(x.channel) < std::abs(x.spatial[2]));
}

// Makes either the channels or the width contiguous in both arrays, and returns whether it is the channels.
bool requireInnerAxis(BindContext& context, const PoolProblem& p) {
  const int rank = context.input(0).rank();
  const bool channels = hasChannelsInnermost(context.input(0), p);
  const int axis = channels ? (p.channelsLast ? rank - 1 : 1) : (p.channelsLast ? rank - 2 : rank - 1);
  AxisOrder order = axisOrder(rank);
  order.eraseAt(axis);
  order.push_back(axis);
  const auto fits = [&](const TensorDesc& array) { return array.shape[axis] == 1 || array.strides[axis] == 1; };
  if (!fits(context.input(0))) context.requireInput(0, denseStrides(context.input(0).shape, order));
  if (!fits(context.output())) context.requireOutput(0, denseStrides(context.output().shape, order));
  return channels;
}

// A plan and the tables that it points into.
struct Pool {
  PoolPlan plan{};
  std::array<std::vector<PoolSpan>, 3> spans;
  std::vector<float> scales;

  void planAxis(const PoolProblem& p, int index, PoolPlan::Axis& planned, int64_t inputStep, int64_t outputStep) {
    const WindowAxis& axis = p.window[index];
    spans[index].reserve(axis.output);
    for (int64_t position = 0; position < axis.output; ++position) {
      const auto [first, end] = axis.tapsWithin(position, 0, axis.input);
      const float scale = p.kind == PoolKind::Average ? 1 / static_cast<float>(p.divisorAlong(axis, position)) : 1;
      spans[index].push_back({first < end ? axis.source(position, first) * inputStep : 0, end - first, scale});
    }
    planned = {spans[index].data(), axis.output, axis.dilation * inputStep, outputStep};
  }

  void planSeparable(const PoolProblem& p) {
    const WindowAxis& axis = p.window[2];
    PoolPlan::Separable& row = plan.separable;
    plan.width.tapStep = axis.dilation * plan.pixel;
    row = {.inputLength = axis.input * plan.pixel, .kernel = axis.kernel, .stride = axis.stride};
    row.inputStart = roundUp(std::max<int64_t>(axis.padBefore, 0) * plan.pixel, kWidestVector);
    row.windowStart = row.inputStart - axis.padBefore * plan.pixel;
    const int64_t reach =
        roundUp(axis.output * plan.pixel, kWidestVector) * axis.stride + (axis.extent() - 1) * plan.pixel;
    row.bufferLength = roundUp(std::max(row.inputStart + row.inputLength, row.windowStart + reach), kWidestVector);
    row.bufferRows = std::clamp<int64_t>(kBufferFloats / row.bufferLength, 1, plan.height.positions);
    row.inputRows = p.window[1].input;
    row.rowsAbove = p.window[1].padBefore;
    if (p.kind != PoolKind::Average) return;
    for (const PoolSpan& span : spans[2]) scales.insert(scales.end(), plan.pixel, span.scale);
    row.scales = scales.data();
  }
};

PoolRoutine* chooseRoutine(Isa isa, const PoolProblem& p, const PoolPlan& plan, bool separable) {
  const Fold fold = p.kind == PoolKind::Max ? Fold::Max : p.kind == PoolKind::Average ? Fold::Sum : Fold::SquareSum;
  const auto& [depth, height, width] = p.window;
  const bool square = depth == WindowAxis() && height.kernel == width.kernel && height.stride == width.stride &&
                      height.dilation == 1 && width.dilation == 1;
  PoolRoutine* strips = separable && square ? poolStripsRoutine(isa, fold, plan) : nullptr;
  return strips != nullptr ? strips : poolRoutine(isa, fold, separable);
}

// The most cells that a window covers.
int64_t tapsOf(const PoolProblem& p) {
  int64_t taps = 1;
  for (const WindowAxis& axis : p.window) taps *= std::min(axis.kernel, axis.input);
  return taps;
}

int64_t flopsOf(const BindContext& context, const PoolProblem& p) {
  return convertElement<int64_t>(static_cast<double>(context.output().length()) * static_cast<double>(tapsOf(p)));
}

Kernel bindDoubles(BindContext& context, const PoolProblem& p) {
  const int rank = context.input(0).rank();
  const bool channelsInnermost = hasChannelsInnermost(context.input(0), p);
  AxisOrder order = axisOrder(rank);
  if (channelsInnermost && !p.channelsLast) order = channelsLastOrder(rank);
  if (!channelsInnermost && p.channelsLast) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  context.requireInput(0, denseStrides(context.input(0).shape, order));
  context.requireOutput(0, denseStrides(context.output().shape, order));
  const WidePool pool{p, channelsInnermost ? p.channels : 1};
  const int64_t rowLength = p.window[2].output * pool.pixel;
  const int64_t bufferBytes = roundUp(pool.bufferLength() * sizeOf(DataType::DOUBLE), kCacheLineBytes);
  const auto run = [=, rows = context.output().length() / rowLength, routine = pool.routine(context.isa()),
                    threads = context.threads()](const RunContext& arrays) {
    parallelRanges(rows, ceilDiv(kCostlyGrain, rowLength), threads, [&](int64_t begin, int64_t end, int slot) {
      routine(pool, arrays.input<double>(0), arrays.output<double>(), begin, end,
              reinterpret_cast<double*>(arrays.scratch + slot * bufferBytes));
    });
  };
  return {.name = "cpu/pool_f64",
          .run = run,
          .scratchBytes = context.threads() * bufferBytes,
          .flops = flopsOf(context, p)};
}

// For f32, and for the maxima of bytes with the channels innermost.
Kernel bindPlanned(BindContext& context, const PoolProblem& p) {
  const bool channelsInnermost = requireInnerAxis(context, p);
  const ImageStrides x = ImageStrides::of(context.input(0), p.channelsLast);
  const ImageStrides y = ImageStrides::of(context.output(), p.channelsLast);
  const auto pool = std::make_shared<Pool>();
  PoolPlan& plan = pool->plan;
  pool->planAxis(p, 0, plan.depth, x.spatial[0], y.spatial[0]);
  pool->planAxis(p, 1, plan.height, x.spatial[1], y.spatial[1]);
  pool->planAxis(p, 2, plan.width, x.spatial[2], y.spatial[2]);
  plan.imagesPerBatch = channelsInnermost ? 1 : p.channels;
  plan.inputSteps = {x.batch, x.channel};
  plan.outputSteps = {y.batch, y.channel};
  plan.pixel = channelsInnermost ? p.channels : 1;
  const int64_t rows = p.batch * plan.imagesPerBatch * plan.depth.positions * plan.height.positions;
  if (const DataType type = context.input(0).dtype; type != DataType::FLOAT32) {
    const auto run =
        [=, routine = bytePoolRoutine(context.isa(), type == DataType::INT8), threads = context.threads(),
         grain = ceilDiv(8 * kCheapGrain, tapsOf(p) * plan.width.positions * plan.pixel)](const RunContext& arrays) {
          parallelRanges(rows, grain, threads, [&](int64_t begin, int64_t end, int) {
            routine(pool->plan, arrays.inputs[0], arrays.outputs[0], begin, end);
          });
        };
    return {.name = "cpu/pool_bytes", .run = run, .flops = flopsOf(context, p)};
  }
  const bool separable =
      !channelsInnermost || (p.window[2].stride == 1 && x.spatial[2] == p.channels && y.spatial[2] == p.channels);
  if (separable) pool->planSeparable(p);

  const int64_t bufferFloats = plan.separable.bufferRows * plan.separable.bufferLength;
  const int64_t grain = ceilDiv(ceilDiv(2 * kCheapGrain, tapsOf(p)), plan.width.positions * plan.pixel);
  const auto run = [=, routine = chooseRoutine(context.isa(), p, plan, separable),
                    threads = context.threads()](const RunContext& arrays) {
    parallelRanges(rows, grain, threads, [&](int64_t begin, int64_t end, int slot) {
      routine(pool->plan, arrays.input<float>(0), arrays.output<float>(), begin, end,
              reinterpret_cast<float*>(arrays.scratch) + slot * bufferFloats);
    });
  };
  return Kernel{.name = separable ? "cpu/pool_separable" : "cpu/pool_pixels",
                .run = run,
                .scratchBytes = context.threads() * bufferFloats * sizeOf(DataType::FLOAT32),
                .flops = flopsOf(context, p)};
}

Binding bindPool(BindContext& context) {
  const PoolProblem p = PoolProblem::from(context.call());
  for (const WindowAxis& axis : p.window) {
    if (std::max({axis.padBefore, axis.padAfter, axis.stride, axis.dilation}) > kLargestStep) {
      return Declined{"a padding, stride or dilation is huge"};
    }
  }
  const DataType type = context.input(0).dtype;
  if (type == DataType::DOUBLE) return bindDoubles(context, p);
  const bool isBytes = type == DataType::UINT8 || type == DataType::INT8;
  if (isBytes && p.kind == PoolKind::Max && hasChannelsInnermost(context.input(0), p)) return bindPlanned(context, p);
  // Every value of these types is a float, and a window of padding alone saturates into the lowest.
  if (sizeOf(type) <= 2) return bindWidened(context, DataType::FLOAT32, bindPool);
  if (type != DataType::FLOAT32) return Declined{"no vector code for this type"};
  // Higher powers soon overflow a float.
  if (p.kind == PoolKind::Norm && p.exponent != 2) return bindWidened(context, DataType::DOUBLE, bindPool);
  return bindPlanned(context, p);
}

}  // namespace

void addPoolingKernels(KernelTable& table) {
  for (const ops::OpDef* op : {&ops::maxpool1d::kDef, &ops::maxpool2d::kDef, &ops::maxpool3dnew::kDef,
                               &ops::avgpool1d::kDef, &ops::avgpool2d::kDef, &ops::avgpool3dnew::kDef,
                               &ops::pnormpool1d::kDef, &ops::pnormpool2d::kDef, &ops::pnormpool3d::kDef}) {
    table[op] = bindPool;
  }
}

}  // namespace sd::cpu
