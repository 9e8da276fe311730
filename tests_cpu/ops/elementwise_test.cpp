#include <cmath>

#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

TEST(Pairwise, Broadcasts) {
  EXPECT_ARRAY_EQ(evaluate(ops::subtract::kDef, {array({2, 1}, {10, 20}), array({3}, {1, 2, 3})}),
                  array({2, 3}, {9, 8, 7, 19, 18, 17}));
  EXPECT_EQ(evaluate(ops::add::kDef, {random({0, 3}), random({3})}).shape(), (Shape{0, 3}));
  EXPECT_FAILS(evaluate(ops::add::kDef, {random({2}), random({3})}), "cannot be broadcast");
  EXPECT_FAILS(evaluate(ops::add::kDef, {random({2}), random({2}, DataType::INT32)}), "must hold f32, not i32");
}

TEST(Pairwise, IntegersStayExactAndNeverTrap) {
  const NDArray x = array<int64_t>({5}, {7, -7, 7, INT64_MIN, INT64_MAX});
  const NDArray y = array<int64_t>({5}, {-2, 2, 0, -1, 1});
  EXPECT_ARRAY_EQ(evaluate(ops::divide::kDef, {x, y}), array<int64_t>({5}, {-3, -3, 0, INT64_MIN, INT64_MAX}));
  EXPECT_ARRAY_EQ(evaluate(ops::fmod::kDef, {x, y}), array<int64_t>({5}, {1, -1, 0, 0, 0}));
  EXPECT_ARRAY_EQ(evaluate(ops::floormod::kDef, {x, y}), array<int64_t>({5}, {-1, 1, 0, 0, 0}));
  EXPECT_ARRAY_EQ(evaluate(ops::add::kDef, {x, y}), array<int64_t>({5}, {5, -5, 7, INT64_MAX, INT64_MIN}));
}

TEST(Pow, MixesTypes) {
  EXPECT_ARRAY_EQ(evaluate(ops::Pow::kDef, {array({2}, {2, -3}), array<int32_t>({}, {3})}), array({2}, {8, -27}));
  EXPECT_ARRAY_EQ(evaluate(ops::Pow::kDef, {array<int32_t>({1}, {10}), array({}, {0.5})}), array<int32_t>({1}, {3}));
  EXPECT_ARRAY_EQ(evaluate(ops::Pow::kDef, {array<int64_t>({3}, {3, 2, -1}), array<int32_t>({3}, {39, -1, -3})}),
                  array<int64_t>({3}, {4052555153018976267, 0, -1}));
}

TEST(Pairwise, ComparesAndSelects) {
  const NDArray x = array({3}, {1, 2, NAN});
  const NDArray two = array({}, {2});
  const NDArray below = evaluate(ops::less::kDef, {x, two});
  EXPECT_ARRAY_EQ(below, array<bool>({3}, {true, false, false}));
  EXPECT_ARRAY_EQ(evaluate(ops::bool_not::kDef, {below}), array<bool>({3}, {false, true, true}));
  EXPECT_ARRAY_EQ(evaluate(ops::isnan::kDef, {x}), array<bool>({3}, {false, false, true}));
  EXPECT_ARRAY_EQ(evaluate(ops::maximum::kDef, {two, x}), array({3}, {2, 2, NAN}));
  EXPECT_ARRAY_EQ(evaluate(ops::select::kDef, {below, array({2, 1}, {7, 8}), two}), array({2, 3}, {7, 2, 2, 8, 2, 2}));
}

TEST(Unary, GivesKnownValues) {
  const NDArray x = array({3}, {NAN, -1, 2});
  const std::tuple<const ops::OpDef&, float, float> cases[] = {{ops::relu::kDef, 0, 2},
                                                               {ops::sign::kDef, -1, 1},
                                                               {ops::lrelu::kDef, -0.01, 2},
                                                               {ops::elu::kDef, -0.6321206, 2},
                                                               {ops::softplus::kDef, 0.3132617, 2.126928},
                                                               {ops::swish::kDef, -0.2689414, 1.761594},
                                                               {ops::hard_sigmoid::kDef, 0.3, 0.9},
                                                               {ops::hard_swish::kDef, -0.3333333, 1.666667},
                                                               {ops::gelu_erf::kDef, -0.1586553, 1.9545},
                                                               {ops::gelu_tanh::kDef, -0.158808, 1.954598}};
  for (const auto& [op, atMinusOne, atTwo] : cases) {
    EXPECT_ARRAY_NEAR(evaluate(op, {x}), array({3}, {NAN, atMinusOne, atTwo}), 1e-6) << op.name;
  }
  EXPECT_ARRAY_EQ(evaluate(ops::round::kDef, {array({3}, {0.5, 1.5, -2.5})}), array({3}, {0, 2, -2}));
  EXPECT_FAILS(evaluate(ops::sqrt::kDef, {random({1}, DataType::INT32)}), "must hold floats");
}

TEST(Unary, KeepsLargeIntegersExact) {
  const NDArray x = array<int64_t>({2}, {INT64_MAX - 2, -3});
  EXPECT_ARRAY_EQ(evaluate(ops::abs::kDef, {x}), array<int64_t>({2}, {INT64_MAX - 2, 3}));
  EXPECT_ARRAY_EQ(evaluate(ops::floor::kDef, {x}), x);
  EXPECT_ARRAY_EQ(evaluate(ops::clipbyvalue::kDef, {x, array<int64_t>({}, {1})}),
                  array<int64_t>({2}, {INT64_MAX - 2, 1}));
}

TEST(Cast, TruncatesAndSaturates) {
  EXPECT_ARRAY_EQ(evaluate(ops::cast::kDef, {array({4}, {-1.9, 300, -3e9, NAN})}, {.iArgs = {int64_t(DataType::INT8)}}),
                  array<int8_t>({4}, {-1, 127, -128, 0}));
}

TEST(AsActivation, KnowsWhichOpsAre) {
  EXPECT_EQ(ops::asActivation(ops::relu6::kDef, {}), Activation::clamp(0, 6));
  EXPECT_EQ(ops::asActivation(ops::clipbyvalue::kDef, {.tArgs = {-1, 1}}), Activation::clamp(-1, 1));
  EXPECT_FALSE(ops::asActivation(ops::exp::kDef, {}).has_value());
}

}  // namespace
}  // namespace sd::test
