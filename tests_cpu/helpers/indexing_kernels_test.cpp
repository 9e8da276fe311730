#include <cmath>

#include "ops/declarable/indexing.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/registry.h"
#include "ops/declarable/selection.h"
#include "support/calls.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;

// From -length to length - 1.
NDArray indices(const Shape& shape, int64_t length) {
  NDArray result = NDArray::allocate({INT64, shape});
  for (int64_t i = 0; i < result.lengthOf(); ++i) result.p(i, randomInt(-length, length - 1));
  return result;
}

TEST(IndexingKernels, GatherAndScatterElements) {
  for (const DataType type : {UINT8, HALF, FLOAT32, DOUBLE, INT32, INT64}) {
    for (const int64_t axis : {0, 1, 2}) {
      const NDArray x = random({4, 5, 6}, type);
      const NDArray list = indices({3, 5, 4}, x.sizeAt(axis)).cast(type == INT32 ? INT32 : INT64);
      expectKernelsMatchReference(ops::gather_elements::kDef, {x, list}, {.iArgs = {axis}}, 0, "cpu/gather_elements");
      for (const int64_t mode : sizeOf(type) >= 4 ? Shape{0, 1, 3, 5, 6} : Shape{0}) {
        expectKernelsMatchReference(ops::scatter_elements::kDef, {x, list, random(list.shape(), type)},
                                    {.iArgs = {axis, mode}}, 1e-6, "cpu/scatter_elements");
      }
    }
  }
  expectKernelsMatchReference(ops::scatter_elements::kDef, {random({99, 9}), indices({99, 70}, 9), random({99, 70})},
                              {.iArgs = {1, 1}}, 1e-6, "cpu/scatter_elements");
  const NDArray outside = array<int64_t>({1}, {3});
  EXPECT_FAILS(evaluate(ops::scatter_elements::kDef, {random({3}), outside, random({1})}), "index 3 is out of range");
}

TEST(IndexingKernels, GatherSlices) {
  for (const int64_t batchAxes : {0, 1}) {
    for (const int64_t width : {1, 2, 700}) {
      expectKernelsMatchReference(ops::gather_nd::kDef, {random({3, 3, 3, width}), indices({3, 20, 2}, 3)},
                                  {.iArgs = {batchAxes}}, 0, "cpu/gather_nd");
    }
  }
}

TEST(IndexingKernels, RunningSumsAndProducts) {
  for (int64_t form = 0; form < 12; ++form) {
    const ops::OpArgs args{.iArgs = {form % 2, form / 2 % 2, form / 4}};
    for (const DataType type : {FLOAT32, DOUBLE, INT32, INT64}) {
      expectKernelsMatchReference(ops::cumsum::kDef, {random({3, 7, 37}, type)}, args, 1e-6, "cpu/scan");
    }
    expectKernelsMatchReference(ops::cumprod::kDef, {random({3, 7, 37})}, args, 1e-6, "cpu/scan");
  }
}

TEST(IndexingKernels, LongListsHaveTheSameDistinctValuesAsTheirSlices) {
  for (const DataType type : {FLOAT32, INT32, UINT64}) {
    NDArray x = random({900, 1}, INT32).cast(type);
    for (const double edge : {-0.0, 0.25, -HUGE_VAL, 1e30, std::nan(""), -std::nan("")}) x.p(randomInt(0, 899), edge);
    // Slices of two equal values take the general path.
    const Arrays slices = evaluateAll(ops::opNamed("unique_slices"), {x.broadcastTo({900, 2})}, {.iArgs = {0}}, {});
    const Arrays values = evaluateAll(ops::opNamed("unique_slices"), {x}, {}, {});
    for (const size_t i : {1, 2, 3}) EXPECT_ARRAY_EQ(values[i], slices[i]);
  }
}

TEST(IndexingKernels, NonZeroListsEachPositionInOrder) {
  const NDArray mask = random({3, 4, 21}, BOOL);
  const NDArray places = evaluate(ops::opNamed("non_zero"), {mask});
  int64_t found = 0;
  for (int64_t i = 0; i < mask.lengthOf(); ++i) {
    if (!mask.e<bool>(i)) continue;
    EXPECT_ARRAY_EQ(places.slice(1, found, found + 1), array<int64_t>({3, 1}, {i / 84, i / 21 % 4, i % 21}));
    ++found;
  }
  EXPECT_EQ(places.sizeAt(1), found);
}

TEST(IndexingKernels, TopKKeepsTiesInOrderAndNanLargest) {
  for (int trial = 0; trial < 24; ++trial) {
    const int64_t length = randomInt(1, 300);
    NDArray x = trial % 3 == 0 ? random({3, length, 2}) : random({3, length, 2}, INT32, -0.05, 0.05).cast(FLOAT32);
    for (int i = 0; i < trial % 4 * 9; ++i) x.p(randomInt(0, x.lengthOf() - 1), i % 2 == 0 ? std::nanf("") : -0.0F);
    const ops::TopKArgs args{randomInt(1, trial < 18 ? ceilDiv(length, 9) : length), 1, trial % 2 == 0};
    expectKernelsMatchReference(ops::top_k::kDef, {x}, args.encode(), 0, "cpu/top_k");
  }
  EXPECT_FAILS(evaluate(ops::top_k::kDef, {random({3})}, {.iArgs = {4}}), "k must be from 0 to 3");
}

}  // namespace
}  // namespace sd::test
