#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/sampling.h"

namespace sd::ops {
namespace {

using enum RoiAlignArgs::Input;

constexpr int64_t kMostSamples = 1 << 14;

TensorTypes inferPooled(const OpCall& call, int64_t columns) {
  const RoiAlignArgs args = RoiAlignArgs::from(call.args);
  const TensorDesc& x = imageInput(call, 2);
  const TensorDesc& boxes = inputOfType(call, kBoxes, floatInput(call, kX).dtype);
  if (x.shape[2] == 0 || x.shape[3] == 0) throw badShape("{} has no cells to pool", x);
  if (boxes.rank() != 2 || boxes.shape[1] != columns)
    throw badShape("the boxes must be [n,{}], not {}", columns, boxes);
  return {{x.dtype, {boxes.shape[0], x.shape[1], args.height, args.width}}};
}

TensorTypes inferAlign(const OpCall& call) {
  TensorTypes result = inferPooled(call, 4);
  if (integerInput(call, kImages).shape != Shape{result[0].shape[0]}) {
    throw badShape("{} is not one image for each box of {}", call.input(kImages), call.input(kBoxes));
  }
  return result;
}

// Calls pool(box, row, column, plane) for each result, where plane(image) is that result's channel of an image.
template <typename Pool>
void poolBins(const ReferenceArrays& arrays, const Pool& pool) {
  const Shape& in = arrays.inputs[kX].shape();
  const Shape& out = arrays.outputs[0].shape();
  const std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  std::vector<double> y(elementCount(out));
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t plane = i / (out[2] * out[3]);
    y[i] = pool(plane / in[1], i / out[3] % out[2], i % out[3], [&](int64_t image) {
      return &x[(normalizeIndex(image, in[0]) * in[1] + plane % in[1]) * in[2] * in[3]];
    });
  }
  storeValues(y, arrays.outputs[0]);
}

void referenceAlign(const OpCall& call, const ReferenceArrays& arrays) {
  const RoiAlignArgs args = RoiAlignArgs::from(call.args);
  const Shape& shape = call.input(kX).shape;
  const std::vector<double> boxes = valuesOf<double>(arrays.inputs[kBoxes]);
  const std::vector<int64_t> images = valuesOf<int64_t>(arrays.inputs[kImages]);
  poolBins(arrays, [&](int64_t box, int64_t row, int64_t column, const auto& planeOf) {
    const double* plane = planeOf(images[box]);
    const RoiAxis down(args, boxes[4 * box + 1], boxes[4 * box + 3], args.height, shape[2]);
    const RoiAxis across(args, boxes[4 * box], boxes[4 * box + 2], args.width, shape[3]);
    const int64_t samples = down.samples() * across.samples();
    double result = 0;
    for (int64_t i = 0; i < 4 * samples; ++i) {
      const RoiAxis::Sample y = down.sample(row, i / 4 / across.samples());
      const RoiAxis::Sample x = across.sample(column, i / 4 % across.samples());
      const double weight = y.weights[i / 2 % 2] * x.weights[i % 2];
      const double term = weight == 0 ? 0 : weight * plane[y.cells[i / 2 % 2] * shape[3] + x.cells[i % 2]];
      if (!args.maximum) result += term / static_cast<double>(samples);
      if (args.maximum && (i == 0 || term > result || std::isnan(term))) result = term;
    }
    return result;
  });
}

void referenceMaxPool(const OpCall& call, const ReferenceArrays& arrays) {
  const RoiAlignArgs args = RoiAlignArgs::from(call.args);
  const Shape& shape = call.input(kX).shape;
  const std::vector<double> boxes = valuesOf<double>(arrays.inputs[kBoxes]);
  const auto cellsOf = [&](const double* side, int64_t bin, int64_t bins, int64_t length) {
    const double start = std::round(side[0] * args.scale);
    const auto size = static_cast<float>(std::max(std::round(side[2] * args.scale) - start + 1, 1.0) / double(bins));
    const auto cell = [&](double at) { return std::clamp<int64_t>(convertElement<int64_t>(start + at), 0, length); };
    return std::pair(cell(std::floor(size * float(bin))), cell(std::ceil(size * float(bin + 1))));
  };
  poolBins(arrays, [&](int64_t box, int64_t row, int64_t column, const auto& planeOf) {
    const double* plane = planeOf(convertElement<int64_t>(boxes[5 * box]));
    const auto [top, bottom] = cellsOf(&boxes[5 * box + 2], row, args.height, shape[2]);
    const auto [left, right] = cellsOf(&boxes[5 * box + 1], column, args.width, shape[3]);
    double largest = top < bottom && left < right ? plane[top * shape[3] + left] : 0;
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t i = y * shape[3] + left; i < y * shape[3] + right; ++i) {
        if (plane[i] > largest || std::isnan(plane[i])) largest = plane[i];
      }
    }
    return largest;
  });
}

}  // namespace

RoiAlignArgs RoiAlignArgs::from(const OpArgs& args) {
  return {inRange(args.i(0, 1), 1, kMaxWindowSize, "the height"),
          inRange(args.i(1, 1), 1, kMaxWindowSize, "the width"),
          inRange(args.i(2, 0), 0, kMostSamples, "the number of samples"),
          args.t(0, 1),
          args.b(0, true),
          args.b(1, false)};
}

// In f32, as the models were trained: the number of samples jumps where a bin's size is whole.
RoiAxis::RoiAxis(const RoiAlignArgs& args, double from, double to, int64_t bins, int64_t length) : length_(length) {
  const auto position = [&](double side) {
    return static_cast<float>(side * args.scale) - (args.halfPixel ? 0.5F : 0);
  };
  start_ = position(from);
  const float size = position(to) - start_;
  binSize_ = (args.halfPixel ? size : std::max(size, 1.0F)) / static_cast<float>(bins);
  if (!std::isfinite(size) || (args.samples == 0 && binSize_ > kMostSamples)) {
    throw badArgument("a box from {} to {} is too large to sample", from, to);
  }
  samples_ = args.samples > 0 ? args.samples : static_cast<int64_t>(std::ceil(std::max(binSize_, 0.0F)));
}

RoiAxis::Sample RoiAxis::sample(int64_t bin, int64_t index) const {
  const float at = start_ + float(bin) * binSize_ + (float(index) + 0.5F) * binSize_ / float(samples_);
  if (std::isnan(at) || at < -1 || at > static_cast<float>(length_)) return {};
  const auto low = static_cast<int64_t>(std::max(at, 0.0F));
  if (low >= length_ - 1) return {{length_ - 1, length_ - 1}, {1, 0}};
  const float share = std::max(at, 0.0F) - static_cast<float>(low);
  return {{low, low + 1}, {1 - share, share}};
}

const OpDef roi_align::kDef{
    .name = "roi_align",
    .summary = "x, boxes, images: each box sampled on a grid. I: height, width, samples. T: scale. B: halfPixel, max",
    .minInputs = 3,
    .maxInputs = 3,
    .infer = inferAlign,
    .reference = referenceAlign,
    .outputOrder = [](const OpCall&, const TensorType&) { return channelsLastOrder(4); },
};

const OpDef roi_maxpool::kDef{
    .name = "roi_maxpool",
    .summary = "x, boxes: the maxima of each box's bins. I: height, width. T: scale",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = [](const OpCall& call) { return inferPooled(call, 5); },
    .reference = referenceMaxPool,
};

}  // namespace sd::ops
