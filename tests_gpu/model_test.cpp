#include <future>

#include "graph/profile.h"
#include "graph/random_graph.h"
#include "support/driver.h"
#include "support/files.h"
#include "support/ncnn_model.h"
#include "support/on_device.h"

namespace sd::test {
namespace {

using namespace ops;
using graph::NamedArrays;

TestGraph smallNetwork() {
  TestGraph g;
  const ValueId x = g.add<relu>({g.conv(g.input({1, 3, 9, 9}), 3, 8, 3, 1)});
  g.addOutput(g.add<global_avgpool>({g.add<multiply>({g.conv(x, 8, 8), g.conv(x, 8, 8)})}, {}, "y"));
  return g;
}

TEST(DeviceModel, RandomGraphsMatchEagerOnes) {
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    const int64_t side = randomInt(1, 7);
    RandomGraph g({randomInt(1, 2), randomInt(1, 12), side, side}, false, /*isStaged=*/round % 3 == 2);
    if (round % 2 == 1) g.feed["x0"] = scattered(g.feed["x0"]);
    SCOPED_TRACE(round);
    checkedKernels(g);
  }
}

TEST(DeviceModel, ARunIsOneSubmitAndBranchesShareTheirBarriers) {
  const TestGraph g = smallNetwork();
  const Model model(g, onDevice());
  const NDArray first = model.run(g.feed).at("y");
  const int64_t before = submitCount();
  EXPECT_ARRAY_EQ(model.run(g.feed).at("y"), first);
  EXPECT_EQ(submitCount() - before, 1);
  const graph::PlanSummary plan = model.describe(g.feed);
  EXPECT_EQ(plan.submits, 1);
  EXPECT_EQ(plan.dispatches, 5);
  // Three between four levels, and those after the upload, before the download and for the host.
  EXPECT_EQ(plan.barriers, 6);
}

TEST(DeviceModel, NewShapesShareTheWeights) {
  TestGraph g = smallNetwork();
  const Model model(g, onDevice());
  model.run(g.feed);
  const int64_t weightBytes = model.memoryUse().weightBytes;
  for (const int64_t batch : {3, 0, 1, 3}) {
    g.feed["x0"] = random({batch, 3, 9, 9});
    EXPECT_ARRAY_NEAR(model.run(g.feed).at("y"), runNodeByNode(g, g.feed).at("y"), 1e-4);
    if (batch == 3 && model.memoryUse().plansMade == 2) {
      EXPECT_EQ(model.memoryUse().weightBytes, weightBytes);
    }
  }
  EXPECT_EQ(model.memoryUse().plansMade, 3);
}

TEST(DeviceModel, OpsWithoutAShaderRunOnTheCpuAndTheProfilerSaysSo) {
  TestGraph g;
  const ValueId x = g.conv(g.input({1, 3, 5, 5}), 3, 8);
  const ValueId sums = g.add<cumsum>({g.add<atan>({x})}, {.iArgs = {0, 0, 1}});
  g.addOutput(g.conv(g.add<concat>({sums, g.add<sigmoid>({x})}, {.iArgs = {1}}), 16, 4));
  g.addOutput(g.add<atan>({g.outputs()[0]}));
  checkedKernels(g);
  checkedKernels(g, 2e-2, Precision::F16);
  const graph::Profile profile = graph::profile(Model(g, onDevice()), g.feed, 1);
  for (const graph::StepProfile& step : profile.steps) {
    EXPECT_EQ(step.isCpuFallback, step.op == "atan" || step.op == "cumsum") << step.op;
    EXPECT_GT(step.medianSeconds, 0) << step.op;
  }
  EXPECT_NE(toTable(profile).find("on the CPU; vulkan: no kernel for this op"), std::string::npos);
}

TEST(DeviceModel, HalfPrecisionKeepsAHugeMaskFinite) {
  TestGraph g;
  const ValueId mask = g.add<multiply>({g.input(array({2, 4}, {0, 1, 0, 1, 1, 1, 1, 1})), g.scalar(-3e38F)});
  g.addOutput(g.add<softmax>({mask}));
  checkedKernels(g, 1e-3, Precision::F16);
  EXPECT_FAILS(Model(g, onDevice(Precision::BF16)), "no bf16");
}

TEST(DeviceModel, AnIndexOutOfRangeIsAnErrorAndTheModelGoesOn) {
  TestGraph g;
  g.addOutput(g.add<gather>({g.weights({5, 8}), g.input(array<int64_t>({2}, {-5, 4}))}, {}, "rows"));
  const Model model(g, onDevice());
  EXPECT_FAILS(model.run({{"x0", array<int64_t>({2}, {1, 5})}}), "(gather): index 5 is out of range for length 5");
  EXPECT_FAILS(model.run({{"x0", array<int64_t>({2}, {int64_t{1} << 32, 0})}}), "index 4294967296");
  EXPECT_ARRAY_EQ(model.run(g.feed).at("rows"), runNodeByNode(g, g.feed).at("rows"));
}

TEST(DeviceModel, MoreWorkgroupsThanFitInOneRowAllRun) {
  const NDArray indices = NDArrayFactory::create<int32_t>('c', {65'600 * 128});
  indices.slice(0, indices.lengthOf() - 1, indices.lengthOf()).assign(1);
  TestGraph g;
  g.addOutput(g.add<reduce_max>({g.add<gather>({g.addConstant(array({2}, {3, 7})), g.input(indices)})}, {}, "y"));
  EXPECT_EQ(Model(g, onDevice()).run(g.feed).at("y").e<float>(0), 7);
}

TEST(DeviceModel, ArraysStayOnTheDeviceBetweenRuns) {
  for (const bool fallsBack : {false, true}) {
    TestGraph g;
    const ValueId x = g.input({1, 4, 5, 5});
    g.addOutput(g.add<ops::tanh>({g.conv(fallsBack ? g.add<atan>({x}) : x, 4, 4)}, {}, "y"));
    const Model model(g, onDevice());
    NDArray expected = g.feed["x0"];
    DeviceArray state = DeviceArray::upload(scattered(expected));
    for (int turn = 0; turn < 3; ++turn) {
      const int64_t before = submitCount();
      state = model.runOnDevice({{"x0", state}}).at("y");
      EXPECT_TRUE(turn == 0 || fallsBack || submitCount() == before + 1);
      expected = runNodeByNode(g, {{"x0", expected}}).at("y");
    }
    EXPECT_ARRAY_NEAR(state.download(), expected, 1e-4);
    EXPECT_FAILS(model.runOnDevice({}), "input 'x0' is missing");
    EXPECT_FAILS(Model(g).runOnDevice({{"x0", state}}), "loaded for the CPU");
  }
  EXPECT_EQ(DeviceArray::upload(random({0, 3})).download().shape(), Shape({0, 3}));
  EXPECT_FAILS(DeviceArray::upload(strings({1}, {"a"})), "cannot be kept on a device");
}

TEST(DeviceModel, ManyThreadsRunOneModel) {
  const TestGraph g = smallNetwork();
  const Model model(g, onDevice());
  std::vector<std::future<void>> callers;
  for (int caller = 0; caller < 4; ++caller) {
    const NamedArrays feed{{"x0", random({1 + caller % 2 * 2, 3, 9, 9})}};
    callers.push_back(std::async(std::launch::async, [&model, feed, expected = runNodeByNode(g, feed).at("y")] {
      for (int run = 0; run < 20; ++run) EXPECT_ARRAY_NEAR(model.run(feed).at("y"), expected, 1e-4);
    }));
  }
  for (std::future<void>& caller : callers) caller.get();
}

TEST(DeviceModel, WholeNetworksNeverLeaveTheDeviceAndMatchTheCpu) {
  const std::optional<std::filesystem::path> folder = findTestData("ncnn");
  if (!folder) GTEST_SKIP() << "SPINDLE_TEST_DATA has no ncnn folder";
  // The scores before the softmax, which would hide an error.
  for (const auto& [name, scores] : {std::pair{"mobilenet_v3.param", "791"}, {"shufflenet_v2.param", "fc1000"}}) {
    const graph::Graph graph = formats::loadGraphWithRandomWeights(*folder / name);
    const Model model(graph, {.outputs = {scores}, .device = Device::Vulkan});
    const NamedArrays feed{{"data", random(usualImageShape(model))}};
    EXPECT_ARRAY_NEAR(model.run(feed).at(scores), Model(graph, {.outputs = {scores}}).run(feed).at(scores), 1e-4)
        << name;
    const graph::PlanSummary plan = model.describe(feed);
    EXPECT_EQ(std::ranges::count_if(plan.steps, &graph::StepSummary::isCpuFallback), 0) << name;
    EXPECT_EQ(plan.submits, 1) << name;
  }
}

TEST(DeviceModel, QuantizedLayersStayOnTheDevice) {
  const graph::Graph graph = formats::loadNcnnGraphWithRandomWeights(
      "7767517 2 2 Input in 0 1 x Convolution layer 1 1 x y 0=16 1=3 5=1 6=2304 8=2 9=1");
  const NamedArrays feed{{"x", random({16, 6, 6})}};
  const Model model(graph, onDevice());
  EXPECT_ARRAY_NEAR(model.run(feed).at("y"), Model(graph).run(feed).at("y"), 1e-4);
  EXPECT_EQ(std::ranges::count_if(model.describe(feed).steps, &graph::StepSummary::isCpuFallback), 0);
}

// In a process of its own, since the loss is for good.
bool survivesTheLossOfItsDevice() {
  const TestGraph g = smallNetwork();
  const Model model(g, onDevice());
  const NDArray before = model.run(g.feed).at("y");
  loseDevice();
  const auto fails = [&] { return failsWith([&] { model.run(g.feed); }, "the device was lost"); };
  const bool failsAtOnce = fails();
  return failsAtOnce && fails() && arraysNear(Model(g).run(g.feed).at("y"), before, 1e-4);
}

TEST(DeviceModel, ALostDeviceIsAnErrorFromThenOnAndTheCpuStillWorks) {
  EXPECT_EXIT(std::_Exit(survivesTheLossOfItsDevice() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sd::test
