#include "graph/test_graph.h"

namespace sd::test {
namespace {

using enum DataType;

class LevelGraph : public TestGraph {
 public:
  struct Levels {
    ValueId value;
    ValueId scale;
    ValueId zero;
  };

  // Every byte in turn, with channels last in memory.
  Levels image(DataType type, const Shape& shape, float scale, int step) {
    const NDArray bytes = NDArray::allocate({type, {shape[0], shape[2], shape[3], shape[1]}});
    for (int64_t i = 0; i < bytes.lengthOf(); ++i) bytes.buffer()[i] = static_cast<std::byte>(i * step);
    return {add<ops::permute>({input(bytes)}, {.iArgs = {0, 3, 1, 2}}), scalar(scale), zero(type, 120)};
  }
  Levels quantized(ValueId x, DataType type, float scale, int level) {
    Levels levels{kNoValue, scalar(scale), zero(type, level)};
    levels.value = add<ops::quantize_linear>({x, levels.scale, levels.zero});
    return levels;
  }
  ValueId floats(const Levels& x) { return add<ops::dequantize_linear>({x.value, x.scale, x.zero}); }

  // Nothing is copied if the result keeps its channels last.
  Names stepsWithEqualLevels(const Levels& result) {
    addOutput(add<ops::permute>({result.value}, {.iArgs = {0, 2, 3, 1}}, "y"));
    for (const Isa isa : availableIsas()) {
      const NDArray unfused = Model(*this, {.kernels = {.isa = isa}, .optimize = false}).run(feed).at("y");
      EXPECT_ARRAY_EQ(Model(*this, {.kernels = {.isa = isa}}).run(feed).at("y"), unfused) << toString(isa);
    }
    const ModelOptions plain{.kernels = {.helper = "reference"}};
    EXPECT_ARRAY_EQ(Model(*this, plain).run(feed).at("y"), runNodeByNode(*this, feed).at("y"));
    Names steps;
    for (const graph::StepSummary& step : Model(*this).describe(feed).steps) steps.push_back(step.op);
    return steps;
  }

 private:
  ValueId zero(DataType type, int level) {
    return addConstant(NDArrayFactory::scalar(type == UINT8 ? level : level - 128).cast(type));
  }
};

const Shape kImage{2, 37, 15, 17};

TEST(LevelArithmetic, AChainFromOneValueIsOneLookup) {
  for (const DataType from : {UINT8, INT8}) {
    for (const DataType to : {UINT8, INT8}) {
      LevelGraph g;
      const ValueId x = g.floats(g.image(from, kImage, 0.047F, 1));
      const ValueId gate = g.floats(g.quantized(g.add<ops::sigmoid>({x}), UINT8, 1.0F / 255, 0));
      const ValueId y = g.add<ops::subtract>({g.scalar(0.3F), g.add<ops::multiply>({x, gate})});
      EXPECT_EQ(g.stepsWithEqualLevels(g.quantized(y, to, 0.021F, 230)), Names{"map_levels"});
    }
  }
}

TEST(LevelArithmetic, SumsAndProductsTakeOnePass) {
  for (const ops::OpDef* op : {&ops::add::kDef, &ops::multiply::kDef}) {
    for (const Shape& other : {kImage, Shape{2, 37, 1, 1}, Shape{1, 1, 15, 17}}) {
      for (const DataType type : {UINT8, INT8}) {
        LevelGraph g;
        const ValueId y = g.floats(g.image(INT8, other, 0.03F, 7));
        const ValueId x = g.floats(g.image(type, kImage, 0.01F, 1));
        EXPECT_EQ(g.stepsWithEqualLevels(g.quantized(g.add(*op, {y, x}), type, 0.02F, 99)), Names{"combine_levels"});
      }
    }
  }
}

TEST(LevelArithmetic, AConstantThatVariesIsNotTabulated) {
  LevelGraph g;
  const ValueId y = g.add<ops::multiply>({g.floats(g.image(UINT8, kImage, 0.05F, 1)), g.weights({37, 1, 1})});
  EXPECT_EQ(std::ranges::count(g.stepsWithEqualLevels(g.quantized(y, UINT8, 0.05F, 128)), "map_levels"), 0);
}

}  // namespace
}  // namespace sd::test
