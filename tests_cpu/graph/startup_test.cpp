#include <cfenv>
#include <filesystem>

#include "array/memory_use.h"
#include "graph/profile.h"
#include "graph/test_graph.h"
#include "support/process.h"

namespace sd::test {
namespace {

TestGraph convolutions() {
  TestGraph g;
  g.addOutput(g.conv(g.add<ops::relu>({g.conv(g.input({1, 8, 64, 64}), 8, 32, 3, 1)}), 32, 8));
  return g;
}

TEST(Startup, ARunAfterPreparingPlansAndPacksNothing) {
  const TestGraph g = convolutions();
  const Model model(g);
  model.prepare(g.feed);
  const graph::MemoryUse prepared = model.memoryUse();
  EXPECT_GT(prepared.weightBytes, 0);
  model.run(g.feed);
  EXPECT_EQ(model.memoryUse().plansMade, prepared.plansMade);
  EXPECT_EQ(model.memoryUse().weightBytes, prepared.weightBytes);
  Names phases;
  for (const graph::LoadPhase& phase : graph::profile(model, g.feed, 1).loadPhases) phases.push_back(phase.name);
  EXPECT_EQ(phases, (Names{"rewrite", "plan", "pack weights"}));
}

TEST(Startup, ModelsShareOnePool) {
  const TestGraph g = convolutions();
  const std::array models{Model(g), Model(g), Model(g)};
  models[0].run(g.feed);
  const int64_t threads = threadCount();
  for (const Model& model : models) model.run(g.feed);
  EXPECT_EQ(threadCount(), threads);
}

TEST(Startup, AHundredThousandRunsOfChangingShapesLeaveMemoryAndHandlesLevel) {
  TestGraph g;
  g.addOutput(g.add<ops::softmax>({g.conv(g.input({1, 2, 20, 25}), 2, 4)}));
  const Model model(g);
  const NDArray x = g.feed["x0"];
  // More shapes than the cache has plans, each twice running.
  const auto run = [&](int64_t times) {
    for (int64_t i = 0; i < times; ++i) model.run({{"x0", x.slice(2, 0, 1 + i / 50 % 20).slice(3, 0, 1 + i / 2 % 25)}});
  };
  run(2000);
  const std::array before{threadCount(), descriptorCount(), allocatedBytes()};
  const int64_t heap = heapBytes();
  run(100'000);
  EXPECT_GT(model.memoryUse().plansMade, 50'000);
  EXPECT_EQ((std::array{threadCount(), descriptorCount(), allocatedBytes()}), before);
  SKIP_UNDER_SANITIZERS();
  EXPECT_LE(heapBytes(), heap + (64 << 10));
}

TEST(Startup, MappingsLevelOffAfterTheLargestShape) {
  SKIP_UNDER_SANITIZERS();
  TestGraph g;
  g.addOutput(g.add<ops::reduce_sum>({g.conv(g.input({1, 2, 100, 50}), 2, 16)}));
  const Model model(g);
  const NDArray x = g.feed["x0"];
  model.run(g.feed);
  int64_t early = 0;
  for (int64_t i = 0; i < 5000; ++i) {
    model.run({{"x0", x.slice(2, 0, 1 + i / 50).slice(3, 0, 1 + i % 50)}});
    if (i == 500) early = mappingCount();
  }
  EXPECT_GT(early, 0);
  EXPECT_LE(mappingCount(), early + 16);
}

TEST(Startup, DenormalsCountAsZeroOnEveryThreadButNotForTheCaller) {
  TestGraph g;
  const ValueId w = g.addConstant(NDArray::allocate({DataType::FLOAT32, {16, 16, 1, 1}}).assign(1e-40));
  const auto args = ops::ConvArgs{.weightFormat = ops::WeightFormat::ChannelsFirst}.encode(ops::conv2d::kDef);
  const NDArray x = NDArray::allocate({DataType::FLOAT32, {1, 16, 128, 128}}).assign(1e10);
  g.addOutput(g.add<ops::conv2d>({g.input(x), w}, args, "y"));
  const Model model(g);
  std::feclearexcept(FE_ALL_EXCEPT);
  const NDArray y = model.run(g.feed).at("y");
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_ARRAY_EQ(y, x.like());
  const volatile float tiny = 1e-40F;
  EXPECT_GT(tiny * 1e10F, 0);
}

}  // namespace
}  // namespace sd::test
