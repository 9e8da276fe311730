#include "graph/test_graph.h"

namespace sd::test {
namespace {

using enum DataType;

ValueId dequantized(TestGraph& g, const Shape& shape, const Shape& parameters, const ops::QuantizeArgs& args) {
  return g.add<ops::dequantize_linear>({g.addConstant(random(shape, INT8)), g.weights(parameters, 0.001, 0.002),
                                        g.addConstant(random(parameters, INT8))},
                                       args.encode());
}

TEST(BlockMatmuls, DequantizedWeightsStaySmallAndTakeWhatFollows) {
  for (const auto& [parameters, args] :
       {std::pair<Shape, ops::QuantizeArgs>{{3, 20}, {0, 16}}, {{20}, {-1}}, {{}, {0}}}) {
    TestGraph g;
    ValueId y = g.add<ops::matmul>({g.input({2, 3, 40}), dequantized(g, {40, 20}, parameters, args)});
    y = g.add<ops::add>({g.input({2, 3, 20}), g.add<ops::add>({y, g.weights({20})})});
    EXPECT_EQ(g.checkedSteps(g.add<ops::relu>({y})), Names{"block_matmul"});
  }
}

TEST(BlockMatmuls, TransposedWeightsAreTakenAndABroadcastAddendIsLeft) {
  TestGraph g;
  const ValueId w = g.add<ops::permute>({dequantized(g, {16, 16}, {16, 2}, {1, 8})}, {.iArgs = {1, 0}});
  const ValueId y = g.add<ops::add>({g.add<ops::matmul>({g.input({1, 16}), w}), g.input({3, 16})});
  EXPECT_EQ(g.checkedSteps(y), (Names{"block_matmul", "add"}));
}

TEST(BlockMatmuls, OtherScalesAreAppliedOnce) {
  for (const auto& [parameters, args] :
       {std::pair<Shape, ops::QuantizeArgs>{{16, 2}, {1, 8}}, {{16}, {0}}, {{4, 16}, {0, 4}}}) {
    TestGraph g;
    EXPECT_EQ(g.checkedSteps(g.add<ops::matmul>({g.input({3, 16}), dequantized(g, {16, 16}, parameters, args)})),
              Names{"matmul"});
  }
}

}  // namespace
}  // namespace sd::test
