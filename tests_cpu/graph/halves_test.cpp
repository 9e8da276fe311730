#include <cmath>

#include "graph/test_graph.h"

namespace sd::test {
namespace {

using enum DataType;

class HalfGraph : public TestGraph {
 public:
  explicit HalfGraph(DataType type) : type_(type) {}

  ValueId halves(const Shape& shape, double bound = 1) { return addConstant(random(shape, type_, -bound, bound)); }
  ValueId number(double value) { return addConstant(NDArrayFactory::scalar(value).cast(type_)); }
  ValueId cast(ValueId x, DataType type) { return add<ops::cast>({x}, ops::CastArgs().encode(type)); }
  ValueId dense(ValueId x, int64_t in, int64_t out) {
    return add<ops::add>({add<ops::matmul>({x, halves({in, out}, 0.2)}), halves({out})});
  }

 private:
  DataType type_;
};

TEST(Halves, LayersAreFusedBetweenOneCastUpAndOneDown) {
  for (const DataType type : {HALF, BFLOAT16}) {
    for (const bool fixed : {false, true}) {
      HalfGraph g(type);
      const ValueId x = g.dense(g.input(random({5, 32}, type), fixed), 32, 32);
      const ValueId curve = g.add<ops::erf>({g.add<ops::divide>({x, g.number(std::sqrt(2.0))})});
      const ValueId gated = g.add<ops::multiply>({x, g.add<ops::add>({curve, g.number(1)})});
      const Names steps =
          g.checkedSteps(g.dense(g.add<ops::multiply>({gated, g.number(0.5)}), 32, 16), type == HALF ? 4e-3 : 3e-2);
      ASSERT_EQ(steps.size(), 4) << testing::PrintToString(steps);
      EXPECT_EQ(std::ranges::count(steps, "cast"), 2);
      const Model model(g);
      EXPECT_EQ(model.run(g.feed).begin()->second.dataType(), type);
      const Precision best = Model(g, {.kernels = {.precision = Precision::BF16}}).precision();
      EXPECT_EQ(model.precision(), type == BFLOAT16 ? best : Precision::F32);
    }
  }
}

TEST(Halves, AnF32LayerBesideBf16OnesStaysExact) {
  HalfGraph g(BFLOAT16);
  g.addOutput(g.dense(g.input(random({5, 32}, BFLOAT16)), 32, 32));
  g.addOutput(g.add<ops::matmul>({g.input({5, 32}), g.weights({32, 32})}, {}, "y"));
  EXPECT_ARRAY_NEAR(Model(g).run(g.feed).at("y"), runNodeByNode(g, g.feed).at("y"), 1e-5);
}

TEST(Halves, AStatedCastKeepsItsRounding) {
  HalfGraph g(HALF);
  const ValueId rounded = g.cast(g.input({100}), HALF);
  const ValueId doubled = g.add<ops::multiply>({rounded, g.number(2)});
  g.addOutput(g.cast(doubled, FLOAT32));
  g.checkedSteps(g.cast(g.add<ops::neg>({g.cast(doubled, BFLOAT16)}), FLOAT32), 0);
}

TEST(Halves, OpsThatDependOnTheTypeAndNamedOutputsGetHalves) {
  HalfGraph g(HALF);
  const ValueId sum = g.add<ops::add>({g.input(random({4, 6}, HALF)), g.halves({6})}, {}, "sum");
  const ops::OpArgs toBits{.iArgs = {static_cast<int64_t>(INT16)}};
  const std::vector<ValueId> parts = g.addNode(ops::split::kDef, {sum}, {.iArgs = {2}}, {"top", "bottom"});
  g.addOutput(g.add<ops::bitcast>({parts[0]}, toBits));
  g.addOutput(g.add<ops::neg>({parts[1]}));
  g.addOutput(g.add<ops::cast_like>({g.input({3}), g.add<ops::zero_of_type>({sum})}));
  g.checkedSteps(g.add<ops::bitcast>({sum}, toBits), 0);
  for (const auto& [name, array] : Model(g, {.outputs = {"sum", "top"}}).run(g.feed)) {
    EXPECT_EQ(array.dataType(), HALF) << name;
  }
}

TEST(Halves, ATableIsWidenedOnlyAfterItsRowsArePicked) {
  HalfGraph g(HALF);
  const ValueId rows = g.add<ops::gather>({g.halves({50, 8}), g.input(array<int64_t>({2}, {7, 3}))});
  EXPECT_EQ(g.checkedSteps(g.add<ops::relu>({rows}), 0), (Names{"gather", "cast", "relu", "cast"}));
}

TEST(Halves, MixedTypesAreStillRefused) {
  HalfGraph g(HALF);
  g.addOutput(g.add<ops::add>({g.add<ops::relu>({g.input(random({3}, HALF))}), g.input({3})}));
  EXPECT_THROW(Model(g).run(g.feed), Error);
}

}  // namespace
}  // namespace sd::test
