#include "graph/test_graph.h"

namespace sd::test {
namespace {

using enum DataType;
using ops::dequantize_linear;
using ops::quantize_linear;

// Scales are powers of two, so that integer kernels and floats must give the very same levels.
class QuantizedGraph : public TestGraph {
 public:
  explicit QuantizedGraph(DataType type = UINT8) : type_(type) {}

  ValueId zero(int level) {
    return addConstant(NDArrayFactory::scalar(type_ == UINT8 ? level : level - 128).cast(type_));
  }
  ValueId quantized(ValueId x, float scale, int level) { return add<quantize_linear>({x, scalar(scale), zero(level)}); }
  ValueId rounded(ValueId x, float scale, int level) {
    return add<dequantize_linear>({quantized(x, scale, level), scalar(scale), zero(level)});
  }
  ValueId quantizedWeights(const Shape& shape, int64_t axis) {
    NDArray scales = NDArray::allocate({FLOAT32, {shape[axis]}});
    for (int64_t i = 0; i < shape[axis]; ++i) scales.p(i, 1.0 / (256 << i % 2));
    return add<dequantize_linear>({addConstant(random(shape, INT8)), addConstant(scales)},
                                  ops::QuantizeArgs{axis}.encode());
  }
  ValueId layer(ValueId x, int64_t in, int64_t out, int64_t kernel = 1, int64_t groups = 1) {
    ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst, .groups = groups};
    args.window[1] = args.window[2] = {.kernel = kernel, .padBefore = kernel / 2, .padAfter = kernel / 2};
    const ValueId bias = add<dequantize_linear>({addConstant(random({out}, INT32)), scalar(1.0F / 128)});
    return add<ops::conv2d>({x, quantizedWeights({out, in / groups, kernel, kernel}, 0), bias},
                            args.encode(ops::conv2d::kDef));
  }
  ValueId maxPool(ValueId x) {
    ops::PoolArgs args;
    args.window[1] = args.window[2] = {.kernel = 2, .stride = 2};
    return add<ops::maxpool2d>({x}, args.encode(ops::maxpool2d::kDef));
  }

 private:
  DataType type_;
};

const std::string kLayer = "quantized_layer";

TEST(QuantizedGraphs, AResidualNetworkStaysInBytesFromEndToEnd) {
  for (const DataType type : {UINT8, INT8}) {
    QuantizedGraph g(type);
    ValueId x = g.rounded(g.input({2, 3, 8, 8}, /*fixed=*/true), 1.0F / 128, 128);
    x = g.rounded(g.add<ops::relu>({g.layer(x, 3, 20, 3)}), 1.0F / 64, 0);
    x = g.rounded(g.maxPool(x), 1.0F / 64, 0);
    ValueId branch = g.rounded(g.layer(x, 20, 20, 3, 20), 1.0F / 32, 101);
    branch = g.rounded(g.layer(branch, 20, 20), 1.0F / 16, 127);
    x = g.rounded(g.add<ops::relu>({g.add<ops::add>({x, branch})}), 1.0F / 16, 3);
    x = g.rounded(g.add<ops::global_avgpool>({x}), 1.0F / 32, 0);
    x = g.rounded(g.add<ops::reshape>({x, g.integers({2, 20})}), 1.0F / 32, 0);
    x = g.add<ops::matmul>({x, g.add<ops::permute>({g.quantizedWeights({7, 20}, 0)}, {.iArgs = {1, 0}})});
    EXPECT_EQ(g.checkedSteps(x, 0), (Names{"quantize_linear", kLayer, "maxpool2d", kLayer, kLayer, kLayer, kLayer}));
    for (const graph::StepSummary& step : Model(g).describe(g.feed).steps) {
      EXPECT_TRUE(step.op != "maxpool2d" || step.kernel == "cpu/pool_bytes") << step.kernel;
    }
  }
}

TEST(QuantizedGraphs, LayersWriteTheirPartsOfAConcatenationInItsScale) {
  QuantizedGraph g;
  const ValueId x = g.rounded(g.input({1, 4, 5, 5}), 1.0F / 128, 128);
  const ValueId parts = g.add<ops::concat>(
      {g.rounded(g.layer(x, 4, 6), 1.0F / 64, 99), g.rounded(g.layer(x, 4, 3, 3), 1.0F / 32, 120)}, {.iArgs = {1}});
  const Names steps = g.checkedSteps(g.layer(g.rounded(parts, 1.0F / 16, 128), 9, 2), 0);
  EXPECT_EQ(std::ranges::count(steps, kLayer), 3);
  EXPECT_EQ(std::ranges::count(steps, "dequantize_linear"), 0);
  EXPECT_EQ(std::ranges::count(steps, "quantize_linear"), 1);
}

TEST(QuantizedGraphs, AnAddendThatIsLargerThanTheResultIsAddedOnItsOwn) {
  QuantizedGraph g;
  const ValueId small = g.layer(g.rounded(g.input({1, 4, 1, 1}), 1.0F / 128, 128), 4, 4);
  const Names steps = g.checkedSteps(g.add<ops::add>({small, g.rounded(g.input({1, 4, 3, 3}), 1.0F / 64, 70)}), 0);
  EXPECT_EQ(std::ranges::count(steps, kLayer), 1);
  EXPECT_EQ(std::ranges::count(steps, "add"), 1);
}

TEST(QuantizedGraphs, IntegerSumsTakeTheScaleBiasAndActivationAfterThem) {
  TestGraph g;
  const ValueId sums = g.add<ops::matmul_integer>(
      {g.input(random({2, 5, 33}, UINT8, 0, 2.5)), g.addConstant(random({33, 18}, UINT8, 0, 2.5)),
       g.input(array<uint8_t>({}, {120})), g.addConstant(random({18}, UINT8, 1, 1.5))});
  const ValueId floats = g.add<ops::cast>({sums}, {.iArgs = {static_cast<int64_t>(FLOAT32)}});
  const ValueId scaled = g.add<ops::multiply>({floats, g.input(random({18}, FLOAT32, 1e-5, 2e-5))});
  EXPECT_EQ(g.checkedSteps(g.add<ops::gelu_erf>({g.add<ops::add>({g.weights({18}), scaled})})), Names{kLayer});
}

TEST(QuantizedGraphs, QuantizingStaysAfterAViewThatChangesTheType) {
  QuantizedGraph g;
  const ValueId x = g.rounded(g.input({4, 5}), 1.0F / 64, 100);
  const ValueId same = g.add<ops::bitcast>({x}, {.iArgs = {static_cast<int64_t>(FLOAT32)}});
  g.checkedSteps(g.quantized(same, 1.0F / 64, 100), 0);
}

TEST(QuantizedGraphs, WeightsThatNoIntegerKernelTakesAreDequantizedOnce) {
  QuantizedGraph g;
  EXPECT_EQ(std::ranges::count(g.checkedSteps(g.layer(g.input({1, 4, 5, 5}), 4, 6)), "dequantize_linear"), 0);
}

}  // namespace
}  // namespace sd::test
