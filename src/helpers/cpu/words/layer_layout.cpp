#include "helpers/cpu/words/layer_layout.h"

namespace sd::cpu {
namespace {

using enum ops::LayerArgs::Input;

// Planes are joined into words only where a tile's rows of all of them fit in L1, as in a network's first layer.
constexpr int64_t kMaxPlanes = 16;

AxisOrder channelsInnermost(const ops::LayerProblem& problem, int rank) {
  return problem.channelsLast ? axisOrder(rank) : channelsLastOrder(rank);
}

// The stride in bytes from one pixel of any image to the next, if there is one and the channels are contiguous.
std::optional<int64_t> pixelStride(const ops::LayerProblem& problem, const TensorDesc& image) {
  const TensorDesc last = image.permuted(channelsInnermost(problem, image.rank()));
  const int64_t channels = last.shape.back();
  const std::optional<TensorDesc> rows = last.reshaped({last.length() / channels, channels});
  if (!rows || (channels > 1 && rows->strides[1] != 1)) return std::nullopt;
  return rows->strides[0] * sizeOf(image.dtype);
}

Strides denseRows(const ops::LayerProblem& problem, const Shape& shape) {
  return denseStrides(shape, channelsInnermost(problem, static_cast<int>(shape.size())));
}

// As u8, which is how the kernels see activations.
int32_t zeroPoint(words::PerColumn<uint8_t> zero, DataType type) {
  return *zero.data ^ (type == DataType::INT8 ? 0x80 : 0);
}

}  // namespace

std::optional<LayerLayout> LayerLayout::of(BindContext& context, const ops::LayerProblem& problem, size_t bias,
                                           size_t addend) {
  if (context.call().has(addend) && !pixelStride(problem, context.input(addend).broadcastTo(problem.resultShape))) {
    if (context.input(addend).shape != problem.resultShape) return std::nullopt;
    context.requireInput(addend, denseRows(problem, problem.resultShape));
  }
  return LayerLayout(context, problem, bias, addend);
}

LayerLayout::LayerLayout(BindContext& context, const ops::LayerProblem& problem, size_t bias, size_t addend)
    : problem(problem),
      isa(context.isa()),
      factors(isFloating(problem.weights.dtype) ? words::Factors::Halves : words::Factors::Bytes),
      xType(context.input(kX).dtype),
      bias_(bias),
      addend_(addend),
      resultType_(context.output().dtype) {
  const ops::OpCall& call = context.call();
  for (size_t i = kBias; i < steps_.size(); ++i) {
    steps_[i] = !call.has(i) ? -1 : (call.input(i).length() > 1 ? 1 : 0);
    if (call.has(i) && i != addend) context.requireInput(i, denseStrides(call.input(i).shape));
  }
  if (call.has(bias)) biasType_ = call.input(bias).dtype;
  if (call.has(kStepZero)) stepType_ = call.input(kStepZero).dtype;
  if (call.has(addend)) {
    addendType_ = call.input(addend).dtype;
    addendStride_ = pixelStride(problem, context.input(addend).broadcastTo(problem.resultShape)).value_or(0);
  }
  if (!pixelStride(problem, context.output())) context.requireOutput(0, denseRows(problem, problem.resultShape));
  resultStride_ = pixelStride(problem, context.output()).value_or(0);
  if (!hasBytes() || resultType_ == DataType::BFLOAT16) isa = words::isaForHalves(isa);
  layOutInput(context);
}

void LayerLayout::layOutInput(BindContext& context) {
  const int64_t size = sizeOf(xType);
  const auto strides = [&] { return ops::ImageStrides::of(context.input(kX), problem.channelsLast); };
  const int64_t channels = problem.groups * problem.inChannels;
  bool fits = pixelStride(problem, context.input(kX)).has_value();
  if (!fits && !problem.isMatmul) {
    const bool isPlanar = strides().spatial[2] == 1 && problem.groups == 1 && channels <= kMaxPlanes;
    fits = strides().channel == 1 || channels == 1 || isPlanar;
  }
  if (!fits) context.requireInput(kX, denseRows(problem, context.input(kX).shape));

  const std::optional<int64_t> stride = pixelStride(problem, context.input(kX));
  const bool isPointwise = std::ranges::all_of(problem.window, [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padBefore == 0 && axis.input == axis.output;
  });
  if (stride && isPointwise) {
    problem.window = {{{}, {}, {.input = rows(), .output = rows()}}};
    problem.batch = 1;
    input = {.channel = size, .spatial = {0, 0, *stride}};
    return;
  }
  input = strides();
  if (channels == 1) input.channel = 1;
  for (int64_t* step : {&input.batch, &input.channel, &input.spatial[0], &input.spatial[1], &input.spatial[2]}) {
    *step *= size;
  }
  skipUnreadPixels();
}

// Or a strided pointwise layer would stage four times the pixels that it reads.
void LayerLayout::skipUnreadPixels() {
  for (int i = 0; i < (input.channel == sizeOf(xType) ? 3 : 2); ++i) {
    ops::WindowAxis& axis = problem.window[i];
    if (axis.kernel > 1 || axis.padBefore != 0 || axis.source(axis.output - 1, 0) >= axis.input) continue;
    input.spatial[i] *= axis.stride;
    axis = {.input = axis.output, .output = axis.output};
  }
}

words::Scaling LayerLayout::scaling(const RunContext& run) const {
  words::Scaling scaling{.isa = isa,
                         .factors = factors,
                         .depth = problem.inChannels * problem.taps(),
                         .xZero = zeroPoint(parameter<uint8_t>(run, kXZero), xType),
                         .rowsHaveZeros = quantizesRows(),
                         .wZero = parameter<uint8_t>(run, kWZero),
                         .wFlip = static_cast<uint8_t>(problem.weights.dtype == DataType::UINT8 ? 0x80 : 0),
                         .xScale = problem.alpha * *parameter<float>(run, kXScale).data,
                         .wScale = parameter<float>(run, kWScale),
                         .addendZero = zeroPoint(parameter<uint8_t>(run, kAddendZero), addendType_),
                         .addendScale = parameter<float>(run, kAddendScale),
                         .beta = problem.beta,
                         .activation = problem.activation,
                         .yScale = parameter<float>(run, kYScale),
                         .yZero = zeroPoint(parameter<uint8_t>(run, kYZero), resultType_)};
  if (steps_[bias_] >= 0 && biasType_ == DataType::INT32) scaling.sumBias = run.input<int32_t>(bias_);
  if (steps_[bias_] >= 0 && biasType_ == DataType::FLOAT32) scaling.bias = run.input<float>(bias_);
  if (steps_[kStep] >= 0) {
    scaling.step = *run.input<float>(kStep);
    scaling.lowestStep = static_cast<float>(-zeroPoint(parameter<uint8_t>(run, kStepZero), stepType_));
  }
  return scaling;
}

words::Rows LayerLayout::addend(const RunContext& run) const {
  return {steps_[addend_] < 0 ? nullptr : run.inputs[addend_], addendStride_, addendType_};
}

std::optional<std::vector<int>> LayerLayout::knownWeightZeros(const BindContext& context) const {
  if (context.call().has(kWZero) && !context.isConstant(kWZero)) return std::nullopt;
  std::vector<int> zeros(problem.columns());
  if (context.call().has(kWZero)) {
    const NDArray& given = context.call().value(kWZero);
    zeros = given.view(given.desc().broadcastTo({problem.columns()})).toVector<int>();
  }
  for (int& zero : zeros) zero -= problem.weights.dtype == DataType::UINT8 ? 128 : 0;
  return zeros;
}

}  // namespace sd::cpu
