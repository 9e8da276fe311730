#include <cmath>

#include "graph/test_graph.h"
#include "ops/declarable/trees.h"

namespace sd::test {
namespace {

using enum DataType;

// From a few values, so that features meet splits exactly.
NDArray edges(const Shape& shape, std::initializer_list<double> choices) {
  NDArray values = NDArray::allocate({DOUBLE, shape});
  for (int64_t i = 0; i < values.lengthOf(); ++i) values.p(i, choices.begin()[randomInt(0, std::ssize(choices) - 1)]);
  return values;
}

// Nodes have later ones or leaves as children, so the trees are uneven and share branches.
Names stepsOfForest(int64_t modes, int64_t aggregate, DataType type) {
  constexpr int64_t kNodes = 60;
  constexpr int64_t kLeaves = 20;
  TestGraph g;
  const auto table = [&](int64_t length, const auto& draw) {
    NDArray values = NDArray::allocate({INT64, {length}});
    for (int64_t i = 0; i < length; ++i) values.p(i, draw(i));
    return g.addConstant(values);
  };
  const auto below = [&](int64_t length, int64_t limit) {
    return table(length, [&](int64_t) { return randomInt(0, limit - 1); });
  };
  std::vector<ValueId> inputs{g.input(edges({150, 5}, {NAN, INFINITY, -INFINITY, 0, -0.0, 0.1, 1, -1}).cast(type)),
                              below(kNodes, 5), below(kNodes, modes),
                              g.addConstant(edges({kNodes}, {INFINITY, -INFINITY, 0, 0.1, -0.1, 1, -1, 1e300}))};
  for (const int64_t every : {3, 4}) {
    const auto isLeaf = [&](int64_t i) { return i % every == 0 || i == kNodes - 1; };
    inputs.push_back(table(kNodes, [&](int64_t i) { return isLeaf(i) ? i % kLeaves : randomInt(i + 1, kNodes - 1); }));
    inputs.push_back(table(kNodes, isLeaf));
  }
  inputs.insert(inputs.end(), {below(kNodes, 2), below(2 * kLeaves, 3), g.weights({2 * kLeaves}),
                               table(19, [](int64_t i) { return i - 1; }), kNoValue,
                               table(kLeaves, [](int64_t i) { return i / 2 * 4 + i % 2; })});
  return g.checkedSteps(g.add<ops::tree_ensemble>(inputs, {.iArgs = {3, aggregate}}), 0);
}

TEST(Forests, PackedOnesVoteTheSameAtEverySplit) {
  for (int round = 0; round < 10; ++round)
    EXPECT_EQ(stepsOfForest(4, round % 2, round < 5 ? FLOAT32 : DOUBLE), Names{"packed_forest"});
}

TEST(Forests, OthersKeepThePlainKernel) {
  EXPECT_EQ(stepsOfForest(6, 1, FLOAT32), Names{"tree_ensemble"});
  EXPECT_EQ(stepsOfForest(4, 2, FLOAT32), Names{"tree_ensemble"});
}

}  // namespace
}  // namespace sd::test
