#include "ops/declarable/convolution.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::ConvAlgorithm;
using ops::ConvArgs;

constexpr double kTolerance = 2e-5;
// The transforms multiply by up to 8 and then cancel, which costs about one digit.
constexpr double kWinogradTolerance = 2e-4;

struct Case {
  Shape image;  // batch, channels, then the spatial axes
  int64_t outputs;
  ops::WindowAxis window;  // on every axis
  int64_t groups = 1;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;
  bool transposed = false;
};

// Draws the bias, the residual and the activation at random.
void check(const Case& c, std::string_view kernel, double tolerance = kTolerance) {
  const size_t rank = c.image.size() - 2;
  const ops::OpDef* const kOps[2][3] = {{&ops::conv1d::kDef, &ops::conv2d::kDef, &ops::conv3dnew::kDef},
                                        {&ops::deconv1d::kDef, &ops::deconv2d::kDef, &ops::deconv3d::kDef}};
  const ops::OpDef& op = *kOps[c.transposed ? 1 : 0][rank - 1];
  const Activation activations[] = {{}, Activation::clamp(-0.5F, 2), {Activation::Kind::Swish}};
  ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst,
                .groups = c.groups,
                .activation = activations[randomInt(0, 2)],
                .algorithm = c.algorithm};
  Shape weights = c.transposed ? Shape{c.image[1], c.outputs / c.groups} : Shape{c.outputs, c.image[1] / c.groups};
  for (size_t axis = 3 - rank; axis < 3; ++axis) {
    args.window[axis] = c.window;
    weights.push_back(c.window.kernel);
  }
  std::vector<NDArray> inputs{random(c.image), random(weights, DataType::FLOAT32, -0.5, 0.5)};
  const int64_t extras = randomInt(0, 3);
  if (extras > 0) inputs.push_back(random({c.outputs}));
  if (extras > 2) inputs.push_back(random(evaluate(op, inputs, args.encode(op)).shape()));
  SCOPED_TRACE(
      formatText("{} on {} with weights {} and arguments {}", op.name, c.image, weights, args.encode(op).iArgs));
  expectKernelsMatchReference(op, inputs, args.encode(op), tolerance, kernel);
}

ops::WindowAxis randomWindow() {
  return {randomInt(1, 4), randomInt(1, 3), randomInt(1, 2), randomInt(0, 2), randomInt(0, 2)};
}

Shape randomImage(int64_t channels) {
  Shape image{randomInt(1, 2), channels};
  for (int64_t axes = randomInt(1, 3); axes > 0; --axes) image.push_back(randomInt(7, image.size() == 2 ? 12 : 8));
  return image;
}

TEST(ConvolutionKernels, PointwiseMatchesWithAnyStride) {
  check({{1, 24, 14, 14}, 58, {1}}, "cpu/pointwise");
  check({{3, 40, 7, 7}, 200, {1}}, "cpu/pointwise");
  check({{2, 20, 41, 39}, 17, {1, 2}}, "cpu/pointwise");
  check({{1, 1100, 3, 3}, 70, {1}}, "cpu/pointwise");
  check({{1, 30, 1, 1}, 9, {1}}, "cpu/pointwise");
}

TEST(ConvolutionKernels, WideLayersMatchWithQuietAndEmptyPatches) {
  check({{2, 200, 5, 5}, 210, {1, 2}}, "cpu/");
  check({{1, 160, 19}, 130, {7, 1, 2, 6, 6}}, "cpu/");
  NDArray image = random({1, 48, 13, 9}, DataType::FLOAT32, -0.01, 0.01);
  image.slice(2, 0, 4).assign(0);
  image.slice(2, 9, 13).assign(random({1, 48, 4, 9}));
  ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst};
  args.window[1] = args.window[2] = {3, 2, 1, 1, 1};
  expectKernelsMatchReference(ops::conv2d::kDef, {image, random({150, 48, 3, 3}, DataType::FLOAT32, -0.5, 0.5)},
                              args.encode(ops::conv2d::kDef), kTolerance, "cpu/");
}

TEST(ConvolutionKernels, SmallGroupsMatchOnRandomWindows) {
  for (int round = 0; round < 18; ++round) {
    const int64_t channels = round == 0 ? 272 : 16 * randomInt(2, 3);
    check({round == 0 ? Shape{1, channels, 8, 8} : randomImage(channels), channels, randomWindow(),
           channels / (4 << round % 2)},
          "cpu/");
  }
  check({{1, 32, 5, 19}, 32, {3, 1, 1, 1, 1}, 8},
        bestIsa() >= Isa::Avx2 && bestIsa() != Isa::Neon ? "cpu/grouped" : "cpu/");
}

TEST(ConvolutionKernels, IndirectAndIm2colMatchOnRandomWindows) {
  for (int round = 0; round < 40; ++round) {
    const int64_t groups = randomInt(1, 2);
    check({randomImage(groups * randomInt(1, 5)), groups * randomInt(1, 20), randomWindow(), groups,
           round % 2 == 0 ? ConvAlgorithm::Indirect : ConvAlgorithm::Im2col},
          round % 2 == 0 ? "cpu/" : "cpu/im2col");
  }
  check({{2, 2, 9, 40, 40}, 3, {3, 1, 1, 1, 1}}, "cpu/indirect");
  check({{2, 60, 5000}, 2, {5, 1, 3, 6, 6}}, "cpu/indirect");
  check({{1, 3, 45, 47}, 32, {7, 2, 1, 3, 3}}, "cpu/indirect");
  check({{2, 64, 11, 12}, 6, {5, 1, 1, 2, 2}, 2}, "cpu/indirect");
  check({{1, 128, 9, 9}, 70, {3, 2, 1, 1, 1}}, "cpu/indirect");
}

TEST(ConvolutionKernels, WinogradMatchesOnPartialTilesAndVectors) {
  for (int round = 0; round < 24; ++round) {
    const int64_t groups = round % 4 == 0 ? 2 : 1;
    check({{randomInt(1, 2), groups * randomInt(1, 35), randomInt(3, 15), randomInt(3, 15)},
           groups * randomInt(1, 35),
           {3, 1, 1, randomInt(0, 2), randomInt(0, 2)},
           groups,
           ConvAlgorithm::Winograd},
          "cpu/winograd", kWinogradTolerance);
  }
  check({{1, 32, 36, 36}, 32, {3, 1, 1, 1, 1}}, "cpu/winograd", kWinogradTolerance);
}

TEST(ConvolutionKernels, DepthwiseMatchesAtEveryWidth) {
  for (const auto& [kernel, stride] : {std::pair{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}}) {
    for (const int64_t width : {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 19}) {
      const int64_t channels = randomInt(16, 40);
      const int64_t before = width < kernel ? kernel / 2 : randomInt(0, kernel / 2);
      check({{1, channels, std::min<int64_t>(width, 8), width},
             channels,
             {kernel, stride, 1, before, kernel / 2},
             channels},
            "cpu/depthwise");
    }
  }
  check({{1, 12, 9, 21}, 12, {3, 1, 1, 1, 1}, 12}, "cpu/depthwise");
  check({{1, 200, 14, 14}, 200, {5, 1, 1, 2, 2}, 200}, "cpu/depthwise");
}

TEST(ConvolutionKernels, DepthwiseMatchesOnRandomWindows) {
  for (int round = 0; round < 16; ++round) {
    const int64_t channels = randomInt(1, 70);
    check({randomImage(channels), channels, randomWindow(), channels}, "cpu/depthwise");
  }
  check({{1, 6, 9, 9}, 18, {3, 1, 1, 1, 1}, 6}, "cpu/");
}

TEST(ConvolutionKernels, TransposedMatchesOnRandomWindows) {
  for (int round = 0; round < 16; ++round) {
    const int64_t groups = randomInt(1, 2);
    check({randomImage(groups * randomInt(1, 4)), groups * randomInt(1, 5), randomWindow(), groups, {}, true},
          "cpu/transposed");
  }
  check({{1, 20, 250}, 37, {4, 2, 1, 1, 1}, 1, {}, true}, "cpu/transposed");
}

TEST(ConvolutionKernels, ReadEveryWeightFormatInChannelsLast) {
  const Shape weights[] = {{3, 3, 20, 24}, {24, 20, 3, 3}, {24, 3, 3, 20}};
  const Shape depthwiseWeights[] = {{3, 3, 20, 1}, {1, 20, 3, 3}, {1, 3, 3, 20}};
  for (int64_t format = 0; format < 3; ++format) {
    // With stride 4, libnd4j's "same" padding is negative.
    for (const int64_t stride : {1, 2, 4}) {
      const ops::OpArgs args{.iArgs = {3, 3, stride, stride, 0, 0, 1, 1, 1, 1, format}};
      const NDArray x = random({1, 12, 16, 20});
      expectKernelsMatchReference(ops::conv2d::kDef, {x, random(weights[format])}, args, kWinogradTolerance, "cpu/");
      expectKernelsMatchReference(ops::depthwise_conv2d::kDef, {x, random(depthwiseWeights[format])}, args, kTolerance,
                                  "cpu/depthwise");
    }
  }
}

TEST(ConvolutionKernels, SumHalfPrecisionInF32) {
  expectKernelsMatchReference(ops::conv2d::kDef,
                              {random({1, 9, 8, 8}, DataType::HALF), random({3, 3, 9, 5}, DataType::HALF)},
                              {.iArgs = {3, 3, 2, 2, 1, 1, 1, 1, 0}}, 1e-3, "cpu/indirect");
}

}  // namespace
}  // namespace sd::test
