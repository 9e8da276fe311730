#include "ops/declarable/scatter.h"

#include "ops/declarable/registry.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;

TEST(Scatter, AppliesRepeatedIndicesInOrder) {
  const std::vector<NDArray> inputs{array({3, 2}, {1, 2, 3, 4, 5, 6}), array<int64_t>({3}, {2, 0, -1}),
                                    array({3, 2}, {10, 20, 30, 40, 50, 60})};
  for (const char* helper : {"cpu", "reference"}) {
    EXPECT_ARRAY_EQ(evaluate(ops::scatter_upd::kDef, inputs, {}, {.helper = helper}),
                    array({3, 2}, {30, 40, 3, 4, 50, 60}));
    EXPECT_ARRAY_EQ(evaluate(ops::scatter_add::kDef, inputs, {}, {.helper = helper}),
                    array({3, 2}, {31, 42, 3, 4, 65, 86}));
  }
}

TEST(Scatter, IndexesSeveralAxes) {
  const std::vector<NDArray> inputs{array({2, 2}, {1, 2, 3, 4}), array<int32_t>({2, 2}, {1, 0, 0, 1}),
                                    array({2}, {7, 9})};
  EXPECT_ARRAY_EQ(evaluate(ops::scatter_nd_update::kDef, inputs), array({2, 2}, {1, 9, 7, 4}));
  EXPECT_ARRAY_EQ(evaluate(ops::scatter_nd_update::kDef, inputs, {.iArgs = {3}}), array({2, 2}, {1, 18, 21, 4}));
}

TEST(Scatter, RefusesBadInputAndLeavesTheArrayAlone) {
  NDArray x = array({2}, {1, 2});
  const NDArray indices = array<int64_t>({2}, {0, 2});
  const NDArray updates = array({2}, {5, 6});
  EXPECT_FAILS(ops::scatter_upd().execute({&x, &indices, &updates}, {&x}), "scatter_upd: index 2 is out of range");
  EXPECT_ARRAY_EQ(x, array({2}, {1, 2}));
  EXPECT_FAILS(evaluate(ops::scatter_add::kDef, {x, indices, random({3})}), "the updates must have shape");
  EXPECT_FAILS(evaluate(ops::scatter_add::kDef, {x, updates, updates}), "the indices must be integers");
  EXPECT_FAILS(evaluate(ops::scatter_nd_update::kDef, {x, indices, updates}), "fewer than the 2 axes");
}

TEST(Scatter, LosesNoUpdateOnAnyNumberOfThreads) {
  const NDArray ones = NDArrayFactory::create<float>('c', {100000}).assign(1.0);
  for (const int threads : {1, 2, 7}) {
    EXPECT_ARRAY_EQ(
        evaluate(ops::scatter_add::kDef, {array({2}, {0, 0}), ones.like().cast(INT64), ones}, {}, {.threads = threads}),
        array({2}, {100000, 0}));
  }
}

TEST(ScatterKernels, MatchTheReference) {
  for (const char* name :
       {"scatter_upd", "scatter_add", "scatter_sub", "scatter_mul", "scatter_div", "scatter_max", "scatter_min"}) {
    for (const int64_t length : {1, 2, 37, 1500}) {
      expectKernelsMatchReference(
          ops::opNamed(name),
          {random({5, length}), random({3, 4}, INT32, -0.05, 0.05), random({3, 4, length}, FLOAT32, 0.5, 2)}, {}, 1e-6,
          "cpu/scatter");
    }
  }
  for (const DataType type : {UINT8, HALF, DOUBLE, INT32, INT64}) {
    for (const int64_t mode : {0, 1}) {
      expectKernelsMatchReference(ops::scatter_nd_update::kDef,
                                  {random({3, 4}, type), random({9, 2}, INT64, -0.03, 0.03), random({9}, type)},
                                  {.iArgs = {mode}});
    }
  }
}

}  // namespace
}  // namespace sd::test
