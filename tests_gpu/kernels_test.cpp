#include <cmath>

#include "helpers/vulkan_helper.h"
#include "support/on_device.h"

namespace sd::test {
namespace {

using namespace ops;

// Inputs and results are in c order, so the layers under test lie between two others.
ValueId channelsLast(TestGraph& g, const Shape& image) {
  return g.conv(g.input({image[0], 4, image[2], image[3]}), 4, image[1]);
}

TEST(DeviceKernels, ProductsOfEveryTileShapeMatch) {
  for (const auto& [m, n, k] : std::vector<std::array<int64_t, 3>>{
           {256, 256, 40}, {60, 250, 33}, {130, 61, 20}, {300, 12, 27}, {13, 70, 900}, {33, 31, 130}, {3, 1001, 70}}) {
    TestGraph g;
    g.addOutput(g.add<relu>({g.add<add>({g.add<matmul>({g.input({m, k}), g.weights({k, n})}), g.weights({n})})}));
    EXPECT_EQ(checkedKernels(g), Names{m > 4 ? "vulkan/gemm" : "vulkan/gemv"}) << m;
  }
}

TEST(DeviceKernels, HalfPrecisionUsesMatrixUnitsWhereThereAreSome) {
  TestGraph g;
  const ValueId x = g.conv(g.add<relu>({g.conv(channelsLast(g, {1, 24, 15, 17}), 24, 60, 3, 1)}), 60, 64);
  g.addOutput(g.add<global_avgpool>({x}));
  const Names kernels = checkedKernels(g, 1e-2, Precision::F16);
  const bool hasUnits = vulkan::describe().find("cooperative") != std::string::npos;
  EXPECT_EQ(kernels[1], hasUnits ? "vulkan/cooperative-gemm" : "vulkan/gemm");
}

TEST(DeviceKernels, WinogradMatchesWithBothTiles) {
  for (const Shape& image : {Shape{1, 20, 2, 2}, Shape{2, 64, 39, 42}}) {
    TestGraph g;
    ConvArgs args{.weightFormat = WeightFormat::ChannelsFirst, .algorithm = ConvAlgorithm::Winograd};
    args.window[1] = args.window[2] = {.kernel = 3, .padBefore = 1, .padAfter = 1};
    const ValueId x = channelsLast(g, image);
    const ValueId weights = g.weights({image[1], image[1], 3, 3}, -0.1, 0.1);
    g.addOutput(g.add<conv2d>({x, weights, g.weights({image[1]}), x}, args.encode(conv2d::kDef)));
    EXPECT_EQ(checkedKernels(g)[1], "vulkan/winograd");
  }
}

TEST(DeviceKernels, DepthwiseRowsMatchAtTheirEnds) {
  for (const auto& [side, stride] : {std::pair<int64_t, int64_t>{3, 1}, {5, 2}}) {
    TestGraph g;
    ConvArgs args{.weightFormat = WeightFormat::ChannelsFirst, .groups = 40};
    args.window[1] = args.window[2] = {.kernel = side, .stride = stride, .padBefore = side / 2, .padAfter = side / 2};
    const ValueId x = channelsLast(g, {2, 40, 30, 29});
    g.addOutput(g.add<conv2d>({x, g.weights({40, 1, side, side})}, args.encode(conv2d::kDef)));
    EXPECT_EQ(checkedKernels(g)[1], "vulkan/depthwise");
  }
}

TEST(DeviceKernels, QuantizationRoundsTiesToEvenAndSaturates) {
  for (const NDArray& zero : {array<int8_t>({2}, {0, -3}), array<uint8_t>({2}, {0, 200})}) {
    TestGraph g;
    const ValueId x = g.input(array({2, 7}, {1.5, 4.5, -7.5, 10.5, 999, -999, 1, 3.5, 10.5, -17.5, 7, 0, 2000, -2000}));
    const std::vector parameters{g.addConstant(array({2}, {3, 7})), g.addConstant(zero)};
    g.addOutput(g.add<quantize_linear>({x, parameters[0], parameters[1]}, {.iArgs = {0}}));
    g.addOutput(g.add<dequantize_linear>({g.outputs()[0], parameters[0], parameters[1]}, {.iArgs = {0}}));
    EXPECT_EQ(checkedKernels(g, 0), Names(2, "vulkan/elementwise"));
  }
}

TEST(DeviceKernels, AttentionSpansSeveralTilesOfKeys) {
  TestGraph g;
  NDArray mask = random({1, 1, 1, 75});
  mask.slice(3, 0, 40).assign(-HUGE_VAL);
  g.addOutput(
      g.add<attention>({g.input({1, 3, 21, 20}), g.input({1, 3, 20, 75}), g.input({1, 3, 75, 44}), g.input(mask)}));
  EXPECT_EQ(checkedKernels(g), Names{"vulkan/attention"});
}

}  // namespace
}  // namespace sd::test
