#include "graph/test_graph.h"

namespace sd::test {
namespace {

using namespace ops;

class Passes : public ::testing::Test, protected TestGraph {
 protected:
  ValueId sum(ValueId a, ValueId b) { return add<ops::add>({a, b}); }
  ValueId times(ValueId a, ValueId b) { return add<multiply>({a, b}); }
  ValueId times(ValueId a, double b) { return add<multiply>({a, scalar(static_cast<float>(b))}); }
  ValueId over(ValueId a, float b) { return add<divide>({a, scalar(b)}); }
  ValueId dense(ValueId x, int64_t in, int64_t out) {
    return sum(weights({out}), add<matmul>({x, weights({in, out})}));
  }
  ValueId pooled(ValueId image) { return add<global_avgpool>({image}); }
  ValueId attend(ValueId scores, int64_t axis = -1) {
    return add<matmul>({add<softmax>({scores}, {.iArgs = {axis}}), input({2, 3, 9, 16})});
  }
};

TEST_F(Passes, DeadNodesAreNeverChecked) {
  const ValueId x = input({300});
  add<matmul>({x, weights({2, 2})});
  addOutput(add<neg>({x}));
  EXPECT_EQ(Model(*this).describe(feed).steps.size(), 1);
}

TEST_F(Passes, ConstantsAreFolded) {
  EXPECT_EQ(checkedSteps(sum(input({300}), add<softmax>({weights({300})}))), Names{"add"});
}

TEST_F(Passes, ABroadcastIsNotFolded) { EXPECT_EQ(checkedSteps(sum(weights({300, 1}), weights({300}))), Names{"add"}); }

TEST_F(Passes, EqualNodesRunOnce) {
  const ValueId x = input({300});
  const ValueId same = add<identity>({x});
  EXPECT_EQ(checkedSteps(add<matmul>({times(x, 2.0), times(same, 2.0)})), (Names{"multiply", "matmul"}));
}

TEST_F(Passes, Swish) {
  const ValueId x = input({300});
  EXPECT_EQ(checkedSteps(times(add<sigmoid>({x}), x)), Names{"swish"});
}

TEST_F(Passes, HardSwishInBothForms) {
  const ValueId x = input(random({300}, DataType::FLOAT32, -5, 5));
  addOutput(times(x, add<hard_sigmoid>({x}, {.tArgs = {0.25, 0.5}})));
  const ValueId clipped = add<clipbyvalue>({sum(x, scalar(3)), scalar(0), scalar(6)});
  EXPECT_EQ(checkedSteps(over(times(x, clipped), 6)), Names(2, "hard_swish"));
}

TEST_F(Passes, GeluInAnyOrder) {
  const ValueId x = input({300});
  const ValueId y = input({300});
  addOutput(times(times(x, sum(add<ops::erf>({over(x, 1.4142135F)}), scalar(1))), 0.5));
  EXPECT_EQ(checkedSteps(times(times(y, 0.5), sum(scalar(1), add<ops::erf>({times(y, 0.70710678)})))),
            Names(2, "gelu_erf"));
}

TEST_F(Passes, TanhGeluWithAPowerOrProducts) {
  const auto gelu = [&](ValueId x, ValueId inner) {
    return times(times(x, 0.5), sum(add<ops::tanh>({inner}), scalar(1)));
  };
  const ValueId x = input({300});
  const ValueId y = input({300});
  addOutput(gelu(x, times(sum(x, times(add<Pow>({x, scalar(3)}), 0.044715)), 0.7978845608)));
  const ValueId inner = times(times(y, 0.7978845608), sum(scalar(1), times(times(y, 0.044715), y)));
  EXPECT_EQ(checkedSteps(gelu(y, inner)), Names(2, "gelu_tanh"));
}

TEST_F(Passes, AFunctionThatOnlyResemblesGeluStays) {
  const ValueId x = input({300});
  EXPECT_NE(checkedSteps(times(times(x, sum(add<ops::erf>({over(x, 1.414F)}), scalar(1))), 0.5)), Names{"gelu_erf"});
}

TEST_F(Passes, LayerNorm) {
  const auto mean = [&](ValueId x) { return add<reduce_mean>({x}, ReduceArgs{{-1}, true}.encode()); };
  const ValueId x = input({5, 70});
  const ValueId deviation =
      add<ops::sqrt>({sum(mean(add<Pow>({add<subtract>({x, mean(x)}), scalar(2)})), scalar(1e-5F))});
  const ValueId normalized = add<divide>({add<subtract>({x, mean(x)}), deviation});
  EXPECT_EQ(checkedSteps(sum(times(normalized, weights({70})), weights({70}))), Names{"layer_norm"});
}

TEST_F(Passes, MatmulTakesBiasScalesResidualAndActivation) {
  const ValueId scaled = times(over(dense(input({2, 10, 30}), 30, 40), 4), weights({40}));
  EXPECT_EQ(checkedSteps(add<relu>({sum(add<ops::exp>({input({2, 10, 40})}), scaled)})), (Names{"exp", "matmul"}));
}

TEST_F(Passes, GemmTakesAResidualBesideItsBias) {
  const MatmulArgs args{.transposeY = true, .beta = 1};
  const ValueId gemm = add<matmul>({input({10, 30}), weights({40, 30}), weights({40})}, args.encode());
  EXPECT_EQ(checkedSteps(sum(times(gemm, weights({40})), input({10, 40}))), Names{"matmul"});
}

TEST_F(Passes, ARequestedOutputIsNeverFusedAway) {
  const ValueId product = dense(input({10, 30}), 30, 40);
  addOutput(product);
  EXPECT_EQ(checkedSteps(add<relu>({product})), (Names{"matmul", "relu"}));
}

TEST_F(Passes, AScaleAndAResidualCrossAPermute) {
  const ValueId x = conv(input({2, 3, 6, 6}), 3, 16);
  const ValueId mixed = dense(add<permute>({x}, {.iArgs = {0, 2, 3, 1}}), 16, 16);
  const ValueId scaled = times(weights({16, 1, 1}), add<permute>({mixed}, {.iArgs = {0, 3, 1, 2}}));
  EXPECT_EQ(checkedSteps(pooled(sum(scaled, x))), (Names{"conv2d", "matmul", "global_avgpool"}));
}

TEST_F(Passes, ConvolutionTakesPaddingBatchNormScaleResidualAndActivation) {
  const ValueId padded = add<pad>({input({2, 4, 6, 6}), integers({0, 0, 1, 2, 0, 0, 1, 0})});
  const ValueId normalized =
      add<batchnorm>({conv(padded, 4, 8, 3), weights({8}), weights({8}, 0.5, 1), weights({8}), weights({8})},
                     BatchNormArgs{.axes = {1}}.encode());
  const ValueId scaled = add<subtract>({times(normalized, weights({8, 1, 1})), scalar(0.5F)});
  const ValueId clipped = add<clipbyvalue>({sum(input({2, 8, 6, 6}), scaled), scalar(0), scalar(6)});
  EXPECT_EQ(checkedSteps(pooled(clipped)), (Names{"conv2d", "global_avgpool"}));
}

TEST_F(Passes, ConvolutionLeavesOtherPaddingsAndAScaleAlongTheWidth) {
  const ValueId padded = add<pad>({input({1, 4, 6, 6}), integers({0, 0, 1, 1, 0, 0, 1, 1}), scalar(1)});
  EXPECT_EQ(checkedSteps(pooled(times(conv(padded, 4, 8), weights({8})))),
            (Names{"pad", "conv2d", "multiply", "global_avgpool"}));
}

TEST_F(Passes, AttentionWithScaledScoresAndAMaskWithHoles) {
  const ValueId scores = over(add<matmul>({input({2, 3, 7, 8}), input({2, 3, 8, 9})}), 2.8F);
  const ValueId mask = input(array({9}, {-3e38F, 0, -3e38F, 0, 0, -1e4F, 0, 0, 0}));
  EXPECT_EQ(checkedSteps(attend(sum(mask, scores), 3)), Names{"attention"});
}

TEST_F(Passes, AttentionWithAScaleFromShapesOnBothOperands) {
  const ValueId q = input({2, 3, 7, 8}, true);
  const ValueId depth = add<gather>({add<shape_of>({q}), integers({-1})});
  const ValueId root =
      add<ops::sqrt>({add<rsqrt>({add<cast>({depth}, {.iArgs = {static_cast<int>(DataType::FLOAT32)}})})});
  const ValueId k = add<permute>({times(input({2, 3, 9, 8}, true), root)}, {.iArgs = {0, 1, 3, 2}});
  EXPECT_EQ(checkedSteps(attend(add<matmul>({times(q, root), k}))), Names{"attention"});
}

TEST_F(Passes, AttentionWithABiasABooleanMaskAndAPaddingMask) {
  const ValueId scores = sum(add<matmul>({input({2, 3, 7, 8}), input({2, 3, 8, 9})}), input({3, 7, 9}));
  const ValueId kept = add<ops::select>({input(random({7, 9}, DataType::BOOL)), scores, scalar(-1e9F)});
  EXPECT_EQ(checkedSteps(attend(sum(kept, input({2, 1, 1, 9})))), Names{"attention"});
}

TEST_F(Passes, AttentionWithAGuardAgainstRowsThatAreMaskedThroughout) {
  const ValueId mask = input(array({2, 1}, {0, -std::numeric_limits<float>::infinity()}));
  const ValueId raw = add<softmax>({sum(add<matmul>({input({3, 2, 8}), input({3, 8, 9})}), mask)});
  const ValueId guarded = add<ops::select>({add<ops::isnan>({raw}), scalar(0), raw});
  const ValueId same = add<cast>({guarded}, {.iArgs = {static_cast<int>(DataType::FLOAT32)}});
  EXPECT_EQ(checkedSteps(add<matmul>({same, input({3, 9, 4})})), Names{"attention"});
}

TEST_F(Passes, ASoftmaxOverAnotherAxisIsNoAttention) {
  EXPECT_EQ(checkedSteps(attend(add<matmul>({input({2, 3, 7, 8}), input({2, 3, 8, 9})}), 2)),
            (Names{"matmul", "softmax", "matmul"}));
}

TEST_F(Passes, AGrowingConcatenationCopiesNothing) {
  std::vector<ValueId> parts{add<ops::sin>({input({2, 5})}), add<ops::cos>({input({2, 5})})};
  for (int i = 0; i < 2; ++i) parts.push_back(add<softmax>({add<concat>(parts, {.iArgs = {1}})}));
  EXPECT_EQ(checkedSteps(add<softmax>({add<concat>(parts, {.iArgs = {1}})})),
            (Names{"sin", "cos", "softmax", "softmax", "softmax"}));
}

TEST_F(Passes, ElementwiseTreesRunInOnePassOnEveryInstructionSet) {
  const ValueId x = input({2, 3, 5, 7});
  const ValueId left = add<ops::tanh>({add<softplus>({sum(x, input({2, 1, 1, 7}))})});
  const ValueId right = add<divide>({scalar(2), add<ops::exp>({times(x, input({3, 5, 1}))})});
  EXPECT_EQ(checkedSteps(add<subtract>({left, add<clipbyvalue>({right, scalar(1), scalar(3)})})),
            Names{"elementwise_chain"});
  for (const Isa isa : availableIsas()) {
    const Model model(*this, {.kernels = {.isa = isa}});
    for (const int64_t width : {1, 16, 300, 1025}) {
      feed["x0"] = random({2, 3, 5, width});
      feed["x1"] = random({2, 1, 1, width});
      EXPECT_ARRAY_NEAR(model.run(feed).begin()->second, runNodeByNode(*this, feed).begin()->second, 1e-5);
    }
  }
}

TEST(SummedChains, TakeSumsAlongRowsOfAnyLengthAndOrder) {
  const std::tuple<Shape, Shape, char, Names> cases[] = {
      {{40000}, {}, 'c', {"summed_chain"}},
      {{3, 7, 2100}, {-1}, 'c', {"summed_chain"}},
      {{5, 99, 70}, {1, 2}, 'c', {"summed_chain"}},
      {{70, 50, 11}, {0}, 'f', {"summed_chain"}},
      {{300, 200}, {0}, 'c', {"elementwise_chain", "sum"}},
  };
  for (const OpDef* op : {&reduce_sum::kDef, &reduce_mean::kDef, &reduce_norm1::kDef, &reduce_norm2::kDef}) {
    for (auto [shape, axes, order, steps] : cases) {
      TestGraph g;
      const ValueId x = g.input(random(shape, DataType::FLOAT32, 0, 2).dup(order), true);
      const ValueId y = order == 'c' ? g.weights({shape.back()}) : g.scalar(0.5);
      const ValueId terms = g.add<multiply>({g.add<subtract>({x, y}), x});
      if (steps.size() > 1) steps[1] = op->name;
      Names found = g.checkedSteps(g.add(*op, {terms}, ReduceArgs{axes, op == &reduce_mean::kDef}.encode()));
      std::erase(found, "copy");
      EXPECT_EQ(found, steps) << toText(shape);
    }
  }
  TestGraph g;
  const ValueId x = g.input(random({30, 1100}, DataType::DOUBLE), true);
  EXPECT_EQ(g.checkedSteps(g.add<reduce_norm2>({g.add<multiply>({x, x}), g.integers({1})}), 1e-14),
            Names{"summed_chain"});
}

TEST_F(Passes, AChainInF64KeepsItsPrecision) {
  const ValueId x = input(random({3, 700}, DataType::DOUBLE));
  EXPECT_EQ(checkedSteps(add<clipbyvalue>({add<ops::tanh>({times(x, x)})}, {.tArgs = {0.1, 0.3}}), 1e-15),
            (Names{"elementwise_chain", "clipbyvalue"}));
}

TEST_F(Passes, AnElementwiseChainDoesNotRepeatASmallStep) {
  EXPECT_EQ(checkedSteps(times(input({4, 300}), add<sigmoid>({input({4, 1})}))), (Names{"sigmoid", "multiply"}));
}

TEST_F(Passes, ALongElementwiseChainIsCutIntoSeveral) {
  ValueId value = input({300});
  for (int i = 0; i < 12; ++i) value = add<ops::sin>({sum(value, weights({300}))});
  EXPECT_EQ(checkedSteps(value), Names(2, "elementwise_chain"));
}

TEST_F(Passes, FuseSpelledOutRmsNorm) {
  for (const bool castsSquares : {false, true}) {
    TestGraph g;
    const ValueId x = g.input({3, 5, 40});
    const ValueId wide = castsSquares ? g.add<ops::cast>({x}, {.iArgs = {static_cast<int64_t>(DataType::FLOAT32)}}) : x;
    const ValueId mean = g.add<ops::reduce_mean>({g.add<ops::square>({wide})}, {.iArgs = {-1}, .bArgs = {true}});
    const ValueId root = g.add<ops::sqrt>({g.add<ops::add>({mean, g.scalar(1e-6F)})});
    const ValueId scaled = g.add<ops::multiply>({x, g.add<ops::divide>({g.scalar(1), root})});
    EXPECT_EQ(g.checkedSteps(g.add<ops::multiply>({g.weights({40}), scaled})), Names{"rms_norm"});
  }
}

TEST_F(Passes, ACastToTheSameTypeIsNoStep) {
  TestGraph g;
  const ValueId same = g.add<ops::cast>({g.input({4, 9})}, {.iArgs = {static_cast<int64_t>(DataType::FLOAT32)}});
  EXPECT_EQ(g.checkedSteps(g.add<ops::softmax>({same})), Names{"softmax"});
}

}  // namespace
}  // namespace sd::test
