#include "graph/test_graph.h"

namespace sd::test {
namespace {

Model negation() {
  TestGraph g;
  g.addOutput(g.add<ops::neg>({g.input({1})}, {}, "y"));
  return Model(g);
}

NDArray negate(const Model& model, const NDArray& x) { return model.run({{model.inputs()[0].name, x}}).at("y"); }

TEST(Results, ReuseTheMemoryOfDroppedOnesOnly) {
  const Model model = negation();
  const NDArray x = random({100000});
  const NDArray held = negate(model, x);
  const NDArray copy = held.dup();
  const std::byte* dropped = negate(model, held).buffer();
  EXPECT_GE(model.memoryUse().spareArenaBytes, x.desc().bytes());
  EXPECT_EQ(negate(model, random({100001})).buffer(), dropped);
  EXPECT_ARRAY_EQ(held, copy);
  model.releaseSpareMemory();
  EXPECT_EQ(model.memoryUse().spareArenaBytes, 0);
}

TEST(Results, KeepLittleMemoryOverManySizes) {
  const Model model = negation();
  const NDArray x = random({1 << 20});
  for (int64_t length = 1 << 20; length > 1000; length -= length / 20) negate(model, x.slice(0, 0, length));
  EXPECT_LT(model.memoryUse().spareArenaBytes, 1 << 20);
}

TEST(Results, OutliveTheirModel) {
  const NDArray x = random({100000});
  const NDArray y = negate(negation(), x);
  EXPECT_ARRAY_EQ(negate(negation(), y), x);
}

}  // namespace
}  // namespace sd::test
