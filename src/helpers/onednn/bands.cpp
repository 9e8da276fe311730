#include "helpers/onednn/bands.h"

#include "helpers/library/tiled_product.h"

namespace sd::onednn {
namespace {

// Enough to hide the cost of a call, and few enough that a band stays in L2.
constexpr int64_t kBandPixels = 512;

Tensor image(int64_t channels, const Shape& size) {
  Shape shape{1, channels};
  for (const int64_t length : size) shape.push_back(length);
  return denseTensor(shape, channelsLastOrder(static_cast<int>(shape.size())));
}

}  // namespace

Tensor Band::result(int64_t channels) const { return image(channels, size); }

std::vector<Band> bandsOf(const ops::Window& window, int axes, int64_t channels) {
  const std::span<const ops::WindowAxis> used = std::span(window).last(axes);
  Band whole{};
  Shape inputSize;
  for (int i = 0; i < axes; ++i) {
    const ops::WindowAxis& axis = used[i];
    const int64_t lastStart = axis.source(axis.output - 1, 0);
    if (axis.padBefore < 0 || axis.padBefore >= axis.extent() || lastStart >= axis.input) return {};
    whole.request.kernel[i] = axis.kernel;
    whole.request.stride[i] = axis.stride;
    whole.request.dilation[i] = axis.dilation;
    whole.request.padBefore[i] = axis.padBefore;
    whole.request.padAfter[i] = std::max<int64_t>(lastStart + axis.extent() - axis.input, 0);
    whole.size.push_back(axis.output);
    inputSize.push_back(axis.input);
  }
  const ops::WindowAxis& outer = used[0];
  const int64_t inputRow = elementCount(inputSize) / outer.input, outputRow = elementCount(whole.size) / outer.output;
  const int64_t rows = library::partLength(outer.output, ceilDiv(kBandPixels, outputRow), 1);
  std::vector<Band> bands;
  for (int64_t row = 0; row < outer.output; row += rows) {
    Band& band = bands.emplace_back(whole);
    band.size[0] = std::min(rows, outer.output - row);
    const int64_t begin = outer.source(row, 0), end = outer.source(row + band.size[0] - 1, 0) + outer.extent();
    band.request.padBefore[0] = std::max<int64_t>(-begin, 0);
    band.request.padAfter[0] = std::max<int64_t>(end - outer.input, 0);
    inputSize[0] = end - begin - band.request.padBefore[0] - band.request.padAfter[0];
    band.request.source = image(channels, inputSize);
    band.firstInputPixel = std::max<int64_t>(begin, 0) * inputRow;
    band.firstOutputPixel = row * outputRow;
  }
  return bands;
}

Strides pixelStrides(const Shape& image, bool channelsLast) {
  return channelsLast ? denseStrides(image) : denseStrides(image, channelsLastOrder(static_cast<int>(image.size())));
}

}  // namespace sd::onednn
