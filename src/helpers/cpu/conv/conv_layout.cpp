#include "helpers/cpu/conv/conv_layout.h"

namespace sd::cpu {
namespace {

using ops::ConvArgs;

Strides channelsInnermost(const TensorDesc& image, bool channelsLast) {
  return denseStrides(image.shape, channelsLast ? axisOrder(image.rank()) : channelsLastOrder(image.rank()));
}

std::optional<PixelRows> asPixelRows(const TensorDesc& image, const ops::ConvProblem& problem) {
  const TensorDesc last = problem.channelsLast ? image : image.permuted(channelsLastOrder(image.rank()));
  const int64_t channels = last.shape.back();
  const std::optional<TensorDesc> rows = last.reshaped({problem.batch, problem.outputPixels(), channels});
  if (!rows || (channels > 1 && rows->strides[2] != 1)) return std::nullopt;
  return PixelRows{rows->strides[0], rows->strides[1]};
}

}  // namespace

ConvLayout::ConvLayout(BindContext& context, const ops::ConvProblem& problem)
    : problem(problem),
      isa(context.isa()),
      input(ops::ImageStrides::of(context.input(ConvArgs::kImage), problem.channelsLast)),
      hasBias(context.call().has(ConvArgs::kBias)),
      hasResidual(context.call().has(ConvArgs::kResidual)) {
  const int64_t channels = problem.groups * problem.outChannels;
  const PixelRows dense{problem.outputPixels() * channels, channels};
  const Strides denseStrides = channelsInnermost(context.output(), problem.channelsLast);
  const std::optional<PixelRows> outputRows = asPixelRows(context.output(), problem);
  if (!outputRows) context.requireOutput(0, denseStrides);
  output = outputRows.value_or(dense);
  if (hasResidual) {
    const std::optional<PixelRows> residualRows = asPixelRows(context.input(ConvArgs::kResidual), problem);
    if (!residualRows) context.requireInput(ConvArgs::kResidual, denseStrides);
    residual = residualRows.value_or(dense);
  }
  if (hasBias) context.requireInput(ConvArgs::kBias, sd::denseStrides(context.input(ConvArgs::kBias).shape));
  if (problem.groups * problem.inChannels == 1) input.channel = 1;
}

void ConvLayout::requireContiguousChannels(BindContext& context) {
  if (input.channel == 1) return;
  context.requireInput(ConvArgs::kImage, channelsInnermost(context.input(ConvArgs::kImage), problem.channelsLast));
  input = ops::ImageStrides::of(context.input(ConvArgs::kImage), problem.channelsLast);
}

std::string ConvLayout::recipe(std::string_view algorithm) const {
  return formatText("{}/{}{}{}", algorithm, isa, problem.weights.shape, problem.weights.strides);
}

blas::Epilogue<float> ConvLayout::epilogue(const RunContext& run, int64_t image, int64_t pixel, int64_t channel) const {
  blas::Epilogue<float> result{.addendRowStride = residual.pixel, .activation = problem.activation};
  if (hasBias) result.bias = run.input<float>(ConvArgs::kBias) + channel;
  if (hasResidual) {
    result.addend = run.input<float>(ConvArgs::kResidual) + image * residual.batch + pixel * residual.pixel + channel;
  }
  return result;
}

int64_t ConvLayout::tapOffset(int64_t tap) const {
  int64_t offset = 0;
  for (int axis = 2; axis >= 0; tap /= problem.window[axis--].kernel) {
    offset += tap % problem.window[axis].kernel * problem.weights.strides[3 + axis];
  }
  return offset;
}

}  // namespace sd::cpu
