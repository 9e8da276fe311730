#include "ops/declarable/pooling.h"

#include <cmath>

#include "ops/declarable/registry.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

constexpr double kTolerance = 1e-5;

TEST(PoolKernels, MatchOnRandomWindows) {
  const char* names[3][3] = {{"maxpool1d", "avgpool1d", "pnormpool1d"},
                             {"maxpool2d", "avgpool2d", "pnormpool2d"},
                             {"maxpool3dnew", "avgpool3dnew", "pnormpool3d"}};
  for (int trial = 0; trial < 180; ++trial) {
    const int rank = trial % 3 + 1;
    ops::PoolArgs args{.padding = static_cast<ops::PaddingMode>(std::max<int64_t>(randomInt(-3, 4), 0)),
                       .channelsLast = randomInt(0, 1) == 1,
                       .ceilMode = randomInt(0, 1) == 1,
                       .divisor = static_cast<ops::PoolDivisor>(randomInt(0, 2))};
    Shape shape{randomInt(1, 2)};
    for (int i = 3 - rank; i < 3; ++i) {
      args.window[i] = {randomInt(1, 4), randomInt(1, 3), randomInt(1, 2), randomInt(0, 2), randomInt(0, 2)};
      shape.push_back(args.window[i].extent() + randomInt(0, i == 2 ? 70 / rank : 2));
    }
    shape.insertAt(args.channelsLast ? shape.size() : 1, randomInt(1, rank == 1 ? 120 : 18 / rank));
    const ops::OpDef& op = ops::opNamed(names[rank - 1][trial / 3 % 3]);
    expectKernelsMatchReference(op, {random(shape)}, args.encode(op), kTolerance, "cpu/pool");
    if (trial % 2 != 0) continue;
    args.exponent = randomInt(1, 5);
    expectKernelsMatchReference(op, {random(shape, DataType::DOUBLE)}, args.encode(op), 1e-14, "cpu/pool_f64");
  }
}

TEST(PoolKernels, MatchOnSquareWindows) {
  for (const ops::OpDef* op : {&ops::maxpool2d::kDef, &ops::avgpool2d::kDef}) {
    for (int64_t k = 2; k <= 13; ++k) {
      for (const int64_t s : {1, 2}) {
        for (const int64_t mode : {0, 1}) {
          const NDArray x = random({2, 3, k + randomInt(0, 3), randomInt(k, 50)});
          const ops::OpArgs args{.iArgs = {k, k, s, s, randomInt(0, 3), randomInt(0, 3), 1, 1, mode, randomInt(0, 2)}};
          expectKernelsMatchReference(*op, {x}, args, kTolerance);
        }
      }
    }
  }
}

TEST(PoolKernels, ShareImagesAmongThreads) {
  expectKernelsMatchReference(ops::maxpool2d::kDef, {random({2, 3, 64, 64})}, {.iArgs = {5, 5, 1, 1, 0, 0, 1, 1, 1}});
  expectKernelsMatchReference(ops::maxpool2d::kDef, {random({1, 72, 23, 23})}, {.iArgs = {3, 3, 2, 2, 1, 1, 1, 1, 0}});
}

TEST(PoolKernels, ServeNarrowTypesAndAnyExponent) {
  using enum DataType;
  for (const DataType type : {HALF, BFLOAT16, UINT8, INT8, INT16}) {
    // Some windows hold nothing but padding.
    expectKernelsMatchReference(ops::maxpool2d::kDef, {random({2, 3, 5, 21}, type)},
                                {.iArgs = {2, 2, 1, 1, 2, 2, 1, 1, 0}}, 0, "cpu/pool");
  }
  expectKernelsMatchReference(ops::avgpool2d::kDef, {random({2, 3, 5, 21}, HALF)},
                              {.iArgs = {3, 3, 1, 1, 1, 1, 1, 1, 0}}, 1e-3, "cpu/pool");
  NDArray x = random({1, 2, 7, 21}, FLOAT32, -1e9, 1e9);
  x.slice(2, 0, 3).assign(0.0);
  x.p(100, NAN);
  x.p(250, -INFINITY);
  for (const int64_t exponent : {1, 3, 8}) {
    expectKernelsMatchReference(ops::pnormpool2d::kDef, {x}, {.iArgs = {3, 3, 2, 2, 0, 0, 1, 1, 0, exponent}}, 2e-7,
                                "cpu/pool");
  }
}

TEST(PoolKernels, PassNanOn) {
  for (const int64_t stride : {1, 2, 3}) {
    for (const auto& [k, width] : {std::pair{3, 83}, {3, 45}, {5, 83}, {9, 21}}) {
      NDArray x = random({1, 3, 9, width});
      for (int i = 0; i < 36 / k; ++i) x.p(randomInt(0, x.lengthOf() - 1), NAN);
      expectKernelsMatchReference(ops::maxpool2d::kDef, {x}, {.iArgs = {k, k, stride, stride, 1, 1, 1, 1, 0}});
    }
  }
}

TEST(ColumnKernels, MatchOnRandomWindows) {
  for (int trial = 0; trial < 24; ++trial) {
    const auto pair = [](int64_t low, int64_t high) { return Shape{randomInt(low, high), randomInt(low, high)}; };
    const Shape k = pair(1, 3);
    const Shape s = pair(1, 2);
    const Shape p = pair(0, 3);
    const Shape d = pair(1, 2);
    const NDArray x = random({2, 2, randomInt(5, 9), randomInt(5, 40)});
    const ops::OpArgs args{.iArgs = {k[0], k[1], s[0], s[1], p[0], p[1], d[0], d[1], trial % 2}, .tArgs = {7}};
    expectKernelsMatchReference(ops::im2col::kDef, {trial % 3 == 0 ? x.cast(DataType::HALF) : x}, args, 0,
                                "cpu/im2col");
    expectKernelsMatchReference(ops::col2im::kDef, {random(evaluate(ops::im2col::kDef, {x}, args).shape())},
                                {.iArgs = {s[0], s[1], p[0], p[1], x.sizeAt(2), x.sizeAt(3), d[0], d[1]}}, kTolerance,
                                "cpu/col2im");
  }
}

}  // namespace
}  // namespace sd::test
