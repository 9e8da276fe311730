#include <algorithm>
#include <chrono>
#include <cstdio>

#include "ops/declarable/matmul.h"
#include "ops/declarable/pooling.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

// Times are printed, never asserted: the benchmarks compare them with other libraries'.
class Performance : public ::testing::Test {
 protected:
  void SetUp() override {
#ifndef NDEBUG
    GTEST_SKIP() << "only a release build is timed";
#endif
  }

  static void printTimes(int runs, FunctionRef<void()> action) {
    using Clock = std::chrono::steady_clock;
    action();
    std::vector<double> times(runs);
    for (double& time : times) {
      const Clock::time_point start = Clock::now();
      action();
      time = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
    std::ranges::sort(times);
    std::printf("median %.1f us, minimum %.1f us, maximum %.1f us over %d runs\n", times[runs / 2], times.front(),
                times.back(), runs);
  }

  static void timeMatmul(char order) {
    constexpr int64_t kSide = 512;
    constexpr int64_t kDepth = 2048;
    auto x = NDArrayFactory::create<float>(order, {kSide, kDepth});
    auto y = NDArrayFactory::create<float>(order, {kDepth, kSide});
    auto z = NDArrayFactory::create<float>(order, {kSide, kSide});
    x.linspace(1.0);
    y.linspace(1.0);
    ops::matmul op;
    printTimes(51, [&] { op.execute({&x, &y}, {&z}); });

    // x(i, k) = a + k and y(k, j) = b + kSide k, so each sum has a closed form.
    constexpr double kSum = kDepth * (kDepth - 1) / 2.0;
    constexpr double kSquareSum = kSum * (2 * kDepth - 1) / 3;
    NDArray expected = z.like();
    for (int64_t i = 0; i < kSide; ++i) {
      for (int64_t j = 0; j < kSide; ++j) {
        const auto a = static_cast<double>(1 + i * kDepth);
        const auto b = static_cast<double>(1 + j);
        expected.p({i, j}, kDepth * a * b + (a * kSide + b) * kSum + kSide * kSquareSum);
      }
    }
    EXPECT_ARRAY_NEAR(z, expected, 1e-5);
  }
};

TEST_F(Performance, MatmulInCOrder) { timeMatmul('c'); }
TEST_F(Performance, MatmulInFOrder) { timeMatmul('f'); }

TEST_F(Performance, MaxPool2d) {
  auto x = NDArrayFactory::create<float>('c', {8, 3, 64, 64});
  auto z = x.like();
  x.assign(random(x.shape()));
  const int64_t args[] = {5, 5, 1, 1, 0, 0, 1, 1, /*same=*/1};
  graph::Context context(1);
  context.setInputArray(0, &x);
  context.setOutputArray(0, &z);
  context.setIArguments(args, 9);
  printTimes(1001, [&] { ops::maxpool2d().execute(&context); });
  EXPECT_ARRAY_EQ(z, evaluate(ops::maxpool2d::kDef, {x}, {.iArgs = {args, args + 9}}, {.helper = "reference"}));
}

}  // namespace
}  // namespace sd::test
