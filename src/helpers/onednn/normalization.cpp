#include "ops/declarable/normalization.h"

#include <cmath>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/onednn/onednn.h"

namespace sd::onednn {
namespace {

constexpr int64_t kTileElements = 1 << 14;
constexpr size_t kAbsent = ~size_t{0};

// Some whole rows of the input and the output.
struct Rows {
  const float* from;
  float* to;
  int64_t count, length;
};

// One op on rows that run over the axes in `mask`.
struct RowOp {
  std::string_view name;
  Request request;
  uint32_t mask;
  // Which inputs hold one value per column.
  size_t scale = kAbsent, shift = kAbsent, mean = kAbsent, variance = kAbsent;
  // If set, writes the rows that the primitive then works on in place.
  void (*before)(const Rows&) = nullptr;
  void (*after)(const Rows&) = nullptr;
};

Binding bindRows(BindContext& context, RowOp op) {
  for (const ops::Operand& input : context.call().inputs) {
    if (input.desc != nullptr && input.desc->dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  }
  const AxisOrder order = cpu::orderWithInnermost(context.input(0), op.mask);
  const Strides strides = denseStrides(context.output().shape, order);
  context.requireInput(0, strides);
  context.requireOutput(0, strides);
  const auto split = cpu::AxisSplit::of(context.output().shape, order, op.mask);
  const int64_t length = split.length, rows = context.output().length() / length;
  const int64_t tileRows = std::min(rows, ceilDiv(kTileElements, length)), tiles = ceilDiv(rows, tileRows);

  op.request.hasScale = op.scale != kAbsent;
  op.request.hasShift = op.shift != kAbsent;
  Primitives primitives;
  for (const int64_t count : {tileRows, rows - (tiles - 1) * tileRows}) {
    op.request.source = op.request.result = denseTensor({count, length}, axisOrder(2));
    if (!primitives.add(op.request)) return primitives.refusal();
  }
  const auto run = [=, threads = context.threads()](const RunContext& arrays) {
    const auto parameter = [&](size_t i) { return i == kAbsent ? nullptr : arrays.inputs[i]; };
    parallelFor(tiles, threads, [&](int64_t tile, int slot) {
      const int64_t first = tile * tileRows;
      const Rows part{arrays.input<float>(0) + first * length, arrays.output<float>() + first * length,
                      std::min(tileRows, rows - first), length};
      if (op.before != nullptr) op.before(part);
      primitives.run(tile + 1 == tiles ? 1 : 0, {.source = op.before != nullptr ? part.to : part.from,
                                                 .result = part.to,
                                                 .scratch = arrays.scratch + slot * primitives.scratchBytes(),
                                                 .scale = parameter(op.scale),
                                                 .shift = parameter(op.shift),
                                                 .mean = parameter(op.mean),
                                                 .variance = parameter(op.variance)});
      if (op.after != nullptr) op.after(part);
    });
  };
  return Kernel{.name = op.name, .run = run, .scratchBytes = context.threads() * primitives.scratchBytes()};
}

// oneDNN gives zeros beside a NaN, so the rows that have no softmax are marked afterwards.
void markUndefinedRows(const Rows& rows) {
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* x = rows.from + row * rows.length;
    int undefined = 0, finite = 0;
    for (int64_t i = 0; i < rows.length; ++i) {
      undefined |= !(x[i] < INFINITY);
      finite |= x[i] > -INFINITY;
    }
    if (undefined != 0 || finite == 0) std::fill_n(rows.to + row * rows.length, rows.length, NAN);
  }
}

// oneDNN's f32 mean of values with a large offset would lose the digits in which they differ.
void subtractFirstOfRow(const Rows& rows) {
  for (int64_t first = 0; first < rows.count * rows.length; first += rows.length) {
    const float offset = rows.from[first];
    for (int64_t i = first; i < first + rows.length; ++i) rows.to[i] = rows.from[i] - offset;
  }
}

size_t requireParameter(BindContext& context, size_t input) {
  if (!context.call().has(input)) return kAbsent;
  context.requireInput(input, denseStrides(context.input(input).shape));
  return input;
}

}  // namespace

Binding bindSoftmax(BindContext& context) {
  const bool logarithm = &context.call().def == &ops::log_softmax::kDef;
  return bindRows(context, {.name = "onednn/softmax",
                            .request = {.kind = logarithm ? Kind::LogSoftmax : Kind::Softmax},
                            .mask = ops::SoftmaxArgs::from(context.call().args).axisMask(context.input(0).rank()),
                            .after = markUndefinedRows});
}

Binding bindLayerNorm(BindContext& context) {
  using ops::LayerNormArgs;
  const LayerNormArgs args = LayerNormArgs::from(context.call().args);
  const auto epsilon = static_cast<float>(args.epsilon);
  if (!std::isnormal(epsilon)) return Declined{"without an epsilon, constant rows would become NaN"};
  const TensorDesc& x = context.call().input(0);
  const RowOp op{.name = "onednn/layer_norm",
                 .request = {.kind = Kind::LayerNorm, .epsilon = epsilon},
                 .mask = args.axisMask(x.rank()),
                 .scale = requireParameter(context, LayerNormArgs::kGain),
                 .shift = requireParameter(context, LayerNormArgs::kBias),
                 .before = subtractFirstOfRow};
  Strides alongRow = denseStrides(x.shape, cpu::orderWithInnermost(x, op.mask));
  for (size_t axis = 0; axis < alongRow.size(); ++axis) alongRow[axis] *= (op.mask >> axis) & 1;
  for (const size_t input : {op.scale, op.shift}) {
    if (input != kAbsent && !args.spread(context.input(input), x.shape).hasStrides(alongRow)) {
      return Declined{"the gain or the bias is not one row"};
    }
  }
  return bindRows(context, op);
}

Binding bindBatchNorm(BindContext& context) {
  using ops::BatchNormArgs;
  const BatchNormArgs args = BatchNormArgs::from(context.call().args);
  if (args.axes.size() > 1) return Declined{"the parameters span several axes"};
  const int axis = normalizeAxis(args.axes.empty() ? -1 : args.axes[0], context.input(0).rank());
  return bindRows(context, {.name = "onednn/batchnorm",
                            .request = {.kind = Kind::BatchNorm, .epsilon = static_cast<float>(args.epsilon)},
                            .mask = uint32_t{1} << axis,
                            .scale = args.hasGamma ? requireParameter(context, args.gammaInput()) : kAbsent,
                            .shift = args.hasBeta ? requireParameter(context, args.betaInput()) : kAbsent,
                            .mean = requireParameter(context, BatchNormArgs::kMean),
                            .variance = requireParameter(context, BatchNormArgs::kVariance)});
}

}  // namespace sd::onednn
