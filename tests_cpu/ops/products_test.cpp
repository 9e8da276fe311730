#include <cmath>

#include "ops/declarable/matmul.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

NDArray product(const std::vector<NDArray>& inputs, const ops::MatmulArgs& args = {}) {
  return evaluate(ops::matmul::kDef, inputs, args.encode());
}

TEST(Matmul, TransposesAcrossMixedOrders) {
  const NDArray x = array({2, 3}, {1, 2, 3, 4, 5, 6}, 'f');
  const NDArray y = array({2, 3}, {1, 0, 1, 0, 1, 1});
  EXPECT_ARRAY_EQ(product({x, y}, {.transposeY = true}), array({2, 2}, {4, 5, 10, 11}));
  EXPECT_ARRAY_EQ(product({x, array({2, 1}, {1, 10})}, {.transposeX = true, .transposeResult = true}),
                  array({1, 3}, {41, 52, 63}));
  EXPECT_FAILS(product({x, y}), "matmul: inner sizes differ");
}

TEST(Matmul, TakesVectorsAndBatches) {
  const NDArray v = array({2}, {1, 10});
  const NDArray batch = array({2, 2, 1}, {1, 2, 3, 4});
  EXPECT_ARRAY_EQ(product({v, v}), array({}, {101}));
  EXPECT_ARRAY_EQ(product({v, batch}), array({2, 1}, {21, 43}));
  EXPECT_ARRAY_EQ(product({batch, v}, {.transposeX = true}), array({2, 1}, {21, 43}));
  EXPECT_EQ(product({random({4, 1, 2, 3}), random({5, 3, 6})}).shape(), (Shape{4, 5, 2, 6}));
}

TEST(Matmul, ScalesAndAdds) {
  const NDArray x = array({1, 1}, {2});
  const NDArray y = array({1, 2}, {1, -100});
  EXPECT_ARRAY_EQ(product({x, y, x, array({2}, {100, 1})}, {.alpha = 3, .beta = 5, .activation = Activation::relu()}),
                  array({1, 2}, {116, 0}));
  EXPECT_ARRAY_EQ(product({x, x, array({}, {NAN})}), array({1, 1}, {4}));
  NDArray z = array({1, 1}, {10});
  ops::matmul().execute({&x, &x}, {&z}, ops::MatmulArgs{.beta = 2}.encode());
  EXPECT_ARRAY_EQ(z, array({1, 1}, {24}));
}

TEST(Matmul, WritesEmptyProducts) {
  EXPECT_EQ(product({random({0, 4}), random({4, 3})}).shape(), (Shape{0, 3}));
  const NDArray x = random({2, 0});
  const NDArray y = random({0, 3});
  NDArray z = poisoned({DataType::FLOAT32, {2, 3}});
  ops::matmul().execute({&x, &y}, {&z});
  EXPECT_ARRAY_EQ(z, z.like());
}

TEST(Matmul, KeepsPrecision) {
  EXPECT_ARRAY_EQ(product({random({64}).assign(1 + 0x1p-12), random({64}).assign(1.0)}), array({}, {64.015625}));
  EXPECT_ARRAY_EQ(product({array<int64_t>({2}, {INT64_MAX, 1}), array<int64_t>({2}, {1, -2})}),
                  array<int64_t>({}, {INT64_MAX - 2}));
  EXPECT_ARRAY_EQ(product({array<int8_t>({1}, {100}), array<int8_t>({1}, {2})}), array<int8_t>({}, {-56}));
}

TEST(Attention, TakesAMaskWithGaps) {
  const std::vector inputs{array({1, 1}, {2}), array({1, 4}, {0, 1, 2, 3}), array({4, 1}, {10, 20, 30, 40}),
                           array({4}, {-INFINITY, 0, -INFINITY, 0})};
  EXPECT_ARRAY_NEAR(evaluate(ops::attention::kDef, inputs, {.tArgs = {0.5}}), array({1, 1}, {37.61594}), 1e-6);
  EXPECT_FAILS(evaluate(ops::attention::kDef, inputs, {.iArgs = {0}}), "is not the last");
}

}  // namespace
}  // namespace sd::test
