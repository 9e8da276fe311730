#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

NDArray row(std::initializer_list<float> values) {
  return NDArrayFactory::vector<float>(values).reshape({1, 1, std::ssize(values)});
}

NDArray pooled(const ops::OpDef& op, const NDArray& x, const ops::WindowAxis& axis, ops::PoolArgs args = {}) {
  args.window[2] = axis;
  return evaluate(op, {x}, args.encode(op));
}

NDArray convolved(const ops::OpDef& op, const std::vector<NDArray>& inputs, const ops::WindowAxis& axis,
                  ops::ConvArgs args = {}) {
  args.window[2] = axis;
  args.weightFormat = ops::WeightFormat::ChannelsFirst;
  return evaluate(op, inputs, args.encode(op));
}

TEST(MaxPool, NeverStartsPastTheInputOrPicksPadding) {
  const ops::WindowAxis axis{.kernel = 2, .stride = 2, .padBefore = 1, .padAfter = 1};
  EXPECT_ARRAY_EQ(pooled(ops::maxpool1d::kDef, row({1, 2, 3, 4, 5}), axis, {.ceilMode = true}), row({1, 3, 5}));
  const NDArray negative = row({-1, -2, -3, -4, -5});
  for (const DataType type : {DataType::FLOAT32, DataType::INT8}) {
    EXPECT_ARRAY_EQ(pooled(ops::maxpool1d::kDef, negative.cast(type), axis, {.ceilMode = true}),
                    row({-1, -2, -4}).cast(type));
  }
}

TEST(AvgPool, CountsTheCellsThatItIsAskedTo) {
  using enum ops::PoolDivisor;
  const auto averages = [](ops::PoolDivisor divisor) {
    return pooled(ops::avgpool1d::kDef, row({6, 12, 18, 24}), {.kernel = 3, .stride = 2, .padBefore = 1, .padAfter = 1},
                  {.ceilMode = true, .divisor = divisor});
  };
  EXPECT_ARRAY_NEAR(averages(InputCells), row({9, 18, 24}), 1e-6);
  EXPECT_ARRAY_NEAR(averages(PaddedCells), row({6, 18, 12}), 1e-6);
  EXPECT_ARRAY_NEAR(averages(WholeKernel), row({6, 18, 8}), 1e-6);
}

TEST(NormPool, TakesChannelsLast) {
  const NDArray x = array({1, 1, 2, 2}, {3, 5, -4, 12});
  EXPECT_ARRAY_EQ(evaluate(ops::pnormpool2d::kDef, {x}, {.iArgs = {1, 2, 1, 1, 0, 0, 1, 1, 0, 2, 1}}),
                  array({1, 1, 1, 2}, {5, 13}));
  EXPECT_ARRAY_EQ(evaluate(ops::pnormpool2d::kDef, {x}, {.iArgs = {1, 2, 1, 1, 0, 0, 1, 1, 0, 1, 1}}),
                  array({1, 1, 1, 2}, {7, 17}));
}

TEST(Pool, RefusesBadWindows) {
  const NDArray x = row({1, 2});
  EXPECT_FAILS(pooled(ops::maxpool1d::kDef, x, {.stride = 0}), "the stride must be");
  EXPECT_FAILS(pooled(ops::maxpool1d::kDef, x, {.kernel = INT64_MAX}), "the kernel size must be");
  EXPECT_FAILS(pooled(ops::maxpool1d::kDef, x, {.padBefore = -1}), "the padding must be");
  EXPECT_FAILS(pooled(ops::maxpool1d::kDef, x, {.kernel = 3}), "does not fit");
  EXPECT_FAILS(pooled(ops::maxpool2d::kDef, x, {}), "must have rank 4");
}

TEST(Columns, GoThereAndBack) {
  const NDArray columns =
      evaluate(ops::im2col::kDef, {array({1, 1, 1, 2}, {1, 2})}, {.iArgs = {1, 2, 1, 1, 0, 1, 1, 1, 0}, .tArgs = {9}});
  EXPECT_ARRAY_EQ(columns, array({1, 1, 1, 2, 1, 3}, {9, 1, 2, 1, 2, 9}));
  EXPECT_ARRAY_EQ(evaluate(ops::col2im::kDef, {columns}, {.iArgs = {1, 1, 0, 1, 1, 2, 1, 1}}),
                  array({1, 1, 1, 2}, {2, 4}));
}

TEST(Conv, PadsForTheDilatedKernel) {
  const std::vector inputs{row({1, 2, 3, 4, 5, 6}), row({1, 10})};
  const ops::WindowAxis axis{.kernel = 0, .dilation = 3};
  EXPECT_ARRAY_EQ(convolved(ops::conv1d::kDef, inputs, axis, {.padding = ops::PaddingMode::SameUpper}),
                  row({30, 41, 52, 63, 4, 5}));
  EXPECT_ARRAY_EQ(convolved(ops::conv1d::kDef, inputs, axis, {.padding = ops::PaddingMode::SameLower}),
                  row({20, 30, 41, 52, 63, 4}));
  EXPECT_ARRAY_EQ(convolved(ops::conv1d::kDef, inputs, axis, {.padding = ops::PaddingMode::Causal}),
                  row({10, 20, 30, 41, 52, 63}));
}

TEST(Conv, AddsBiasAndResidualBeforeTheActivation) {
  const NDArray x = array({1, 2, 1}, {1, 2});
  EXPECT_ARRAY_EQ(convolved(ops::conv1d::kDef, {x, array({2, 1, 1}, {10, -10}), array({2}, {100, 1}), x}, {},
                            {.groups = 2, .activation = Activation::relu()}),
                  array({1, 2, 1}, {111, 0}));
  EXPECT_FAILS(convolved(ops::conv1d::kDef, {x, random({2, 3, 1})}, {}),
               "has 2 channels, but the weights f32[2,3,1] take 3");
  EXPECT_FAILS(convolved(ops::conv1d::kDef, {x, random({2, 2, 1}), random({3})}, {}), "the bias must have shape [2]");
}

TEST(Conv, ReadsEveryWeightFormat) {
  const NDArray x = random({1, 4, 5, 6});
  const NDArray w = random({2, 3, 4, 4});
  for (const ops::OpDef* op : {&ops::conv2d::kDef, &ops::depthwise_conv2d::kDef, &ops::deconv2d::kDef}) {
    const auto inFormat = [&](int64_t format, const AxisOrder& axes) {
      return evaluate(*op, {x, w.permute(axes).dup()}, {.iArgs = {2, 3, 1, 1, 0, 0, 1, 1, 0, 0, format}});
    };
    EXPECT_ARRAY_NEAR(inFormat(1, {3, 2, 0, 1}), inFormat(0, {0, 1, 2, 3}), 1e-5);
    EXPECT_ARRAY_NEAR(inFormat(2, {3, 0, 1, 2}), inFormat(0, {0, 1, 2, 3}), 1e-5);
  }
}

TEST(DepthwiseConv, KeepsEachChannelsResultsTogether) {
  EXPECT_ARRAY_EQ(
      evaluate(ops::depthwise_conv2d::kDef, {array({1, 2, 1, 1}, {1, 10}), array({1, 1, 2, 2}, {1, 2, 3, 4})},
               {.iArgs = {1, 1, 1, 1, 0, 0, 1, 1, 0}}),
      array({1, 4, 1, 1}, {1, 2, 30, 40}));
}

TEST(Deconv, SpreadsEachCell) {
  const std::vector inputs{row({1, 10}), row({1, 2, 3})};
  EXPECT_ARRAY_EQ(convolved(ops::deconv1d::kDef, inputs, {.kernel = 3, .stride = 2}), row({1, 2, 13, 20, 30}));
  EXPECT_ARRAY_EQ(
      convolved(ops::deconv1d::kDef, inputs, {.kernel = 3, .stride = 2, .padBefore = 1}, {.outputPadding = {0, 0, 1}}),
      row({2, 13, 20, 30, 0}));
}

}  // namespace
}  // namespace sd::test
