#include "ops/declarable/reductions.h"

#include <cmath>

#include "ops/declarable/normalization.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

TEST(Reduce, TakesAxesFromArgumentsOrAnInput) {
  const NDArray x = array({2, 3}, {1, 2, 3, 4, 5, -6});
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_sum::kDef, {x}), array({}, {9}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_mean::kDef, {x}, ops::ReduceArgs{{-1}, true}.encode()), array({2, 1}, {2, 1}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_prod::kDef, {x, array<int32_t>({1}, {0})}), array({3}, {4, 10, -18}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_norm1::kDef, {x}, {.iArgs = {1}}), array({2}, {6, 15}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_norm2::kDef, {array({2}, {3, -4})}), array({}, {5}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_sum::kDef, {x}, ops::ReduceArgs{.noopWithEmptyAxes = true}.encode()), x);
  EXPECT_ARRAY_EQ(evaluate(ops::global_maxpool::kDef, {x.reshape({1, 2, 3})}), array({1, 2, 1}, {3, 5}));
  EXPECT_FAILS(evaluate(ops::reduce_sum::kDef, {x}, {.iArgs = {1, -1}}), "one axis twice");
  EXPECT_FAILS(evaluate(ops::reduce_sum::kDef, {x}, {.iArgs = {2}}), "axis 2 is out of range");
}

TEST(Reduce, GivesTheNeutralValueOverNoElements) {
  const ops::OpArgs axis0{.iArgs = {0}};
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_sum::kDef, {random({0, 2})}, axis0), array({2}, {0, 0}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_max::kDef, {random({0, 2})}, axis0), array({2}, {-INFINITY, -INFINITY}));
  EXPECT_ARRAY_EQ(evaluate(ops::reduce_min::kDef, {random({0}, DataType::INT8)}), array<int8_t>({}, {127}));
  EXPECT_FAILS(evaluate(ops::argmax::kDef, {random({0, 2})}, axis0), "no element to choose");
}

TEST(Reduce, PassesNanOn) {
  for (const int64_t position : {0, 1, 16}) {
    NDArray x = NDArrayFactory::linspace(0, 16, 17);
    x.p(position, NAN);
    EXPECT_ARRAY_EQ(evaluate(ops::reduce_max::kDef, {x}), array({}, {NAN}));
    EXPECT_ARRAY_EQ(evaluate(ops::argmin::kDef, {x}), array<int64_t>({}, {position}));
  }
}

TEST(ArgMax, BreaksTiesAsAsked) {
  const NDArray x = array({2, 3}, {5, 1, 5, 0, 2, 2});
  EXPECT_ARRAY_EQ(evaluate(ops::argmax::kDef, {x}, {.iArgs = {1}}), array<int64_t>({2}, {0, 1}));
  EXPECT_ARRAY_EQ(evaluate(ops::argmax::kDef, {x}, ops::ReduceArgs{.axes = {1}, .lastIndex = true}.encode()),
                  array<int64_t>({2}, {2, 2}));
}

TEST(Softmax, RunsOverOneAxisOrAllLaterOnes) {
  const NDArray x = array({2, 2}, {1000, 1000, 1000, -INFINITY});
  EXPECT_ARRAY_NEAR(evaluate(ops::softmax::kDef, {x}), array({2, 2}, {0.5, 0.5, 1, 0}), 1e-6);
  EXPECT_ARRAY_NEAR(evaluate(ops::log_softmax::kDef, {x}, ops::SoftmaxArgs{0, true}.encode()),
                    array({2, 2}, {-1.098612, -1.098612, -1.098612, -INFINITY}), 1e-6);
}

TEST(LayerNorm, SurvivesOffsetsAndHalfPrecision) {
  const ops::OpArgs args = ops::LayerNormArgs{.epsilon = 1e-5}.encode();
  const NDArray expected = array({4}, {-1.341635, -0.447212, 0.447212, 1.341635});
  EXPECT_ARRAY_NEAR(evaluate(ops::layer_norm::kDef, {array({4}, {30000, 30001, 30002, 30003})}, args), expected, 1e-6);
  EXPECT_ARRAY_NEAR(evaluate(ops::layer_norm::kDef, {array({4}, {-600, -200, 200, 600}).cast(DataType::HALF)}, args),
                    expected.cast(DataType::HALF), 1e-3);
}

TEST(LayerNorm, AppliesGainAndBias) {
  const NDArray x = array({1, 2, 2}, {1, 3, 7, 7});
  const NDArray gain = array({2}, {2, 3});
  const NDArray bias = array({2}, {10, 20});
  EXPECT_ARRAY_EQ(evaluate(ops::layer_norm::kDef, {x, gain, bias}, ops::LayerNormArgs().encode()),
                  array({1, 2, 2}, {8, 23, 10, 20}));
  EXPECT_ARRAY_EQ(evaluate(ops::layer_norm::kDef, {x, gain, bias}, {.iArgs = {2}}), array({1, 2, 2}, {8, 12, 20, 20}));
  EXPECT_FAILS(evaluate(ops::layer_norm::kDef, {x, random({3})}), "cannot have shape [3]");
}

TEST(BatchNorm, UsesGivenStatistics) {
  const NDArray x = array({1, 2, 2}, {1, 3, 5, 8});
  const ops::OpArgs args = ops::BatchNormArgs{.axes = {1}, .epsilon = 1}.encode();
  const NDArray mean = array({2}, {1, 2});
  EXPECT_ARRAY_NEAR(evaluate(ops::batchnorm::kDef, {x, mean, array({2}, {3, 8}), array({2}, {1, 2}), mean}, args),
                    array({1, 2, 2}, {1, 2, 4, 6}), 1e-6);
  EXPECT_FAILS(evaluate(ops::batchnorm::kDef, {x, mean, random({3}), mean, mean}, args), "must have 2 elements");
}

}  // namespace
}  // namespace sd::test
