#include "helpers/vulkan/kernels/product.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"

namespace sd::vulkan {
namespace {

using ops::ConvAlgorithm;
using ops::ConvProblem;

// As [batch, depth, height, width, channel].
Array asImage(const Array& array, bool channelsLast) {
  if (!array) return array;
  const auto [batch, channel, spatial] = ops::ImageStrides::of(array, channelsLast);
  Shape shape{array.shape[0], 1, 1, 1, channelsLast ? array.shape.back() : array.shape[1]};
  std::copy_n(array.shape.begin() + (channelsLast ? 1 : 2), array.rank() - 2, shape.end() + 1 - array.rank());
  return array.viewed({{array.dtype, shape}, {batch, spatial[0], spatial[1], spatial[2], channel}});
}

// As [group, batch, depth, height, width, channel].
Array byGroup(const Array& image, int64_t groups) {
  if (!image) return image;
  Array array = image;
  array.shape.back() /= groups;
  array.shape.insertAt(0, groups);
  array.strides.insertAt(0, array.shape.back() * array.strides.back());
  return array;
}

enum class Channelwise { Depthwise, Maximum, Average };

void slideOverChannels(Builder& builder, const Operands& images, Channelwise kind, const ops::Window& window,
                       const Activation& activation, ops::PoolDivisor divisor = {}) {
  constexpr int64_t kMostCellsInRegisters = 14;
  constexpr int64_t kThreadsPerUnit = 512;
  const ops::WindowAxis& across = window[2];
  const Array& result = images[kResult];
  const auto threadsFor = [&](int64_t pixels) {
    return result.shape[0] * result.shape[1] * result.shape[2] * ceilDiv(across.output, pixels) *
           ceilDiv(result.shape[4], 4);
  };
  int64_t pixels = across.dilation == 1 && across.stride < across.kernel ? 4 : 1;
  while (pixels > 1 && ((pixels - 1) * across.stride + across.kernel > kMostCellsInRegisters ||
                        pixels > across.output || threadsFor(pixels) < kThreadsPerUnit * properties().computeUnits)) {
    pixels /= 2;
  }
  builder.dispatch("channelwise", images, Grid::ofThreads(threadsFor(pixels)),
                   parametersOf({.activation = activation}, window).add(kind, pixels, divisor));
}

std::string_view bindPool(Builder& builder) {
  const auto p = ops::PoolProblem::from(builder.call());
  slideOverChannels(
      builder, {asImage(builder.floatOutput(), p.channelsLast), asImage(builder.floatInput(0), p.channelsLast)},
      p.kind == ops::PoolKind::Max ? Channelwise::Maximum : Channelwise::Average, p.window, {}, p.divisor);
  return "vulkan/pooling";
}

// The operands are images, and the weights are [group, depth, height, width, input channel, output channel].
class Convolution {
 public:
  explicit Convolution(Builder& builder) : builder_(builder), p_(ConvProblem::from(builder.call())) {
    const Array result = asImage(builder.floatOutput(), p_.channelsLast);
    const Array weights = builder.floatInput(ops::ConvArgs::kWeights);
    const Array bias = builder.reshaped(builder.floatInput(ops::ConvArgs::kBias), {result.shape.back()});
    operands_ = {result, asImage(builder.floatInput(ops::ConvArgs::kImage), p_.channelsLast),
                 weights.viewed(p_.weights.permuted({0, 3, 4, 5, 2, 1})),
                 asImage(builder.floatInput(ops::ConvArgs::kResidual), p_.channelsLast),
                 bias ? bias.viewed(bias.broadcastTo(result.shape)) : bias};
  }

  std::string_view bind() {
    builder_.kernel().flops = p_.flops();
    if (p_.inChannels == 1 && p_.outChannels == 1 && !p_.transposed) return depthwise();
    if (const int64_t tile = winogradTile(); tile > 0) return winograd(tile);
    return implicitProduct();
  }

 private:
  Array packedAs(const Array& weights, Shape leading) {
    const Array packed = builder_.weights(weights);
    leading.push_back(packed.shape.back());
    return packed.viewed(TensorDesc::dense({packed.dtype, leading}));
  }

  std::string_view depthwise() {
    Array& weights = operands_[kRight];
    weights = packedAs(weights.viewed(weights.permuted({1, 2, 3, 4, 5, 0})), {p_.taps()});
    slideOverChannels(builder_, operands_, Channelwise::Depthwise, p_.window, p_.activation);
    return "vulkan/depthwise";
  }

  std::string_view implicitProduct() {
    const Shape matrices{p_.groups, p_.batch * p_.outputPixels(), p_.outChannels};
    const auto asMatrices = [&](size_t slot) {
      return builder_.reshaped(byGroup(operands_[slot], p_.groups), matrices);
    };
    const Array image = byGroup(operands_[kLeft], p_.groups);
    const int64_t depth = p_.taps() * p_.inChannels;
    Product product{{Array(), image.viewed(image.permuted({1, 0, 2, 3, 4, 5})),
                     packedAs(operands_[kRight], {p_.groups, depth}), asMatrices(kAddend), asMatrices(kBias)},
                    depth,
                    {.activation = p_.activation},
                    p_.transposed ? Product::Form::TransposedConvolution : Product::Form::Convolution,
                    p_.window,
                    p_.inChannels};
    // A pointwise layer is a plain product, whose rows need no tests against the image's edges.
    const auto isPointwise = [](const ops::WindowAxis& a) {
      return a.kernel == 1 && a.stride == 1 && a.padBefore == 0 && a.input == a.output;
    };
    if (const auto rows = image.reshaped({p_.groups, p_.batch * p_.inputPixels(), p_.inChannels});
        rows && std::ranges::all_of(p_.window, isPointwise)) {
      product = {product.operands, depth, product.epilogue};
      product.operands[kLeft] = image.viewed(*rows);
    }
    std::string_view name;
    builder_.writeReshaped(byGroup(operands_[kResult], p_.groups), matrices, [&](const Array& result) {
      product.operands[kResult] = result;
      name = multiply(builder_, product);
    });
    return name;
  }

  int64_t patches(int64_t tile) const {
    return p_.batch * ceilDiv(p_.window[1].output, tile) * ceilDiv(p_.window[2].output, tile);
  }

  // The side of the tile of results that a patch gives, or 0. In f16 the transforms would cost too many digits.
  int64_t winogradTile() const {
    const auto fits = [](const ops::WindowAxis& a) { return a.kernel == 3 && a.stride == 1 && a.dilation == 1; };
    if (p_.transposed || p_.groups != 1 || p_.window[0] != ops::WindowAxis() || !fits(p_.window[1]) ||
        !fits(p_.window[2]) || operands_[kRight].memory != Memory::Constant ||
        operands_[kRight].dtype != DataType::FLOAT32 || builder_.isHalfPrecision() ||
        (p_.algorithm != ConvAlgorithm::Auto && p_.algorithm != ConvAlgorithm::Winograd)) {
      return 0;
    }
    // Weights come from the device's memory, which is about three times slower than its cache.
    const int64_t weightsPerTap = 3 * p_.inChannels * p_.outChannels;
    double least = p_.algorithm == ConvAlgorithm::Winograd
                       ? std::numeric_limits<double>::infinity()
                       : costOfProduct(1, p_.batch * p_.outputPixels(), p_.outChannels, 9 * p_.inChannels) +
                             costOfPass(9 * weightsPerTap);
    int64_t best = 0;
    for (const int64_t tile : {2, 4}) {
      const int64_t cells = (tile + 2) * (tile + 2);
      const int64_t transformed = cells * patches(tile);
      if (4 * transformed * std::max(p_.inChannels, p_.outChannels) >= properties().maxBindingBytes / 2) continue;
      const double cost = costOfProduct(cells, patches(tile), p_.outChannels, p_.inChannels) +
                          costOfPass(cells * weightsPerTap) + costOfPass(2 * transformed * p_.inChannels) +
                          costOfPass(2 * transformed * p_.outChannels);
      if (cost < least) std::tie(least, best) = std::pair(cost, tile);
    }
    return best;
  }

  // G w G' as one matrix on the nine taps, for the points 0, 1, -1, then 2 and -2 for the larger tile, and infinity.
  static NDArray winogradMixing(int64_t tile) {
    using Rows = std::vector<std::array<double, 3>>;
    const Rows g = tile == 2 ? Rows{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}
                             : Rows{{0.25, 0, 0},
                                    {-1. / 6, -1. / 6, -1. / 6},
                                    {-1. / 6, 1. / 6, -1. / 6},
                                    {1. / 24, 1. / 12, 1. / 6},
                                    {1. / 24, -1. / 12, 1. / 6},
                                    {0, 0, 1}};
    const int64_t side = tile + 2;
    NDArray mixing = NDArray::allocate({DataType::FLOAT32, {side * side, 9}});
    for (int64_t cell = 0; cell < side * side; ++cell) {
      for (int64_t tap = 0; tap < 9; ++tap) mixing.p({cell, tap}, g[cell / side][tap / 3] * g[cell % side][tap % 3]);
    }
    return mixing;
  }

  std::string_view winograd(int64_t tile) {
    const int64_t cells = (tile + 2) * (tile + 2);
    const int64_t count = patches(tile);
    const Array weights =
        builder_.weights(operands_[kRight], winogradMixing(tile), {cells, p_.inChannels, p_.outChannels});
    const Array before = builder_.scratch({DataType::FLOAT32, {cells, count, p_.inChannels}});
    const Array after = builder_.scratch({DataType::FLOAT32, {cells, count, p_.outChannels}});
    builder_.dispatch("winograd_input", {before, operands_[kLeft]}, Grid::ofThreads(count * ceilDiv(p_.inChannels, 4)),
                      parametersOf({}, p_.window).add(tile, count));
    multiply(builder_, {{after, before, weights}, p_.inChannels});
    builder_.dispatch("winograd_output", {operands_[kResult], after, {}, operands_[kAddend], operands_[kBias]},
                      Grid::ofThreads(count * ceilDiv(p_.outChannels, 4)),
                      parametersOf({.activation = p_.activation}, p_.window).add(tile, count));
    return "vulkan/winograd";
  }

  Builder& builder_;
  const ConvProblem p_;
  Operands operands_;
};

}  // namespace

void addWindowKernels(KernelTable& table) {
  using namespace ops;
  for (const OpDef* op : {&conv1d::kDef, &conv2d::kDef, &conv3dnew::kDef, &depthwise_conv2d::kDef, &deconv1d::kDef,
                          &deconv2d::kDef, &deconv3d::kDef}) {
    table[op] = [](Builder& builder) { return Convolution(builder).bind(); };
  }
  for (const OpDef* op : {&maxpool1d::kDef, &maxpool2d::kDef, &maxpool3dnew::kDef, &avgpool1d::kDef, &avgpool2d::kDef,
                          &avgpool3dnew::kDef}) {
    table[op] = bindPool;
  }
}

}  // namespace sd::vulkan
