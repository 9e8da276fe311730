#include "ops/declarable/matmul.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::MatmulArgs;
const ops::OpDef& kMatmul = ops::matmul::kDef;
constexpr double kTolerance = 3e-5;

TEST(MatmulKernels, MatchAtEveryTileEdge) {
  for (int64_t m = 1; m <= 14; ++m) {
    for (const int64_t n : {1, 7, 16, 24, 25, 33, 48, 56, 64, 65}) {
      const int64_t k = randomInt(1, 40);
      expectKernelsMatchReference(kMatmul, {random({m, k}), random({k, n})}, {}, kTolerance, "cpu/");
    }
  }
}

TEST(MatmulKernels, MatchAcrossCacheBlocks) {
  for (const Shape& s : {Shape{101, 70, 1100},
                         {200, 300, 60},
                         {2, 700, 603},
                         {13, 300, 150},
                         {150, 2, 700},
                         {1, 1, 5000},
                         {333, 1, 130}}) {
    const ops::OpArgs args = MatmulArgs{.beta = 1, .activation = Activation::relu()}.encode();
    expectKernelsMatchReference(kMatmul,
                                {random({s[0], s[2]}), random({s[2], s[1]}), random({s[0], s[1]}), random({s[1]})},
                                args, 3 * kTolerance, "cpu/");
  }
}

TEST(MatmulKernels, MatchWithLargeConstantWeights) {
  for (const Shape& x : {Shape{1, 200}, {2, 13, 203}}) {
    const ops::OpArgs args = MatmulArgs{.transposeY = true, .activation = {Activation::Kind::Gelu}}.encode();
    expectKernelsMatchReference(kMatmul, {random(x), random({210, x.back()}), absent(), random({210})}, args,
                                kTolerance, "cpu/");
  }
}

TEST(MatmulKernels, TakeEveryMixOfOrders) {
  for (const Shape& s : {Shape{130, 90, 200}, {2, 150, 140}, {150, 1, 140}}) {
    const NDArray x = random({s[0], s[2]});
    const NDArray y = random({s[2], s[1]});
    const NDArray expected = evaluate(kMatmul, {x, y}, {}, {.helper = "reference"});
    for (int mix = 0; mix < 8; ++mix) {
      const NDArray left = guarded(x.dup("cf"[mix & 1]));
      const NDArray right = guarded(y.dup("cf"[(mix >> 1) & 1]));
      NDArray z = poisoned(expected.desc(), "cf"[mix >> 2]);
      ops::matmul().execute({&left, &right}, {&z});
      EXPECT_ARRAY_NEAR(z, expected, kTolerance) << "orders " << mix;
    }
  }
}

TEST(MatmulKernels, ApplyTransposesFactorsAndBroadcastAddends) {
  for (int round = 0; round < 48; ++round) {
    const int64_t m = randomInt(1, 20);
    const int64_t n = randomInt(1, 40);
    const int64_t k = randomInt(1, 70);
    const MatmulArgs args{(round & 1) != 0, (round & 2) != 0, (round & 4) != 0, 0.5, -2};
    const Shape result = args.transposeResult ? Shape{n, m} : Shape{m, n};
    const Shape addends[] = {result, {result[1]}, {result[0], 1}, {}};
    expectKernelsMatchReference(kMatmul,
                                {random(args.transposeX ? Shape{k, m} : Shape{m, k}),
                                 random(args.transposeY ? Shape{n, k} : Shape{k, n}), random(addends[randomInt(0, 3)])},
                                args.encode(), kTolerance, "cpu/");
  }
}

TEST(MatmulKernels, BroadcastBatchesAndVectors) {
  const std::pair<Shape, Shape> cases[] = {{{2, 3, 5, 9}, {9, 20}}, {{2, 1, 5, 9}, {3, 9, 20}}, {{5, 9}, {4, 9, 3}},
                                           {{40}, {3, 40, 18}},     {{3, 6, 40}, {40}},         {{40}, {40}},
                                           {{7, 1, 33}, {33, 17}},  {{5, 40, 50}, {5, 50, 60}}};
  for (const auto& [x, y] : cases) expectKernelsMatchReference(kMatmul, {random(x), random(y)}, {}, kTolerance, "cpu/");
}

TEST(MatmulKernels, FuseEveryActivation) {
  for (int kind = 1; kind <= static_cast<int>(Activation::Kind::GeluTanh); ++kind) {
    const MatmulArgs args{.activation = {static_cast<Activation::Kind>(kind), 0.2F, 0.5F}};
    expectKernelsMatchReference(kMatmul, {random({9, 50}), random({50, 37}), absent(), random({37})}, args.encode(),
                                kTolerance, "cpu/");
  }
}

TEST(MatmulKernels, ServeEveryNumericType) {
  using enum DataType;
  const std::pair<DataType, double> types[] = {{DOUBLE, 1e-13}, {HALF, 1e-3}, {BFLOAT16, 8e-3}, {INT8, 0},
                                               {UINT8, 0},      {INT16, 0},   {INT32, 0},       {UINT32, 0},
                                               {INT64, 0},      {UINT64, 0}};
  for (const auto& [type, tolerance] : types) {
    for (const int64_t n : {1, 43}) {
      expectKernelsMatchReference(kMatmul, {random({19, 130}, type), random({130, n}, type), random({19, n}, type)},
                                  MatmulArgs{.alpha = 2, .beta = 3}.encode(), tolerance, "cpu/");
    }
  }
}

TEST(AttentionKernel, MatchesForAnyMask) {
  for (const Shape& s : {Shape{1, 1, 8}, {5, 7, 3}, {30, 50, 32}, {50, 17, 70}}) {
    const auto [queries, keys, size] = std::tuple{s[0], s[1], s[2]};
    const NDArray q = random({2, queries, 3, size}).permute({0, 2, 1, 3});
    const NDArray k = random({2, keys, 3, size}).permute({0, 2, 3, 1});
    const NDArray v = random({1, 3, keys, size + 1});
    NDArray padding = random({2, 1, 1, keys});
    padding.slice(3, 0, keys / 2).assign(std::numeric_limits<float>::lowest());
    NDArray causal = random({queries, keys});
    causal.slice(1, 1, keys, 2).assign(-std::numeric_limits<double>::infinity());
    for (const NDArray& mask : {absent(), padding, causal, random({queries, 1}), random({})}) {
      std::vector<NDArray> inputs{q, k, v};
      if (!mask.isEmpty()) inputs.push_back(mask);
      expectKernelsMatchReference(ops::attention::kDef, inputs, ops::AttentionArgs{0.3}.encode(), 3e-6,
                                  "cpu/attention");
    }
    for (const Shape& condition : {Shape{2, 1, queries, keys}, {queries, 1}}) {
      const ops::AttentionArgs args{.scale = 0.3, .fillsWhere = queries % 2 == 0, .zeroesNanRows = true};
      const NDArray never = NDArrayFactory::scalar(-std::numeric_limits<float>::infinity());
      for (const NDArray& fill : {never, random({keys})}) {
        expectKernelsMatchReference(ops::attention::kDef,
                                    {q, k, v, absent(), random(condition, DataType::BOOL), fill, causal}, args.encode(),
                                    3e-6, "cpu/attention");
      }
    }
  }
}

}  // namespace
}  // namespace sd::test
