#include <cmath>

#include "graph/model.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/registry.h"
#include "support/calls.h"

// What ND4J cannot confirm. tests_cpu/formats/samediff_test.cpp compares the rest with it.
namespace sd::test {
namespace {

using enum DataType;

NDArray call(std::string_view op, const Arrays& inputs, const ops::OpArgs& args = {}) {
  return evaluate(ops::opNamed(op), inputs, args);
}

Arrays callAll(std::string_view op, const Arrays& inputs, const ops::OpArgs& args = {}) {
  return evaluateAll(ops::opNamed(op), inputs, args, {});
}

TEST(ComposedOps, RunEagerlyIntoMemoryOfTheirOwn) {
  const NDArray x = array({2, 2}, {1, 2, 3, 4});
  Arrays rows = callAll("unstack", {x}, {.iArgs = {1}});
  EXPECT_ARRAY_EQ(rows.at(1), array({2}, {2, 4}));
  EXPECT_FALSE(rows[1].overlaps(x));
  NDArray result = poisoned({FLOAT32, {2, 2}}, 'f');
  ops::DeclarableOp(ops::opNamed("rsub_scalar")).execute({&x}, {&result}, {.tArgs = {10}});
  EXPECT_ARRAY_EQ(result, array({2, 2}, {9, 8, 7, 6}));
  EXPECT_ARRAY_EQ(call("broadcastadd", {x, array({2}, {10, 20})}, {.iArgs = {0}}), array({2, 2}, {11, 12, 23, 24}));
  EXPECT_ARRAY_EQ(call("concat", {x, x, array<int>({}, {1})}, {.bArgs = {true}}),
                  array({2, 4}, {1, 2, 1, 2, 3, 4, 3, 4}));
  EXPECT_FAILS(call("huber_loss", {x, x, x}, {.iArgs = {1}}), "huber_loss: float argument 0 is missing");
}

TEST(ComposedOps, GiveTheSameOnArraysLargeEnoughToFuse) {
  const NDArray x = random({1 << 17});
  for (const char* op : {"mish", "selu", "round_away"}) {
    EXPECT_ARRAY_NEAR(call(op, {x}).slice(0, 0, 99), call(op, {x.slice(0, 0, 99)}), 1e-6) << op;
  }
}

TEST(ComposedOps, KeepTheirBitsAndTheirErrorsOnceTheyAreCompiled) {
  const NDArray x = random({4, 5}, FLOAT32, 0.5, 2);
  const std::tuple<const char*, Arrays, ops::OpArgs> calls[] = {
      {"log_x", {x}, {.tArgs = {7}}},
      {"moments", {scattered(x)}, {.iArgs = {1}}},
      {"reverse", {x.dup('f')}, {.iArgs = {0}}},
      {"identity_n", {x, x}, {}},
      {"unstack", {x}, {}},
      {"sub", {x, x}, {}},
      {"segment_sum", {x, array<int>({4}, {0, 0, 2, 2})}, {}},
  };
  std::vector<Arrays> first;
  for (const auto& [op, inputs, args] : calls) first.push_back(callAll(op, inputs, args));
  for (int round = 0; round < 20; ++round) {
    auto expected = first.begin();
    for (const auto& [op, inputs, args] : calls) {
      const Arrays results = callAll(op, inputs, args);
      ASSERT_EQ(results.size(), expected->size()) << op;
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_ARRAY_EQ(results[i], (*expected)[i]) << op;
        EXPECT_FALSE(results[i].overlaps(inputs[0])) << op;
      }
      ++expected;
    }
    EXPECT_ARRAY_EQ(call("embedding_lookup", {x, array<int>({1}, {round % 4})}), x.slice(0, round % 4, round % 4 + 1));
    EXPECT_FAILS(call("embedding_lookup", {x, array<int>({1}, {9})}),
                 "embedding_lookup: gather: index 9 is out of range");
  }
}

TEST(ComposedOps, BecomePlainNodesOrLeaveTheGraphAsItWas) {
  graph::Graph g;
  const graph::ValueId x = g.addInput("x", {});
  EXPECT_FAILS(g.add(ops::opNamed("huber_loss"), {x, x, x}), "huber_loss: float argument 0");
  EXPECT_EQ(g.values().size(), 1);
  g.addOutput(g.add(ops::opNamed("softsign"), {x}, {}, "y"));
  EXPECT_EQ(g.nodes().back().op->name, "divide");
  EXPECT_ARRAY_EQ(graph::Model(g).run({{"x", array({2}, {1, -3})}}).at("y"), array({2}, {0.5, -0.75}));
}

TEST(ComposedOps, KeepTheirAccuracyAtTheEdges) {
  const NDArray tiny = array({2}, {1e-9F, -3e-5F});
  EXPECT_ARRAY_NEAR(call("divide", {call("log1p", {tiny}), tiny}), array({2}, {1, 1.000015F}), 1e-6);
  EXPECT_ARRAY_NEAR(call("divide", {call("expm1", {tiny}), tiny}), array({2}, {1, 0.999985F}), 1e-6);
  EXPECT_ARRAY_EQ(call("log1p", {array({2}, {-1, INFINITY})}), array({2}, {-INFINITY, INFINITY}));
  EXPECT_ARRAY_EQ(call("round_away", {array({4}, {0.49999997F, -2.5, 8388609, INFINITY})}),
                  array({4}, {0, -3, 8388609, INFINITY}));
  EXPECT_ARRAY_NEAR(call("tf_atan2", {array({4}, {0, 0, -1, -1}), array({4}, {0, -1, 0, -1})}),
                    array({4}, {0, 3.1415927F, -1.5707964F, -2.3561945F}), 1e-6);
  EXPECT_ARRAY_NEAR(call("reduce_logsumexp", {array({2, 2}, {1000, 1000, -INFINITY, -INFINITY})}, {.iArgs = {1}}),
                    array({2}, {1000.69315F, -INFINITY}), 1e-6);
}

TEST(ComposedOps, SlopesMatchCentralDifferences) {
  const NDArray x = random({20}, DOUBLE);
  const auto at = [&](const char* op, double step) { return call(op, {call("add_scalar", {x}, {.tArgs = {step}})}); };
  for (const auto& [op, slope] : {std::pair("tanh", "_tanhderivative"),
                                  {"sigmoid", "_sigmoidderivative"},
                                  {"tan", "tanderivative"},
                                  {"swish", "_swishderivative"},
                                  {"mish", "_mishderivative"},
                                  {"precise_gelu", "_precise_geluderivative"}}) {
    EXPECT_ARRAY_NEAR(call(slope, {x}),
                      call("div_scalar", {call("sub", {at(op, 1e-5), at(op, -1e-5)}), array({}, {2e-5F})}), 1e-6)
        << op;
  }
}

TEST(ComposedOps, AttentionV2MasksLaterKeys) {
  const NDArray q = array({1, 2, 1}, {0, 0});
  EXPECT_ARRAY_EQ(call("dot_product_attention_v2", {q, array({1, 2, 1}, {2, 4})}, {.bArgs = {true}}),
                  array({1, 2, 1}, {2, 3}));
}

TEST(ComposedOps, DropoutKeepsTheMean) {
  const NDArray ones = NDArrayFactory::create<float>('c', {100000}).assign(1);
  const NDArray dropped = call("dropout", {ones}, {.iArgs = {3}, .tArgs = {0.25}});
  EXPECT_EQ(call("reduce_max", {dropped}).e<float>(0), 4);
  EXPECT_NEAR(call("reduce_mean", {dropped}).e<float>(0), 1, 0.03);
  const NDArray counts =
      call("distribution_binomial", {array<int64_t>({1}, {10000})}, {.iArgs = {3}, .tArgs = {8, 0.25}});
  EXPECT_NEAR(call("var", {counts}).e<float>(0), 1.5, 0.1);
}

TEST(StridedSlice, GoesBackwardsAndSkipsAxes) {
  const NDArray x = NDArrayFactory::create<float>('c', {2, 2, 3}).linspace(0);
  // x[..., ::-2] and x[-1, None, ..., 1]
  EXPECT_ARRAY_EQ(call("strided_slice", {x}, {.iArgs = {2, 1, 2, 0, 0, 0, 0, 0, 0, 1, -2}}),
                  array({2, 2, 2}, {2, 0, 5, 3, 8, 6, 11, 9}));
  const NDArray begins = array<int>({4}, {-1, 0, 0, 1});
  EXPECT_ARRAY_EQ(call("strided_slice", {x, begins, begins}, {.iArgs = {0, 4, 0, 2, 9}}), array({1, 2}, {7, 10}));
  EXPECT_FAILS(call("strided_slice", {x, begins, begins}), "too few axes");
}

TEST(Segments, RefuseIdsOutOfRange) {
  const NDArray x = array<int>({3}, {1, 2, 3});
  EXPECT_ARRAY_EQ(call("unsorted_segment_sum", {x, array<int>({3}, {2, 0, 2})}, {.iArgs = {3}}),
                  array<int>({3}, {2, 0, 4}));
  EXPECT_FAILS(call("unsorted_segment_sum", {x, array<int>({3}, {0, -1, 0})}, {.iArgs = {3}}), "out of range");
  EXPECT_FAILS(call("unsorted_segment_sum", {x, array<int>({3}, {0, 3, 0})}, {.iArgs = {3}}), "out of range");
}

TEST(Lists, AreWrittenInAnyOrder) {
  const NDArray empty = call("create_list", {array<int>({}, {1})});
  const NDArray second = call("write_list", {empty, array<int>({}, {1}), array<int>({1}, {7})});
  EXPECT_FAILS(call("read_list", {second, array<int>({}, {0})}), "item 0 of the list has not been written");
  const NDArray both = call("write_list", {empty, array<int>({}, {0}), array<int>({1}, {5}), second});
  EXPECT_ARRAY_EQ(call("gather_list", {both, array<int>({1}, {-1})}), array<int>({2, 1}, {5, 7}));
  const NDArray blocks = call("split_list", {empty, array({3}, {1, 2, 3}), array<int>({2}, {1, 2})});
  EXPECT_ARRAY_EQ(call("read_list", {blocks, array<int>({}, {1})}), array({2}, {2, 3}));
  EXPECT_ARRAY_EQ(call("concat_list", {blocks}), array({3}, {1, 2, 3}));
}

TEST(ThresholdEncoding, LosesNothing) {
  const Arrays coded = callAll("encode_threshold", {array({4}, {0.25, -0.75, 0.5, 2})}, {.iArgs = {2}, .tArgs = {0.5}});
  EXPECT_ARRAY_EQ(coded[0], array({4}, {0.25, -0.25, 0, 2}));
  EXPECT_ARRAY_EQ(coded[1], array<int>({6}, {2, 4, 0x3f000000, 0, -2, 3}));
  const NDArray x = scattered(random({7, 33}));
  const Arrays parts = callAll("encode_threshold", {x}, {.tArgs = {0.9}});
  EXPECT_LT(call("reduce_norm_max", {parts[0]}).e<float>(0), 0.9);
  EXPECT_ARRAY_EQ(call("decode_threshold", parts), x);
  EXPECT_FAILS(call("decode_threshold", {x, coded[1]}), "the code is for 4 elements");
  EXPECT_FAILS(call("decode_threshold", {coded[0], array<int>({5}, {1, 4, 0, 0, 5})}), "an entry's place");
}

// The registry's own test skips ops that size their results themselves. Any other exception, or a crash, fails this.
TEST(ComposedOps, RunOrRefuseOddCalls) {
  const Arrays arrays{random({2, 2}),
                      random({2, 2}),
                      random({2}),
                      random({1, 2, 2, 2}),
                      random({2, 2, 2}),
                      random({0, 2}),
                      random({}),
                      array<int64_t>({2}, {1, 0}),
                      array<int>({}, {-1}),
                      array<bool>({2}, {true, false}),
                      strings({2}, {"a", "b"}),
                      floatSequence({random({2})}),
                      absent()};
  const Shape integers{0, 0, 1, 1, 1, 2, -1, 7, INT64_MIN, INT64_MAX};
  int ran = 0;
  for (const ops::OpDef* op : ops::allOps()) {
    for (int trial = 0; op->compute != nullptr && trial < 40; ++trial) {
      Arrays inputs(randomInt(op->minInputs, std::min(op->maxInputs, op->minInputs + 3)));
      for (NDArray& input : inputs) input = arrays[randomInt(0, trial % 2 == 0 ? 4 : std::ssize(arrays) - 1)];
      ops::OpArgs args{
          .iArgs = Shape(randomInt(0, 2) * randomInt(0, 6)), .tArgs = {0.5, 1, 2, 3}, .bArgs = {trial % 3 == 0}};
      for (int64_t& value : args.iArgs) value = integers[randomInt(0, std::ssize(integers) - 1)];
      try {
        ran += evaluateAll(*op, inputs, args, {}).empty() ? 0 : 1;
      } catch (const Error& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
  EXPECT_GT(ran, 2000);
}

}  // namespace
}  // namespace sd::test
