#include "ops/declarable/normalization.h"
#include "ops/declarable/random.h"
#include "ops/declarable/recurrent.h"
#include "ops/declarable/signal.h"
#include "ops/declarable/transformer.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;

TEST(SequenceKernels, RecurrentLayersOfEveryKind) {
  const std::pair<const ops::OpDef*, int64_t> kinds[] = {
      {&ops::rnn_steps::kDef, 1}, {&ops::gru_steps::kDef, 3}, {&ops::lstm_steps::kDef, 4}};
  for (int trial = 0; trial < 18; ++trial) {
    const auto [op, gates] = kinds[trial % 3];
    const int64_t ways = 1 + trial / 3 % 2;
    const int64_t units = trial < 3 ? 150 : randomInt(1, 40);
    const int64_t batch = trial < 3 ? 3 : randomInt(1, 13);
    std::vector inputs{random({4, batch, ways * gates * units}),
                       random({ways, gates * units, units}, FLOAT32, -0.2, 0.2)};
    if (trial % 4 != 0) {
      inputs.insert(inputs.end(),
                    {random({ways, gates * units}), random({batch}, INT32, 0, 0.05), random({ways, batch, units})});
      if (gates == 4) inputs.push_back(random({ways, batch, units}));
      if (gates == 4 && trial > 6) inputs.push_back(random({ways, 3 * units}));
    }
    const ops::RecurrentArgs args{.reverse = ways == 1 && trial > 6, .variant = gates == 3 && trial > 9};
    expectKernelsMatchReference(*op, inputs, args.encode(), 1e-5, "cpu/recurrent");
  }
  EXPECT_FAILS(
      evaluate(ops::rnn_steps::kDef, {random({2, 1, 3}), random({1, 3, 3}), absent(), array<int32_t>({1}, {3})}),
      "length must be from 0 to 2, not 3");
}

TEST(SequenceKernels, FourierTransformsOfAnyLength) {
  for (const int64_t length : {1, 2, 3, 16, 30, 31, 37, 74, 100}) {
    for (int form = 0; form < 4; ++form) {
      const bool inverse = form % 2 == 1;
      const bool oneSided = form >= 2;
      const NDArray x = random({randomInt(1, 5), randomInt(1, length + 2), 3, oneSided && !inverse ? 1 : 2},
                               length == 37 ? DOUBLE : FLOAT32);
      expectKernelsMatchReference(ops::dft::kDef, {x, NDArrayFactory::scalar(length)},
                                  {.iArgs = {1}, .bArgs = {inverse, oneSided}}, 1e-6, "cpu/fft");
    }
  }
}

TEST(SequenceKernels, RotationsAndMasks) {
  for (const int64_t pairs : {1, 16, 19}) {
    for (const bool interleaved : {false, true}) {
      const std::vector inputs{random({2, 3, 4, 38}), random({3, pairs}), random({3, pairs})};
      expectKernelsMatchReference(ops::rotary_embedding::kDef, inputs, {.bArgs = {interleaved}}, 1e-6, "cpu/rotary");
    }
    for (const DataType type : {BOOL, FLOAT32}) {
      const std::vector inputs{random({3, pairs}, type), random({}), NDArrayFactory::scalar<int64_t>(19)};
      expectKernelsMatchReference(ops::additive_mask::kDef, inputs, {}, 0, "cpu/mask");
    }
  }
}

TEST(SequenceKernels, LinearAttentionUnderEachRule) {
  for (int rule = 0; rule < 6; ++rule) {
    const int64_t width = rule % 2 == 0 ? 83 : 5;
    const NDArray decay = rule < 2 ? absent() : random({2, 4, 2, rule < 4 ? 1 : 19}, FLOAT32, -1, 0);
    const std::vector inputs{random({2, 4, 6, 19}),
                             random({2, 4, 2, 19}, FLOAT32, -0.3, 0.3),
                             random({2, 4, 2, width}),
                             rule % 3 == 0 ? absent() : random({2, 2, 19, width}),
                             decay,
                             rule % 2 == 0 ? random({2, 4, 1, 1}) : absent()};
    expectKernelsMatchReference(ops::linear_attention::kDef, inputs, {}, 1e-5, "cpu/linear_attention");
  }
}

TEST(SequenceKernels, RootMeanSquareAndInstanceNorms) {
  const ops::LayerNormArgs instance{.axes = {2}, .epsilon = 1e-5, .throughLastAxis = true, .channelsFirst = true};
  for (const int64_t size : {1, 15, 16, 37}) {
    expectKernelsMatchReference(ops::rms_norm::kDef, {random({9, size}), random({size})},
                                ops::LayerNormArgs{.epsilon = 1e-5}.encode(), 1e-5, "cpu/layer_norm");
    expectKernelsMatchReference(ops::layer_norm::kDef,
                                {random({2, size, 13, 11}, FLOAT32, 999, 1001), random({size}), random({size})},
                                instance.encode(), 1e-5, "cpu/layer_norm");
  }
}

TEST(RandomKernels, ASeedFixesEveryElement) {
  for (const ops::OpDef* op : {&ops::randomuniform::kDef, &ops::random_normal::kDef,
                               &ops::random_truncated_normal::kDef, &ops::random_bernoulli::kDef}) {
    const NDArray shape = array<int64_t>({2}, {3, 4099});
    expectKernelsMatchReference(*op, {shape}, {.iArgs = {7}, .tArgs = {0.25, 2}}, 2e-5, "cpu/random");
    EXPECT_FALSE(arraysNear(evaluate(*op, {shape}, {.iArgs = {7}}), evaluate(*op, {shape}, {.iArgs = {8}}), 0.1));
    EXPECT_FALSE(arraysNear(evaluate(*op, {shape}), evaluate(*op, {shape}), 0.1));
  }
}

TEST(RandomKernels, HaveTheirDistributionsMoments) {
  const auto moments = [](const ops::OpDef& op) {
    double sums[3] = {};
    for (const double x : evaluate(op, {array<int64_t>({1}, {200000})}, {.iArgs = {1}}).toVector<double>()) {
      sums[0] += x / 200000;
      sums[1] += x * x / 200000;
      sums[2] += x * x * x * x / 200000;
    }
    return array<double>({3}, {sums[0], sums[1], sums[2]});
  };
  EXPECT_ARRAY_NEAR(moments(ops::randomuniform::kDef), array<double>({3}, {0.5, 1.0 / 3, 0.2}), 0.003);
  EXPECT_ARRAY_NEAR(moments(ops::random_normal::kDef), array<double>({3}, {0, 1, 3}), 0.03);
  EXPECT_ARRAY_NEAR(moments(ops::random_truncated_normal::kDef), array<double>({3}, {0, 0.7737, 1.4162}), 0.01);
  EXPECT_ARRAY_NEAR(moments(ops::random_bernoulli::kDef), array<double>({3}, {0.5, 0.5, 0.5}), 0.004);
}

}  // namespace
}  // namespace sd::test
