#include <thread>

#include "graph/plan_cache.h"
#include "graph/test_graph.h"

namespace sd::test {
namespace {

// Multiplies by `w`, keeps as many rows as the input's largest element says, and multiplies again.
TestGraph dataSizedGraph() {
  TestGraph g;
  const ValueId x = g.addInput("x", {});
  const ValueId w = g.weights({64, 64});
  const ValueId most =
      g.add<ops::cast>({g.add<ops::reduce_max>({x})}, {.iArgs = {static_cast<int64_t>(DataType::INT64)}});
  const ValueId kept = g.add<ops::slice_axes>(
      {g.add<ops::matmul>({x, w}), g.integers({0}), g.add<ops::reshape>({most, g.integers({1})})});
  g.addOutput(g.add<ops::matmul>({kept, w}, {}, "y"));
  return g;
}

graph::NamedArrays keeping(int64_t rows, NDArray x = random({40, 64})) {
  x.p(0, rows);
  return {{"x", x}};
}

TEST(Stages, RunHeavyWorkOnFastKernelsOnBothSidesOfACut) {
  const TestGraph g = dataSizedGraph();
  const Model model(g);
  const graph::NamedArrays inputs = keeping(30);
  EXPECT_ARRAY_NEAR(model.run(inputs).at("y"), runNodeByNode(g, inputs).at("y"), 1e-4);
  const graph::PlanSummary summary = model.describe(inputs);
  for (const graph::StepSummary& step : summary.steps) EXPECT_TRUE(step.kernel.starts_with("cpu/")) << step.op;
  EXPECT_EQ(summary.steps.back().stage, 1);
  EXPECT_EQ(std::ranges::count(summary.steps, "copy", &graph::StepSummary::op), 0);
  EXPECT_EQ(model.prepare(keeping(7))[0].shape, (Shape{7, 64}));
}

TEST(Stages, ArePlannedForTheValuesThatDecideShapesAndNoOthers) {
  const Model model(dataSizedGraph());
  for (const int64_t rows : {30, 30, 31, 30, 31}) EXPECT_EQ(model.run(keeping(rows)).at("y").sizeAt(0), rows);
  EXPECT_EQ(model.memoryUse().plansMade, 3);
  EXPECT_EQ(model.packedWeights().size(), 1);
}

TEST(Stages, MemoryLevelsOffOverFiveThousandShapes) {
  const Model model(dataSizedGraph());
  const NDArray x = random({600, 64});
  model.run(keeping(600, x));
  const graph::MemoryUse first = model.memoryUse();
  for (int64_t i = 0; i < 5000; ++i) model.run(keeping(1 + i % 100, x.slice(0, 0, 100 + i / 10)));
  const graph::MemoryUse last = model.memoryUse();
  EXPECT_GT(last.plansMade, 5000);
  EXPECT_LE(last.cachedPlans, 2 * graph::PlanCache::kMaxPlans);
  EXPECT_LE(last.spareArenaBytes, 2 * first.spareArenaBytes);
  EXPECT_LE(last.weightBytes, 4 * first.weightBytes);
  model.releaseSpareMemory();
  EXPECT_EQ(model.memoryUse().spareArenaBytes, 0);
}

TEST(Stages, ServeManyThreadsAndSurviveErrors) {
  const Model model(dataSizedGraph());
  std::vector<graph::NamedArrays> inputs;
  std::vector<NDArray> expected;
  for (int64_t rows = 300; rows < 305; ++rows) {
    expected.push_back(model.run(inputs.emplace_back(keeping(rows, random({400, 64})))).at("y"));
  }
  const NDArray wrong = random({3, 5});
  std::vector<std::jthread> threads;
  threads.reserve(16);
  for (size_t t = 0; t < 16; ++t) {
    threads.emplace_back([&, t] {
      EXPECT_FAILS(model.run({{"x", wrong}}), "matmul");
      for (size_t i = t; i < t + 3; ++i) EXPECT_ARRAY_EQ(model.run(inputs[i % 5]).at("y"), expected[i % 5]);
    });
  }
}

TEST(Stages, StringsPassThroughOrdinaryOpsAndBecomeNumbers) {
  TestGraph g;
  const ValueId words = g.input(strings({2, 2}, {"1.5", "no", "-2", "a string that is too long to lie inline"}), true);
  const ValueId column = g.add<ops::gather>({g.add<ops::transpose>({words}), g.integers({0})});
  const ValueId isSmall = g.add<ops::equals>({column, g.addConstant(strings({}, {"-2"}))});
  const ValueId chosen = g.add<ops::select>({isSmall, g.addConstant(strings({}, {"7"})), column});
  const ValueId numbers = g.add<ops::cast>({chosen}, {.iArgs = {static_cast<int64_t>(DataType::FLOAT32)}});
  g.addOutput(g.add<ops::cast>({g.add<ops::neg>({numbers})}, {.iArgs = {static_cast<int64_t>(DataType::UTF8)}}, "y"));
  g.addOutput(g.add<ops::reshape>({words, g.add<ops::shape_of>({words})}, {}, "same"));
  const auto results = Model(g).run(g.feed);
  EXPECT_ARRAY_EQ(results.at("y"), strings({1, 2}, {"-1.5", "-7"}));
  EXPECT_ARRAY_EQ(results.at("same"), g.feed["x0"]);
  EXPECT_FALSE(results.at("same").overlaps(g.feed["x0"]));
  g.addOutput(g.add<ops::relu>({words}));
  EXPECT_FAILS(Model(g).run(g.feed), "(relu): input 0 is string[2,2]");
}

TEST(Stages, AnOptionalInputMayBeLeftOut) {
  graph::Graph g;
  const ValueId x = g.addInput("x", {.isOptional = true});
  g.addOutput(g.add<ops::optional_has_value>({x}, {}, "given"));
  g.add<ops::neg>({g.add<ops::optional_value>({x})}, {}, "y");
  EXPECT_FALSE(Model(g).run(graph::NamedArrays{}).at("given").e<bool>(0));
  const Model reader(g, {.outputs = {"y"}});
  EXPECT_ARRAY_EQ(reader.run({{"x", array({}, {2})}}).at("y"), array({}, {-2}));
  EXPECT_FAILS(reader.run({{"x", NDArrayFactory::none()}}), "the optional has no value");
}

}  // namespace
}  // namespace sd::test
