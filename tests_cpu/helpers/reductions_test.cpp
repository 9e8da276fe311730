#include "ops/declarable/reductions.h"

#include <cmath>

#include "ops/declarable/normalization.h"
#include "ops/declarable/registry.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

constexpr double kTolerance = 1e-5;

TEST(ReductionKernels, MatchOverEverySetOfAxes) {
  const NDArray x = random({2, 19, 3, 5});
  for (int mask = 0; mask < 16; ++mask) {
    ops::ReduceArgs args{.keepDims = mask % 3 == 0, .noopWithEmptyAxes = true};
    for (int axis = 0; axis < 4; ++axis) {
      if (((mask >> axis) & 1) != 0) args.axes.push_back(axis);
    }
    expectKernelsMatchReference(ops::reduce_mean::kDef, {x}, args.encode(), kTolerance, "cpu/reduce");
  }
}

TEST(ReductionKernels, MatchForEveryFunction) {
  for (const char* name : {"reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod", "reduce_norm1",
                           "reduce_norm2", "reduce_sqnorm"}) {
    for (const auto& [shape, axis] :
         {std::pair<Shape, int64_t>{{3, 117}, 1}, {{5, 117}, 0}, {{2, 8300}, 1}, {{1100, 17}, 0}}) {
      // Near 1, so that products stay in range.
      const NDArray x = random(shape, DataType::FLOAT32, 0.99, 1.01);
      expectKernelsMatchReference(ops::opNamed(name), {x}, {.iArgs = {axis}}, kTolerance, "cpu/reduce");
      expectKernelsMatchReference(ops::opNamed(name), {x.cast(DataType::DOUBLE)}, {.iArgs = {axis}}, 1e-13,
                                  "cpu/reduce");
    }
    expectKernelsMatchReference(ops::opNamed(name), {random({7, 21})}, {.iArgs = {1}}, kTolerance);
  }
}

TEST(ReductionKernels, MatchForIntegersAndBools) {
  for (const int64_t axis : {0, 1}) {
    for (const char* name : {"reduce_sum", "reduce_max", "reduce_min", "argmax", "argmin"}) {
      for (const DataType type : {DataType::INT32, DataType::INT64}) {
        expectKernelsMatchReference(ops::opNamed(name), {random({30, 1100}, type, -2e7, 2e7)}, {.iArgs = {axis}}, 0,
                                    "cpu/");
      }
    }
    for (const bool usual : {false, true}) {
      NDArray mask = random({3, 4200}, DataType::BOOL).assign(usual ? 1 : 0);
      mask.p({0, 4199}, !usual);
      mask.p({2, 5}, !usual);
      for (const ops::OpDef* op : {&ops::reduce_max::kDef, &ops::reduce_min::kDef}) {
        expectKernelsMatchReference(*op, {mask}, {.iArgs = {axis}}, 0, "cpu/reduce");
      }
    }
  }
}

TEST(ReductionKernels, PassNanOnFromAnyPosition) {
  for (const int64_t position : {0, 1, 16, 63, 64, 80}) {
    NDArray x = random({2, 81});
    x.p({0, position}, NAN);
    expectKernelsMatchReference(ops::reduce_max::kDef, {x}, {.iArgs = {1}});
    expectKernelsMatchReference(ops::reduce_min::kDef, {x}, {.iArgs = {1}});
    expectKernelsMatchReference(ops::softmax::kDef, {x}, {}, kTolerance);
  }
}

TEST(SearchKernels, MatchWithTiesAndNan) {
  for (const auto& [shape, axes] : {std::pair<Shape, Shape>{{5, 3}, {1}},
                                    {{3, 4200}, {1}},
                                    {{2, 9, 531}, {1}},
                                    {{3, 4, 5, 6}, {1, 2}},
                                    {{7, 9}, {}}}) {
    NDArray ties = random(shape, DataType::INT32).cast(DataType::FLOAT32);
    NDArray withNan = ties.dup();
    for (int i = 0; i < 5; ++i) withNan.p(randomInt(0, ties.lengthOf() - 1), NAN);
    for (const NDArray& x : {ties, withNan, ties.like().assign(-INFINITY)}) {
      for (const ops::OpDef* op : {&ops::argmax::kDef, &ops::argmin::kDef}) {
        expectKernelsMatchReference(*op, {x.cast(DataType::DOUBLE)}, {.iArgs = axes}, 0, "cpu/search");
        for (const bool last : {false, true}) {
          expectKernelsMatchReference(*op, {x}, ops::ReduceArgs{.axes = axes, .lastIndex = last}.encode(), 0,
                                      "cpu/search");
        }
      }
    }
  }
}

TEST(ReductionKernels, ServeHalves) {
  for (const auto& [type, unit] : {std::pair{DataType::HALF, 0x1p-10}, {DataType::BFLOAT16, 0x1p-7}}) {
    const NDArray x = random({5, 37}, type);
    for (const char* name : {"reduce_mean", "argmax", "softmax", "layer_norm"}) {
      expectKernelsMatchReference(ops::opNamed(name), {x}, {.iArgs = {1}}, unit, "cpu/");
    }
    expectKernelsMatchReference(ops::reduce_max::kDef, {x, array<int64_t>({1}, {0})}, {}, 0, "cpu/reduce");
  }
}

TEST(GlobalPoolKernels, Match) {
  for (const Shape& shape : {Shape{1, 72, 17, 19}, {3, 5, 7, 7}, {2, 33, 1, 1}, {2, 20, 9}}) {
    expectKernelsMatchReference(ops::global_avgpool::kDef, {random(shape)}, {}, kTolerance, "cpu/reduce");
    expectKernelsMatchReference(ops::global_maxpool::kDef, {random(shape)});
  }
}

TEST(SoftmaxKernels, MatchOnEveryAxis) {
  for (const ops::OpDef* op : {&ops::softmax::kDef, &ops::log_softmax::kDef}) {
    for (const int64_t length : {1, 3, 16, 33, 49, 500}) {
      expectKernelsMatchReference(*op, {random({11, length}, DataType::FLOAT32, -20, 20)}, {}, kTolerance,
                                  "cpu/softmax");
    }
    for (const int64_t axis : {0, 1, 2}) {
      for (const bool throughLastAxis : {false, true}) {
        expectKernelsMatchReference(*op, {random({3, 5, 19})}, ops::SoftmaxArgs{axis, throughLastAxis}.encode(),
                                    kTolerance);
      }
    }
    const NDArray masked = array({3, 3}, {0, -INFINITY, 1, -3e38, -3e38, -3e38, -INFINITY, -INFINITY, -INFINITY});
    expectKernelsMatchReference(*op, {masked}, {}, kTolerance);
    for (const NDArray& x : {masked.cast(DataType::DOUBLE), random({5, 37}, DataType::DOUBLE, -20, 20)}) {
      for (const int64_t axis : {0, 1}) expectKernelsMatchReference(*op, {x}, {.iArgs = {axis}}, 1e-14, "cpu/softmax");
    }
  }
}

TEST(LayerNormKernels, Match) {
  const ops::OpArgs last = ops::LayerNormArgs{.epsilon = 1e-5}.encode();
  for (const int64_t length : {1, 5, 16, 33, 96, 500}) {
    expectKernelsMatchReference(ops::layer_norm::kDef, {random({11, length}), random({length}), random({length})}, last,
                                kTolerance, "cpu/layer_norm");
  }
  const NDArray wide = random({37}, DataType::DOUBLE);
  for (const ops::OpDef* op : {&ops::layer_norm::kDef, &ops::rms_norm::kDef}) {
    expectKernelsMatchReference(*op, {random({5, 37}, DataType::DOUBLE), wide, wide}, last, 1e-14, "cpu/layer_norm");
    expectKernelsMatchReference(*op, {wide.like().assign(3)}, {}, 1e-14, "cpu/layer_norm");
  }
  const NDArray x = random({2, 19, 3, 5});
  expectKernelsMatchReference(ops::layer_norm::kDef, {x, absent(), random({5})}, last, kTolerance);
  expectKernelsMatchReference(ops::layer_norm::kDef, {x, random({19})}, {.iArgs = {1}}, kTolerance, "cpu/layer_norm");
  expectKernelsMatchReference(ops::layer_norm::kDef, {x, random({3, 5})}, ops::LayerNormArgs{{-2}, 1e-5, true}.encode(),
                              kTolerance, "cpu/layer_norm");
}

TEST(LayerNormKernels, KeepPrecisionUnderALargeOffset) {
  expectKernelsMatchReference(ops::layer_norm::kDef, {random({3, 37}, DataType::FLOAT32, 30000, 30003)}, {},
                              kTolerance);
  expectKernelsMatchReference(ops::layer_norm::kDef, {random({2, 37}).assign(0.1)});
}

}  // namespace
}  // namespace sd::test
