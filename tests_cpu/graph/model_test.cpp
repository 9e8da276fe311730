#include <thread>

#include "array/memory_use.h"
#include "graph/plan_cache.h"
#include "graph/test_graph.h"

namespace sd::test {
namespace {

using graph::Dim;
using graph::Graph;

Graph affineGraph() {
  Graph g;
  const ValueId x = g.addInput("x", {DataType::FLOAT32, {{Dim("batch"), Dim(2)}}});
  const ValueId b = g.addInput("b", {DataType::FLOAT32, {{Dim(2)}}}, array({2}, {10, 20}));
  const ValueId product = g.add<ops::matmul>({x, g.addConstant(array({2, 2}, {1, 2, 3, 4}), "w")}, {}, "product");
  g.addOutput(g.add<ops::add>({product, b}, {}, "y"));
  return g;
}

TEST(Graph, RefusesRepeatedNamesAndUnknownValuesAndStaysUnchanged) {
  Graph g = affineGraph();
  const size_t count = g.values().size();
  EXPECT_FAILS(g.addConstant(array({1}, {1}), "x"), "already has a value named 'x'");
  EXPECT_FAILS(g.addNode(ops::split::kDef, {0}, {.iArgs = {2}}, {"a", "a"}), "two outputs named 'a'");
  EXPECT_FAILS(g.add<ops::neg>({99}), "no value 99");
  EXPECT_FAILS(g.addOutput(kNoValue), "no value -1");
  EXPECT_FAILS(g.addInput("z", {DataType::FLOAT32, {{Dim(-5)}}}), "input 'z': shape [-5] has a negative size");
  EXPECT_EQ(g.values().size(), count);
  EXPECT_EQ(g.find("a"), kNoValue);
  EXPECT_FAILS(Model{Graph()}, "no outputs");
}

TEST(Model, RunsByNameAndByPositionWithDefaults) {
  const Model model(affineGraph());
  const NDArray x = array({2, 2}, {1, 0, 1, 1}, 'f');
  EXPECT_ARRAY_EQ(model.run({{"x", x}}).at("y"), array({2, 2}, {11, 22, 14, 26}));
  EXPECT_ARRAY_EQ(model.run({{"x", x}, {"b", array({2}, {0, 1})}}).at("y"), array({2, 2}, {1, 3, 4, 7}));
  EXPECT_ARRAY_EQ(model.run(std::array<const NDArray*, 2>{&x, nullptr})[0], array({2, 2}, {11, 22, 14, 26}));
  EXPECT_EQ(model.prepare({{"x", random({7, 2})}})[0].shape, (Shape{7, 2}));
}

TEST(Model, SaysWhatItExpectedOfItsInputs) {
  const Model model(affineGraph());
  EXPECT_FAILS(model.run({{"z", random({1, 2})}}), "no input named 'z'; its inputs are [x,b]");
  EXPECT_FAILS(model.run(graph::NamedArrays{}), "input 'x' is missing; it must be f32[batch,2]");
  EXPECT_FAILS(model.run({{"x", random({1, 3})}}), "input 'x' must be f32[batch,2], not f32[1,3]");
  EXPECT_FAILS(model.run({{"x", random({1, 2}, DataType::INT32)}}), "must be f32[batch,2], not i32[1,2]");
  EXPECT_FAILS(model.run(std::array<const NDArray*, 1>{}), "takes 2 inputs, not 1");
  EXPECT_FAILS(Model(affineGraph(), {.outputs = {"nothing"}}), "no value named 'nothing'");
}

TEST(Model, ErrorsNameTheUsersOwnNode) {
  TestGraph g;
  const ValueId product = g.add<ops::matmul>({g.input({2, 3}), g.weights({3, 4})}, {}, "product");
  const ValueId sum = g.add<ops::add>({product, g.weights({4})}, {}, "sum");
  g.addOutput(g.add<ops::gather>({sum, g.input(array<int64_t>({1}, {2}))}, {}, "pick"));
  const Model model(g);
  EXPECT_FAILS(model.run(g.feed), "node 'pick' (gather)");
  g.feed["x0"] = random({2, 5});
  EXPECT_FAILS(model.run(g.feed), "node 'product' (matmul): inner sizes differ");
  g.feed["x0"] = random({3, 3});
  EXPECT_EQ(model.run(g.feed).at("pick").shape(), (Shape{1, 4}));
}

TEST(Model, ReportsAFailedAllocation) {
  TestGraph g;
  g.addOutput(g.add<ops::neg>({g.add<ops::broadcast_to>({g.input({1}), g.integers({int64_t{1} << 47})})}));
  EXPECT_FAILS(Model(g).run(g.feed), "cannot allocate");
}

TEST(Model, StaysWithinTheMemoryLimitAndThenRunsAgain) {
  TestGraph g;
  g.addOutput(g.add<ops::neg>({g.add<ops::broadcast_to>({g.input({1}), g.integers({1 << 20})})}));
  const Model model(g);
  const int64_t limit = setMemoryLimit(allocatedBytes() + (1 << 20));
  EXPECT_FAILS(model.run(g.feed), "the limit is");
  // A kernel's tables are made before any array.
  TestGraph stretched;
  stretched.addOutput(
      stretched.add<ops::resize>({stretched.input({2}), kNoValue, kNoValue, stretched.integers({1 << 24})}));
  EXPECT_FAILS(Model(stretched).prepare(stretched.feed), "the limit is");
  setMemoryLimit(limit);
  EXPECT_EQ(model.run(g.feed).begin()->second.lengthOf(), 1 << 20);
}

TEST(Model, GivesAnyValueAsAnArrayOfItsOwn) {
  const Model model(affineGraph(), {.outputs = {"product", "y", "x", "w"}});
  const NDArray x = array({1, 2}, {1, 1});
  for (int run = 0; run < 2; ++run) {
    graph::NamedArrays results = model.run({{"x", x}});
    EXPECT_ARRAY_EQ(results["product"], array({1, 2}, {4, 6}));
    EXPECT_ARRAY_EQ(results["y"], array({1, 2}, {14, 26}));
    EXPECT_ARRAY_EQ(results["x"], array({1, 2}, {1, 1}));
    EXPECT_ARRAY_EQ(results["w"], array({2, 2}, {1, 2, 3, 4}));
    for (auto& [name, result] : results) result.assign(0.0);
  }
}

TEST(Model, TakesMisalignedInputsAndConstants) {
  std::vector<float> memory(2001);
  const auto misaligned = [&](size_t at) {
    const auto* address = reinterpret_cast<const std::byte*>(&memory[at]) + 1;
    return NDArray::borrow(address, TensorDesc::dense({DataType::FLOAT32, {1000}})).assign(random({1000}));
  };
  TestGraph g;
  EXPECT_EQ(g.checkedSteps(g.add<ops::add>({g.input(misaligned(0)), g.addConstant(misaligned(1000))})), Names{"add"});
}

TEST(Model, PlansAgainWhenAnInputThatDecidesAShapeChanges) {
  TestGraph g;
  const ValueId shape = g.add<ops::abs>({g.input(array<int64_t>({2}, {2, -3}))});
  g.addOutput(g.add<ops::reshape>({g.input({6}), shape}, {}, "y"));
  const Model model(g);
  EXPECT_EQ(model.run(g.feed).at("y").shape(), (Shape{2, 3}));
  g.feed["x0"].assign(array<int64_t>({2}, {6, 1}));
  EXPECT_EQ(model.run(g.feed).at("y").shape(), (Shape{6, 1}));
}

TEST(Model, MemoryLevelsOffOverManyShapes) {
  const Model model(affineGraph(), {.optimize = false});
  const NDArray x = random({5000, 2});
  model.run({{"x", x}});
  const graph::MemoryUse first = model.memoryUse();
  for (int64_t rows = 0; rows < 5000; rows += 5) model.run({{"x", x.slice(0, 0, rows)}});
  EXPECT_EQ(model.memoryUse().cachedPlans, graph::PlanCache::kMaxPlans);
  EXPECT_LE(model.memoryUse().spareArenaBytes, 2 * first.spareArenaBytes);
  EXPECT_LE(model.memoryUse().weightBytes, 4 * first.weightBytes);
  model.releaseSpareMemory();
  EXPECT_EQ(model.memoryUse().spareArenaBytes, 0);
  EXPECT_ARRAY_EQ(model.run({{"x", array({1, 2}, {1, 1})}}).at("y"), array({1, 2}, {14, 26}));
}

TEST(Model, KeepsFewerPlansIfTheirKernelsHoldLargeTables) {
  Graph g;
  const ops::OpArgs args{.iArgs = {3, 3, 1, 1, 0, 0, 1, 1, 0}};
  g.addOutput(g.add<ops::conv2d>({g.addInput("x", {}), g.addConstant(random({3, 3, 1, 2}))}, args));
  const Model model(g);
  const NDArray x = NDArrayFactory::create<float>('c', {1, 1, 1024, 1024});
  for (int64_t width = 1004; width < 1024; ++width) model.prepare({{"x", x.slice(3, 0, width)}});
  EXPECT_LE(model.memoryUse().cachedPlans, 5);
}

TEST(Model, ManyThreadsGetTheSameBitsAsOne) {
  TestGraph g;
  const ValueId hidden = g.add<ops::relu>({g.conv(g.input({1, 8, 4, 4}), 8, 32, 3, 1)});
  g.addOutput(g.add<ops::softmax>({g.conv(hidden, 32, 16)}, {}, "y"));
  std::vector<NDArray> inputs;
  std::vector<NDArray> expected;
  const Model alone(g, {.kernels = {.threads = 1}});
  for (int64_t size = 5; size < 25; size += 4) {
    expected.push_back(alone.run({{"x0", inputs.emplace_back(random({1, 8, size, size}))}}).at("y"));
  }
  const Model shared(g);
  std::vector<std::jthread> threads;
  threads.reserve(200);
  for (size_t t = 0; t < 200; ++t) {
    threads.emplace_back([&, t] {
      for (size_t i = t; i < t + 3; ++i) {
        EXPECT_ARRAY_EQ(shared.run({{"x0", inputs[i % inputs.size()]}}).at("y"), expected[i % inputs.size()]);
      }
    });
  }
}

TEST(Model, RunsAHundredThousandNodes) {
  TestGraph g;
  ValueId value = g.add<ops::matmul>({g.input(array({1, 1}, {0})), g.addConstant(array({1, 1}, {1}))});
  const ValueId one = g.scalar(1);
  for (int i = 0; i < 25000; ++i) value = g.add<ops::multiply>({value, one});
  for (int i = 0; i < 25000; ++i) value = g.add<ops::transpose>({g.add<ops::concat>({g.add<ops::add>({value, one})})});
  g.addOutput(value);
  EXPECT_ARRAY_EQ(Model(g).run(g.feed).begin()->second, array({1, 1}, {25000}));
}

}  // namespace
}  // namespace sd::test
