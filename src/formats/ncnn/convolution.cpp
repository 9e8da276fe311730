#include "ops/declarable/convolution.h"

#include <utility>

#include "formats/ncnn/functions.h"
#include "formats/ncnn/quantization.h"
#include "ops/declarable/assembly.h"

namespace sd::formats::ncnn {
namespace {

using ops::PaddingMode;
using ops::WindowAxis;

constexpr int64_t kSameUpper = -233;
constexpr int64_t kSameLower = -234;

ops::ConvArgs readWindow(const LayerReader& layer, int spatialRank, bool isGrouped, bool isDynamic) {
  ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst, .groups = isGrouped ? layer.count(7, 1) : 1};
  WindowAxis& w = args.window[2];
  WindowAxis& h = args.window[1];
  w = {isDynamic ? 0 : layer.count(1), layer.count(3, 1), layer.count(2, 1), layer.integer(4)};
  w.padAfter = layer.integer(15, w.padBefore);
  if (spatialRank == 2) {
    h = {isDynamic ? 0 : layer.count(11, w.kernel), layer.count(13, w.stride), layer.count(12, w.dilation),
         layer.integer(14, w.padBefore)};
    h.padAfter = layer.integer(16, h.padBefore);
  }
  const std::array all{w.padBefore, w.padAfter, h.padBefore, h.padAfter};
  const std::span pads(all.data(), 2 * spatialRank);
  if (std::ranges::min(pads) >= 0) return args;
  if (std::ranges::count(pads, pads[0]) != std::ssize(pads) || (pads[0] != kSameUpper && pads[0] != kSameLower)) {
    throw badFile("the paddings {} must be all -233, all -234, or not negative", pads);
  }
  args.padding = pads[0] == kSameUpper ? PaddingMode::SameUpper : PaddingMode::SameLower;
  for (WindowAxis& axis : args.window) axis.padBefore = axis.padAfter = 0;
  return args;
}

// [out, in / groups, kernel...]. The file states only the first and the product.
Shape filterShape(const LayerReader& layer, const ops::ConvArgs& args, int spatialRank) {
  const int64_t count = layer.count(6);
  Shape shape{layer.count(0), 1};
  for (int i = 3 - spatialRank; i < 3; ++i) shape.push_back(args.window[i].kernel);
  checkShape(shape);
  if (count % elementCount(shape) != 0 || shape[0] % args.groups != 0) {
    throw badFile("{} weights do not suit {} channels in {} groups, with a kernel of {}", count, shape[0], args.groups,
                  Shape(shape.begin() + 2, shape.end()));
  }
  shape[1] = count / elementCount(shape);
  return shape;
}

// Our convolutions pad with zeros alone. This takes the padding out of `args`.
Term padWithValue(Term image, Term weights, ops::ConvArgs& args, int spatialRank, float value) {
  std::vector<graph::Sizes> pads(2 * (spatialRank + 2), 0);
  for (int i = 0; i < spatialRank; ++i) {
    WindowAxis& axis = args.window[3 - spatialRank + i];
    graph::Sizes& before = pads[2 + i];
    graph::Sizes& after = pads[4 + spatialRank + i];
    before = std::exchange(axis.padBefore, 0);
    after = std::exchange(axis.padAfter, 0);
    if (args.padding == PaddingMode::Explicit) continue;
    const Term last = image.size(2 + i) - 1;
    const Term total =
        ((weights.size(2 + i) - 1) * axis.dilation + last / axis.stride * axis.stride - last).max(last.scalar(0));
    before = total / 2;
    after = total - total / 2;
    if (args.padding == PaddingMode::SameLower) std::swap(before, after);
  }
  args.padding = PaddingMode::Explicit;
  return image.apply<ops::pad>({image.vector(pads)}, ops::PadArgs{.value = value}.encode());
}

Blob convolve(const LayerReader& layer, const Blob& x, Term weights, Term bias, ops::ConvArgs args, int spatialRank) {
  const ops::OpDef& op = spatialRank == 2 ? ops::conv2d::kDef : ops::conv1d::kDef;
  Term image = spatialRank == 2 ? x.image() : x.rank == 2 ? x.batched() : x.plain().reshape({1, -1, x.value.size(-1)});
  if (layer.real(18) != 0) image = padWithValue(image, weights, args, spatialRank, layer.real(18));
  return activated(layer, {image.applyAll(op, 1, {weights, bias}, args.encode(op))[0], spatialRank + 1, true});
}

Term dynamicBias(const LayerReader& layer) { return layer.flag(5) ? layer.input(2).plain().reshape({-1}) : Term(); }

template <int kSpatialRank, bool kIsGrouped>
void convolution(LayerReader& layer) {
  const bool isDynamic = layer.flag(19);
  const ops::ConvArgs args = readWindow(layer, kSpatialRank, kIsGrouped, isDynamic);
  const Blob& x = layer.input();
  if (isDynamic)
    return layer.output(convolve(layer, x, layer.input(1).plain(), dynamicBias(layer), args, kSpatialRank));

  const Shape shape = filterShape(layer, args, kSpatialRank);
  const int64_t groupScales = layer.integer(8) % 100 == 1 ? args.groups : 1;
  const Filter filter(layer, shape, layer.flag(5), kSpatialRank == 1 ? 0 : kIsGrouped ? groupScales : shape[0], true);
  Blob y = filter.leave(convolve(layer, filter.enter(x), filter.weights, filter.bias, args, kSpatialRank));
  // In older files, a 1x1 convolution takes a vector to a vector.
  if (kSpatialRank == 2 && !kIsGrouped && shape[2] * shape[3] == 1 && x.rank <= 1) {
    const Term rank = x.byRank([](int rank) { return Term::Integers{rank == 1 ? 1 : 3}; });
    y = {y.value.reshape({y.value.sizes(1).slice(0, 0, rank)}), x.rank, false, y.isQuantized};
  }
  layer.output(y);
}

template <bool kIsGrouped>
void deconvolution(LayerReader& layer) {
  const bool isDynamic = layer.flag(28);
  ops::ConvArgs args = readWindow(layer, 2, kIsGrouped, isDynamic);
  args.outputPadding = {0, layer.integer(19, layer.integer(18)), layer.integer(18)};
  const PaddingMode cutMode = std::exchange(args.padding, PaddingMode::Explicit);
  Term weights = isDynamic ? layer.input(1).plain() : Term();
  Term bias = isDynamic ? dynamicBias(layer) : Term();
  if (!isDynamic) {
    const Shape shape = filterShape(layer, args, 2);
    const Filter filter(layer, shape, layer.flag(5), 0, false);
    weights = filter.weights.reshape({args.groups, -1, shape[1], shape[2], shape[3]})
                  .permute({0, 2, 1, 3, 4})
                  .reshape({args.groups * shape[1], -1, shape[2], shape[3]});
    bias = filter.bias;
  }
  const Term whole = layer.input().image().apply<ops::deconv2d>({weights, bias}, args.encode(ops::deconv2d::kDef));
  Blob y = activated(layer, imageBlob(whole));
  const Shape wanted{layer.integer(21, layer.integer(20)), layer.integer(20)};
  for (int i = 0; i < 2 && cutMode != PaddingMode::Explicit && std::ranges::min(wanted) > 0; ++i) {
    const Term excess = whole.size(2 + i) - wanted[i];
    const Term first = cutMode == PaddingMode::SameUpper ? excess / 2 : excess - excess / 2;
    y.value = y.value.slice(2 + i, first, first + wanted[i]);
  }
  layer.output(y);
}

constexpr Translator kTranslators[] = {
    {"Convolution", convolution<2, false>},         {"Convolution1D", convolution<1, false>},
    {"ConvolutionDepthWise", convolution<2, true>}, {"ConvolutionDepthWise1D", convolution<1, true>},
    {"Deconvolution", deconvolution<false>},        {"DeconvolutionDepthWise", deconvolution<true>},
};

}  // namespace

std::span<const Translator> convolutionTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
