#include "graph/test_graph.h"

namespace sd::test {
namespace {

struct FakeFile : graph::WeightSource {
  void verify(const NDArray& constant) const override {
    if (constant.overlaps(damaged)) throw badFile("damaged weights");
  }
  void evict(const NDArray&) const override { ++evictions; }
  std::shared_ptr<const std::byte> findPacked(std::string_view key, int64_t bytes) const override {
    const auto found = std::ranges::find(packed, key, &graph::PackedWeight::key);
    return found != packed.end() && found->bytes == bytes ? found->data : nullptr;
  }

  NDArray damaged;
  std::vector<graph::PackedWeight> packed;
  mutable int evictions = 0;
};

class Weights : public ::testing::Test {
 protected:
  Weights() { g.setWeightSource(file); }

  std::shared_ptr<FakeFile> file = std::make_shared<FakeFile>();
  TestGraph g;
  NDArray w = random({64, 48});
};

TEST_F(Weights, ArePackedOnceForAllShapes) {
  g.addOutput(g.add<ops::matmul>({g.input({20, 64}), g.addConstant(w)}));
  const Model model(g);
  for (const int64_t rows : {20, 21, 22}) model.run({{"x0", random({rows, 64})}});
  EXPECT_EQ(model.packedWeights().size(), 1);
  EXPECT_EQ(file->evictions, 1);
}

TEST_F(Weights, AStoredPackingLeavesTheOriginalUntouched) {
  const ValueId product = g.add<ops::matmul>({g.input({20, 48}), g.add<ops::transpose>({g.addConstant(w)})});
  g.addOutput(g.add<ops::multiply>({product, g.weights({64})}, {}, "y"));
  const Model first(g);
  const NDArray expected = first.run(g.feed).at("y");
  file->damaged = w.assign(0.0);
  EXPECT_FAILS(Model(g).run(g.feed), "damaged weights");
  file->packed = first.packedWeights();
  EXPECT_ARRAY_EQ(Model(g).run(g.feed).at("y"), expected);
}

TEST_F(Weights, DamageShowsWhetherTheyAreReadFoldedOrPickedFrom) {
  file->damaged = w;
  const ValueId constant = g.addConstant(w);
  g.add<ops::add>({g.input({64, 48}), constant}, {}, "read");
  g.add<ops::neg>({constant}, {}, "folded");
  g.add<ops::gather>({constant, g.input(array<int64_t>({1}, {3}))}, {}, "picked");
  for (const char* name : {"read", "folded", "picked"}) {
    EXPECT_FAILS(Model(g, {.outputs = {name}}).run(g.feed), "damaged weights") << name;
  }
}

TEST_F(Weights, AValueOfOnePlanIsNotSharedWithOthers) {
  const ValueId x = g.input({20, 8});
  const ValueId depth = g.add<ops::gather>({g.add<ops::shape_of>({x}), g.integers({1})});
  const ValueId lastRows = g.add<ops::slice_axes>({g.addConstant(w), g.add<ops::neg>({depth}), g.integers({64})});
  g.addOutput(g.add<ops::matmul>({x, lastRows}, {}, "y"));
  const Model model(g);
  for (const int64_t columns : {8, 9}) {
    g.feed["x0"] = random({20, columns});
    EXPECT_ARRAY_NEAR(model.run(g.feed).at("y"), runNodeByNode(g, g.feed).at("y"), 1e-5);
  }
  EXPECT_TRUE(model.packedWeights().empty());
}

TEST_F(Weights, ALargeMisalignedTableIsNotCopied) {
  const NDArray memory = NDArray::allocate({DataType::UINT8, {(1 << 20) + 1}});
  NDArray table = NDArray::borrow(memory.buffer() + 1, TensorDesc::dense({DataType::FLOAT32, {4096, 64}}));
  g.checkedSteps(g.add<ops::gather>({g.addConstant(table.linspace(0)), g.input(array<int64_t>({2}, {7, -1}))}), 0);
  const Model model(g);
  model.run(g.feed);
  EXPECT_EQ(model.memoryUse().weightBytes, 0);
}

}  // namespace
}  // namespace sd::test
