#include "graph/arena_layout.h"
#include "graph/test_graph.h"

namespace sd::test {
namespace {

TEST(Planner, ViewsAndShapeArithmeticAreNoSteps) {
  TestGraph g;
  const ValueId x = g.add<ops::exp>({g.input({4, 300})});
  const ValueId rows = g.add<ops::gather>({g.add<ops::shape_of>({x}), g.integers({0})});
  const ValueId split = g.add<ops::reshape>({x, g.add<ops::concat>({rows, g.integers({3, -1})})});
  EXPECT_EQ(g.checkedSteps(g.add<ops::expand_dims>({split}, {.iArgs = {0}})), Names{"exp"});
}

TEST(Planner, ACastToTheSameTypeIsNoStep) {
  TestGraph g;
  const ops::OpArgs toFloat{.iArgs = {static_cast<int64_t>(DataType::FLOAT32)}};
  const ValueId x = g.add<ops::cast>({g.input({20, 300})}, toFloat);
  const ValueId w = g.add<ops::cast_like>({g.weights({300, 2}), g.add<ops::zero_of_type>({x})});
  EXPECT_EQ(g.checkedSteps(g.add<ops::matmul>({x, w}), 1e-4), Names{"matmul"});
}

TEST(Planner, DoesNotComputeAValueForItsShapeAlone) {
  TestGraph g;
  EXPECT_EQ(g.checkedSteps(g.add<ops::shape_of>({g.add<ops::exp>({g.input({4, 300})})})), Names{"copy"});
}

TEST(Planner, ProducersWriteIntoNestedConcatenations) {
  TestGraph g;
  const ValueId x = g.input({2, 8, 5, 5});
  const ValueId inner = g.add<ops::concat>({g.conv(x, 8, 16), g.conv(x, 8, 8, 3, 1)}, {.iArgs = {1}});
  const ValueId outer = g.add<ops::concat>({inner, g.conv(inner, 24, 8)}, {.iArgs = {1}});
  EXPECT_EQ(g.checkedSteps(g.add<ops::global_avgpool>({outer}), 1e-4),
            (Names{"conv2d", "conv2d", "conv2d", "global_avgpool"}));
}

TEST(Planner, CopiesWhatCannotBePlacedInAConcatenation) {
  TestGraph g;
  const ValueId x = g.input({3, 200});
  const ValueId y = g.add<ops::exp>({x});
  EXPECT_EQ(g.checkedSteps(g.add<ops::concat>({y, x, y}, {.iArgs = {-1}})), (Names{"exp", "copy", "copy"}));
}

TEST(Planner, AChannelShuffleStaysChannelsLast) {
  TestGraph g;
  const ValueId groups = g.add<ops::reshape>({g.conv(g.input({1, 4, 5, 5}), 4, 12)}, {.iArgs = {1, 2, 6, 5, 5}});
  const ValueId swapped = g.add<ops::permute>({groups}, {.iArgs = {0, 2, 1, 3, 4}});
  g.checkedSteps(g.conv(g.add<ops::reshape>({swapped}, {.iArgs = {1, 12, 5, 5}}), 12, 4));
  const graph::PlanSummary plan = Model(g).describe(g.feed);
  ASSERT_GE(plan.steps.size(), 3);
  EXPECT_TRUE(plan.steps[2].inputs[0].hasStrides({0, 1, 60, 12}));
}

TEST(Planner, AChainReusesItsMemory) {
  const auto arenaArrays = [](const ops::OpDef& op, const ops::OpArgs& args) {
    TestGraph g;
    ValueId value = g.input({64, 256});
    for (int i = 0; i < 20; ++i) value = g.add(op, {value}, args);
    g.addOutput(value);
    return Model(g, {.optimize = false}).describe(g.feed).arenaBytes / g.feed["x0"].desc().bytes();
  };
  EXPECT_EQ(arenaArrays(ops::tanh::kDef, {}), 1);
  EXPECT_LE(arenaArrays(ops::tile::kDef, {.iArgs = {1, 1}}), 2);
}

TEST(Planner, AFusedNodeGivesWayToItsPartsForOtherShapes) {
  TestGraph g;
  const ValueId product = g.add<ops::matmul>({g.input({20, 30}), g.weights({30, 40})});
  EXPECT_EQ(g.checkedSteps(g.add<ops::add>({product, g.input({20, 40})})), Names{"matmul"});
  g.feed["x1"] = random({2, 20, 40});
  EXPECT_EQ(g.checkedSteps(g.outputs()[0]), (Names{"matmul", "add", "copy"}));
}

TEST(ArenaLayout, LiveBlocksNeverOverlapAndWasteLittle) {
  graph::ArenaLayout arena;
  std::vector<std::pair<int64_t, int64_t>> live;
  int64_t used = 0;
  int64_t peak = 0;
  for (int i = 0; i < 2000; ++i) {
    const int64_t bytes = randomInt(1, 100000);
    const int64_t offset = arena.take(bytes);
    ASSERT_EQ(offset % 64, 0);
    ASSERT_LE(offset + bytes, arena.bytes());
    for (const auto& [start, size] : live) ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
    live.emplace_back(offset, bytes);
    peak = std::max(peak, used += bytes);
    if (live.size() < 10) continue;
    const auto freed = live.begin() + randomInt(0, 9);
    arena.release(freed->first, freed->second);
    used -= freed->second;
    live.erase(freed);
  }
  EXPECT_LT(arena.bytes(), peak * 3 / 2);
}

}  // namespace
}  // namespace sd::test
