#include "ops/declarable/assembly.h"
#include "ops/declarable/views.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;

TEST(CopyKernels, MatchForEveryElementSize) {
  for (const DataType type : {UINT8, HALF, FLOAT32, INT64}) {
    for (const Shape& shape : {Shape{}, {1}, {17}, {3, 700}, {67, 70}, {2, 19, 5, 7}}) {
      expectKernelsMatchReference(ops::copy::kDef, {random(shape, type)}, {}, 0, "cpu/copy");
    }
    expectKernelsMatchReference(ops::copy::kDef, {random({5, 1}, type).broadcastTo({3, 5, 70})});
  }
}

TEST(CopyKernels, InterleaveAndSeparateFewChannels) {
  for (const DataType type : {UINT8, FLOAT32}) {
    for (const int64_t ways : {2, 3, 4, 5}) {
      for (const int64_t length : {3, 16, 58, 131}) {
        expectKernelsMatchReference(ops::permute::kDef, {random({3, ways, length}, type)}, {.iArgs = {0, 2, 1}});
        expectKernelsMatchReference(ops::permute::kDef, {random({3, length, ways}, type)}, {.iArgs = {0, 2, 1}});
      }
    }
  }
}

TEST(CopyKernels, ShareLargeArraysAmongThreads) {
  for (const Shape& shape : {Shape{20011}, {3, 7001}, {131, 157}, {7, 3, 1009}}) {
    expectKernelsMatchReference(ops::copy::kDef, {random(shape)});
    expectKernelsMatchReference(ops::transpose::kDef, {random(shape)});
  }
}

TEST(ConcatKernels, MatchOnEveryAxis) {
  for (int axis = 0; axis < 4; ++axis) {
    std::vector<NDArray> parts;
    for (const int64_t length : {1, 18, 3}) {
      Shape shape{2, 5, 3, 4};
      shape[axis] = length;
      parts.push_back(random(shape));
    }
    expectKernelsMatchReference(ops::concat::kDef, parts, {.iArgs = {axis}}, 0, "cpu/concat");
  }
  expectKernelsMatchReference(ops::concat::kDef, {random({}, INT64), random({2}, INT64)}, {}, 0, "cpu/concat");
}

TEST(ConcatKernels, SkipEmptyInputs) {
  expectKernelsMatchReference(ops::concat::kDef, {random({2, 0, 5}), random({2, 3, 5}), random({0}), random({2, 1, 5})},
                              {.iArgs = {1}}, 0, "cpu/concat");
}

TEST(GatherKernels, MatchOnEveryAxis) {
  for (const DataType type : {UINT8, FLOAT32, INT64}) {
    for (const int64_t axis : {0, 1, -1}) {
      for (const DataType indexType : {INT32, INT64}) {
        expectKernelsMatchReference(ops::gather::kDef,
                                    {random({5, 6, 7}, type), random({2, 3}, indexType, -0.05, 0.05)},
                                    {.iArgs = {axis}}, 0, "cpu/gather");
      }
    }
  }
  expectKernelsMatchReference(ops::gather::kDef, {random({2, 50, 96}), random({101}, INT64, 0, 0.5)}, {.iArgs = {1}});
}

TEST(PadKernels, MatchInEveryMode) {
  using enum ops::PadMode;
  for (const ops::PadMode mode : {Constant, Reflect, Symmetric, Edge, Wrap}) {
    const ops::OpArgs args = ops::PadArgs{mode, {0, 1, 2, 3, 1, 0, 3, 2}, 7}.encode();
    expectKernelsMatchReference(ops::pad::kDef, {random({2, 3, 4, 18})}, args, 0, "cpu/pad");
    expectKernelsMatchReference(ops::pad::kDef, {random({2, 3, 4, 5}, INT8), absent(), random({}, INT8)}, args);
  }
}

TEST(TileAndFillKernels, Match) {
  expectKernelsMatchReference(ops::tile::kDef, {random({2, 1, 19})}, {.iArgs = {2, 3, 2}}, 0, "cpu/copy");
  expectKernelsMatchReference(ops::tile::kDef, {random({3, 1}, INT16)}, {.iArgs = {1, 40}});
  expectKernelsMatchReference(ops::fill::kDef, {array<int64_t>({2}, {3, 37}), random({1})}, {}, 0, "cpu/copy");
}

}  // namespace
}  // namespace sd::test
