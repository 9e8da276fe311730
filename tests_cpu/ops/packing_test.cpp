#include "ops/declarable/packing.h"

#include <cmath>

#include "support/kernels.h"

namespace sd::test {
namespace {

NDArray repack(const NDArray& x, const ops::PackingArgs& args) {
  return evaluate(ops::packing::kDef, {x}, args.encode(), {.helper = "reference"});
}

TEST(Packing, MovesTheFirstAxisIntoLanesAndPadsWithZeros) {
  const NDArray x = array({5, 2}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  const NDArray four = repack(x, {.outputPack = 4, .usePadding = true});
  EXPECT_ARRAY_EQ(four, array({2, 2, 4}, {1, 3, 5, 7, 2, 4, 6, 8, 9, 0, 0, 0, 10, 0, 0, 0}));
  EXPECT_ARRAY_EQ(repack(four, {.outputPack = 8, .inputPack = 4}),
                  array({1, 2, 8}, {1, 3, 5, 7, 9, 0, 0, 0, 2, 4, 6, 8, 10, 0, 0, 0}));
  EXPECT_ARRAY_EQ(repack(four, {.inputPack = 4}), array({8, 2}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0, 0, 0, 0, 0, 0}));
}

TEST(Packing, CastsUnlessTheAxisDoesNotDivide) {
  const NDArray x = array({3}, {1, 2049, 1e6});
  EXPECT_ARRAY_EQ(repack(x, {.outputPack = 4, .castTo = DataType::HALF}), x);
  EXPECT_ARRAY_EQ(repack(x, {.outputPack = 4, .usePadding = true, .castTo = DataType::HALF}),
                  array({1, 4}, {1, 2048, HUGE_VALF, 0}).cast(DataType::HALF));
  EXPECT_EQ(repack(random({0, 3}), {.outputPack = 8}).shape(), (Shape{0, 3, 8}));
}

TEST(Packing, RefusesBadCalls) {
  EXPECT_FAILS(repack(random({4}), {.outputPack = 2}), "must be 1, 4, 8 or 16");
  EXPECT_FAILS(repack(random({4, 3}), {.inputPack = 4}), "the 4 lanes");
  EXPECT_FAILS(repack(random({4}), {.inputPack = 4}), "1 to 4 axes");
  EXPECT_FAILS(repack(random({4, 1, 1, 1, 1}), {.outputPack = 4}), "1 to 4 axes");
  EXPECT_FAILS(repack(random({4}), {.castTo = DataType::INT8}), "needs a scale");
}

}  // namespace
}  // namespace sd::test
