#include "graph/random_graph.h"

namespace sd::test {
namespace {

TEST(RandomGraphs, PlannedAndOptimisedResultsMatchEagerOnes) {
  for (int round = 0; round < 800 && !HasFailure(); ++round) {
    const bool fixed = round % 3 == 0;
    const int64_t channels = randomInt(1, 12);
    const auto someShape = [&](int64_t batch) {
      const int64_t side = randomInt(1, 7);
      return Shape{batch, channels, side, side};
    };
    RandomGraph g(someShape(randomInt(1, 2)), fixed, /*isStaged=*/round >= 400);
    const std::array models{Model(g), Model(g, {.optimize = false})};
    for (const int64_t batch : {1, 0, 3}) {
      NDArray& x = g.feed["x0"];
      x = fixed ? random(x.shape()) : random(someShape(batch));
      if (batch == 3) x = scattered(x);
      const NDArray before = x.dup();
      const graph::NamedArrays expected = runNodeByNode(g, g.feed);
      for (const Model& model : models) {
        for (const auto& [name, result] : model.run(g.feed)) {
          EXPECT_TRUE(result.desc().isDense());
          EXPECT_ARRAY_NEAR(result, expected.at(name), 1e-4)
              << "round " << round << ", model " << &model - models.data();
        }
      }
      EXPECT_ARRAY_EQ(x, before);
    }
  }
}

}  // namespace
}  // namespace sd::test
