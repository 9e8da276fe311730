#include "ops/declarable/indexing.h"

#include "ops/declarable/reductions.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

NDArray oneToSix() { return array({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(GatherElements, PicksAlongOneAxis) {
  const ops::OpDef& op = ops::gather_elements::kDef;
  EXPECT_ARRAY_EQ(evaluate(op, {oneToSix(), array<int64_t>({2, 2}, {2, 0, -1, 1})}, {.iArgs = {1}}),
                  array({2, 2}, {3, 1, 6, 5}));
  EXPECT_FAILS(evaluate(op, {oneToSix(), array<int64_t>({1, 1}, {2})}), "out of range");
  EXPECT_FAILS(evaluate(op, {oneToSix(), array<int64_t>({1, 4}, {0, 0, 0, 0})}), "do not fit inside");
}

TEST(GatherNd, PicksSlicesWithinEachBatch) {
  const ops::OpDef& op = ops::gather_nd::kDef;
  const NDArray indices = array<int32_t>({2, 1}, {1, 0});
  EXPECT_ARRAY_EQ(evaluate(op, {oneToSix(), indices}), array({2, 3}, {4, 5, 6, 1, 2, 3}));
  EXPECT_ARRAY_EQ(evaluate(op, {oneToSix(), indices}, {.iArgs = {1}}), array({2}, {2, 4}));
  EXPECT_FAILS(evaluate(op, {oneToSix(), array<int64_t>({3}, {0, 0, 0})}), "do not fit");
}

TEST(Cumsum, RunsEitherWayWithOrWithoutTheElementItself) {
  EXPECT_ARRAY_EQ(evaluate(ops::cumsum::kDef, {oneToSix()}, {.iArgs = {0, 0, 0}}), array({2, 3}, {1, 2, 3, 5, 7, 9}));
  EXPECT_ARRAY_EQ(evaluate(ops::cumsum::kDef, {oneToSix()}, {.iArgs = {1, 1, -1}}), array({2, 3}, {5, 3, 0, 11, 6, 0}));
}

}  // namespace
}  // namespace sd::test
