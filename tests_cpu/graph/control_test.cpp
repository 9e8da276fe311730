#include <thread>

#include "graph/profile.h"
#include "graph/test_graph.h"

namespace sd::test {
namespace {

using graph::Graph;

NDArray count(int64_t value) { return NDArrayFactory::scalar(value); }

template <typename Op>
Graph applying(ValueId outer) {
  Graph branch;
  branch.addOutput(branch.add<Op>({branch.capture(outer)}));
  return branch;
}

// Adds the captured `step` to a carried value, stacks each sum, and goes on while the turn's number is below 2.
Graph summingBody(ValueId step) {
  Graph body;
  const ValueId turn = body.addParameter();
  body.addParameter();
  const ValueId sum = body.add<ops::add>({body.addParameter(), body.capture(step)});
  body.addOutput(body.add<ops::less>({turn, body.addConstant(count(2))}));
  body.addOutput(sum);
  body.addOutput(sum, graph::ValueType{DataType::FLOAT32, std::vector<graph::Dim>{2}});
  return body;
}

Model summingLoop(bool hasCondition) {
  Graph g;
  const ValueId x = g.addInput("x", {});
  const ValueId condition = hasCondition ? g.addConstant(NDArrayFactory::scalar(true)) : kNoValue;
  const std::vector inputs{g.addInput("n", {DataType::INT64}), condition, x};
  for (const ValueId id : g.addControl(ops::loop::kDef, inputs, {}, {summingBody(x)}, {"last", "all"})) g.addOutput(id);
  return Model(g);
}

TEST(Branch, FollowsItsConditionOnEachRun) {
  Graph g;
  const ValueId x = g.addInput("x", {});
  const ValueId positive = g.add<ops::greater>({g.add<ops::reduce_sum>({x}), g.addConstant(array({}, {0}))});
  g.addOutput(
      g.addControl(ops::branch::kDef, {positive}, {}, {applying<ops::square>(x), applying<ops::neg>(x)}, {"y"})[0]);
  const Model model(g);
  EXPECT_ARRAY_EQ(model.run({{"x", array({2}, {3, -2})}}).at("y"), array({2}, {9, 4}));
  EXPECT_ARRAY_EQ(model.run({{"x", array({2}, {-3, 2})}}).at("y"), array({2}, {3, -2}));
}

TEST(Branch, OnAShapeIsNoStageAndNoStep) {
  for (const bool fixed : {false, true}) {
    TestGraph g;
    const ValueId x = g.input({3}, fixed);
    const ValueId isLong = g.add<ops::greater>({g.add<ops::size>({x}), g.addConstant(count(2))});
    // The other branch could not even be planned for this shape.
    Graph impossible;
    impossible.addOutput(impossible.add<ops::reshape>({impossible.capture(x), impossible.capture(g.integers({2}))}));
    const ValueId y = g.addControl(ops::branch::kDef, {isLong}, {}, {applying<ops::neg>(x), impossible}, {""})[0];
    EXPECT_EQ(g.checkedSteps(g.add<ops::softmax>({y})), (Names{"neg", "softmax"}));
    EXPECT_EQ(Model(g).describe(g.feed).steps.back().stage, 0);
  }
}

TEST(Branch, BothSidesShareOnePackingOfTheirWeights) {
  TestGraph g;
  const ValueId x = g.input({20, 64});
  const ValueId w = g.weights({64, 48});
  std::vector<Graph> sides(2);
  for (Graph& side : sides) side.addOutput(side.add<ops::matmul>({side.capture(x), side.capture(w)}));
  g.addOutput(g.addControl(ops::branch::kDef, {g.addInput("c", {DataType::BOOL})}, {}, sides, {"y"})[0]);
  const Model model(g);
  for (const bool condition : {true, false}) {
    g.feed["c"] = NDArrayFactory::scalar(condition);
    model.run(g.feed);
  }
  EXPECT_EQ(model.packedWeights().size(), 1);
  g.feed["c"] = array<bool>({2}, {true, false});
  EXPECT_FAILS(model.run(g.feed), "node 'y' (branch): the condition must be one bool, not bool[2]");
}

TEST(Loop, EndsAtItsLimitOrItsCondition) {
  const NDArray x = array({2}, {1, 10});
  const auto results = summingLoop(true).run({{"x", x}, {"n", count(100)}});
  EXPECT_ARRAY_EQ(results.at("last"), array({2}, {4, 40}));
  EXPECT_ARRAY_EQ(results.at("all"), array({3, 2}, {2, 20, 3, 30, 4, 40}));
  EXPECT_ARRAY_EQ(summingLoop(true).run({{"x", x}, {"n", count(1)}}).at("all"), array({1, 2}, {2, 20}));
  const NDArray many = summingLoop(false).run({{"x", x}, {"n", count(100)}}).at("all");
  EXPECT_ARRAY_EQ(many.slice(1, 0, 1).reshape({100}), NDArrayFactory::linspace(2, 101, 100));
}

TEST(Loop, WithoutATurnGivesACopyAndAnEmptyStack) {
  const NDArray x = array({2}, {1, 10});
  const auto results = summingLoop(true).run({{"x", x}, {"n", count(-1)}});
  EXPECT_ARRAY_EQ(results.at("last"), x);
  EXPECT_FALSE(results.at("last").overlaps(x));
  EXPECT_EQ(results.at("all").shape(), (Shape{0, 2}));
}

TEST(Loop, PlansItsBodyOnceAndCopiesNothing) {
  const Model model = summingLoop(false);
  const graph::NamedArrays inputs{{"x", array({2}, {1, 10})}, {"n", count(50)}};
  model.run(inputs);
  EXPECT_EQ(model.memoryUse().plansMade, 1);
  const graph::Profile profile = graph::profile(model, inputs, 1);
  ASSERT_EQ(profile.steps.size(), 2);
  for (const graph::StepProfile& step : profile.steps) EXPECT_EQ(step.calls, 50) << step.op;
  EXPECT_NE(toTable(profile).find("stage 1; 50 calls"), std::string::npos);
}

TEST(Loop, RefusesToStackOutputsThatChangeShape) {
  Graph body;
  body.addParameter();
  body.addOutput(body.addParameter());
  const ValueId carried = body.addParameter();
  const ValueId doubled = body.add<ops::concat>({carried, carried});
  body.addOutput(doubled);
  body.addOutput(doubled);
  TestGraph g;
  g.addControl(ops::loop::kDef, {g.integers({3}), kNoValue, g.input({1})}, {}, {body}, {"last", "all"});
  EXPECT_FAILS(Model(g, {.outputs = {"all"}}).run(g.feed), "was f32[2] at first, but is f32[4] in turn 1");
}

TEST(Loop, ThatNeverEndsCanBeStopped) {
  Graph body;
  body.addParameter();
  body.addOutput(body.addParameter());
  body.addOutput(body.addParameter());
  TestGraph g;
  g.addOutput(g.addControl(ops::loop::kDef, {kNoValue, kNoValue, g.input({1})}, {}, {body}, {"y"})[0]);
  const Model model(g);
  EXPECT_FAILS(model.run(g.feed, {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(2)}),
               "deadline");
  CancellationToken token;
  const std::jthread runner([&] { EXPECT_FAILS(model.run(g.feed, {.cancellation = &token}), "cancelled"); });
  token.cancel();
}

TEST(Loop, AppendsToASequenceWithoutChangingAnyThatIsStillRead) {
  Graph body;
  const ValueId turn = body.addParameter();
  body.addOutput(body.addParameter());
  body.addOutput(body.add<ops::sequence_insert>({body.addParameter(), turn}));
  Graph g;
  const ValueId given = g.addInput("s", {.dtype = DataType::INT64, .isSequence = true});
  const ValueId start = g.add<ops::sequence_insert>({given, g.addConstant(count(7))}, {}, "start");
  g.addControl(ops::loop::kDef, {g.addConstant(count(3)), kNoValue, start}, {}, {body}, {"all"});
  const NDArray empty = NDArrayFactory::sequence(DataType::INT64, {});
  const auto results = Model(g, {.outputs = {"start", "all"}}).run({{"s", empty}});
  EXPECT_ARRAY_EQ(results.at("all"),
                  NDArrayFactory::sequence(DataType::INT64, {count(7), count(0), count(1), count(2)}));
  EXPECT_EQ(results.at("start").items().size(), 1);
  EXPECT_TRUE(empty.items().empty());
}

TEST(Scan, TakesAndStacksAlongAnyAxisInEitherDirection) {
  Graph body;
  const ValueId sum = body.addParameter();
  const ValueId next = body.add<ops::add>({sum, body.addParameter()});
  for (int i = 0; i < 3; ++i) body.addOutput(next);
  TestGraph g;
  const ops::ScanArgs args{.inputs = {{-1, true}}, .outputs = {{0, false}, {1, true}}};
  g.addControl(ops::scan::kDef, {g.input(array({2}, {0, 100})), g.input(array({2, 3}, {1, 2, 3, 4, 5, 6}))},
               args.encode(), {body}, {"last", "rows", "columns"});
  const auto results = Model(g, {.outputs = {"last", "rows", "columns"}}).run(g.feed);
  EXPECT_ARRAY_EQ(results.at("last"), array({2}, {6, 115}));
  EXPECT_ARRAY_EQ(results.at("rows"), array({3, 2}, {3, 106, 5, 111, 6, 115}));
  EXPECT_ARRAY_EQ(results.at("columns"), array({2, 3}, {6, 5, 3, 115, 111, 106}));
  EXPECT_TRUE(results.at("columns").desc().isDense());
}

TEST(SequenceMap, GivesItemsThatOutliveTheInputs) {
  Graph body;
  const ValueId item = body.addParameter();
  body.addOutput(item);
  body.addOutput(body.add<ops::multiply>({item, body.addParameter()}));
  Graph g;
  const std::vector inputs{g.addInput("s", {.isSequence = true}), g.addConstant(array({}, {2}))};
  for (const ValueId id : g.addControl(ops::sequence_map::kDef, inputs, {}, {body}, {"same", "twice"})) g.addOutput(id);
  NDArray first = array({2}, {1, 2});
  const auto results = Model(g).run({{"s", floatSequence({first, array({}, {3})})}});
  first.assign(0.0);
  EXPECT_ARRAY_EQ(results.at("same"), floatSequence({array({2}, {1, 2}), array({}, {3})}));
  EXPECT_ARRAY_EQ(results.at("twice"), floatSequence({array({2}, {2, 4}), array({}, {6})}));
  EXPECT_FAILS(Model(g).run({{"s", first}}), "input 's' must be sequence of f32");
}

TEST(Subgraphs, AreCheckedAsTheyAreAdded) {
  TestGraph g;
  const ValueId x = g.input({1});
  const Graph side = applying<ops::neg>(x);
  EXPECT_FAILS(g.addControl(ops::branch::kDef, {x}, {}, {side}, {"y"}), "needs 2 subgraphs, not 1");
  EXPECT_FAILS(g.addControl(ops::branch::kDef, {x}, {}, {side, Graph()}, {"y"}), "1 outputs in its subgraph, not 0");
  EXPECT_FAILS(g.addControl(ops::branch::kDef, {x}, {}, {side, applying<ops::neg>(99)}, {"y"}), "no value 99");
  EXPECT_FAILS(g.addControl(ops::loop::kDef, {x, x, x}, {}, {side}, {"y"}), "3 inputs in its subgraph, not 0");
  EXPECT_FAILS(g.addControl(ops::add::kDef, {x}, {}, {side}, {"y"}), "takes no subgraphs");
  EXPECT_FAILS(Model{side}, "only as a subgraph");
  g.addOutput(g.add<ops::loop>({x}));
  EXPECT_FAILS(Model(g).run(g.feed), "addControl()");
}

TEST(Subgraphs, NestUpToALimit) {
  Graph inner = applying<ops::neg>(0);
  const auto wrap = [&](Graph& outer, ValueId x) {
    outer.addOutput(outer.addControl(ops::branch::kDef, {outer.add<ops::equals>({x, x})}, {},
                                     {inner, applying<ops::square>(x)}, {"y"})[0]);
  };
  for (int depth = 1; depth <= Graph::kMaxNesting; ++depth) {
    if (depth == Graph::kMaxNesting) {
      TestGraph g;
      wrap(g, g.input(array({1}, {3})));
      EXPECT_ARRAY_EQ(Model(g).run(g.feed).at("y"), array({1}, {-3}));
    }
    Graph outer;
    wrap(outer, outer.capture(0));
    inner = outer;
  }
  TestGraph g;
  EXPECT_FAILS(wrap(g, g.input({1})), "only 24 deep");
}

}  // namespace
}  // namespace sd::test
