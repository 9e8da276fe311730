#include <cmath>

#include "support/kernels.h"
#include "support/onnx_node.h"

namespace sd::test::onnx {
namespace {

NDArray zeros(const Shape& shape) { return NDArrayFactory::create<float>('c', shape); }

TEST(OnnxOps, Opset6BroadcastsFromAnAxis) {
  const NDArray x = array({1, 2, 2}, {-1, -2, -3, -4});
  const NDArray y = array({2}, {10, 100});
  EXPECT_TRUE((OneNode{"Mul", {x, y}, {intAttribute("broadcast", 1), intAttribute("axis", 1)}, 6}.gives(
      {array({1, 2, 2}, {-10, -20, -300, -400})})));
  EXPECT_TRUE(
      (OneNode{"Mul", {x, y}, {intAttribute("broadcast", 1)}, 6}.gives({array({1, 2, 2}, {-10, -200, -30, -400})})));
  EXPECT_TRUE((OneNode{"PRelu", {x, y}, {}, 6}.gives({array({1, 2, 2}, {-10, -20, -300, -400})})));
  EXPECT_TRUE((OneNode{"Dropout", {x}, {intAttribute("is_test", 1)}, 6}.gives({x})));
}

TEST(OnnxOps, AScaleGivesTheLengthThatItWasMeantTo) {
  EXPECT_EQ((OneNode{"Resize", {zeros({10}), absent(), array({1}, {0.7})}}.run().shape()), Shape{7});
  EXPECT_FAILS((OneNode{"Resize", {zeros({10}), absent(), array({1}, {1e30})}}.run()), "cannot be resized");
  EXPECT_FAILS((OneNode{"Resize", {zeros({10})}}.run()), "either scales or sizes");
}

TEST(OnnxOps, AlignedCornersAreTheResultsOwn) {
  const ModelWriter::Strings aligned{stringAttribute("mode", "linear"),
                                     stringAttribute("coordinate_transformation_mode", "align_corners")};
  EXPECT_TRUE((
      OneNode{"Resize", {array({4}, {1, 2, 3, 4}), absent(), array({1}, {0.6})}, aligned}.gives({array({2}, {1, 4})})));
}

TEST(OnnxOps, EinsumTakesDiagonalsAndChains) {
  const NDArray m = array({2, 2}, {1, 2, 3, 4});
  const auto einsum = [&](std::string_view equation, size_t count) {
    return OneNode{"Einsum", std::vector(count, m), {stringAttribute("equation", equation)}};
  };
  EXPECT_TRUE(einsum("ii", 1).gives({array({}, {5})}));
  EXPECT_TRUE(einsum("ij,jk,kl->li", 3).gives({array({2, 2}, {37, 81, 54, 118})}));
  EXPECT_TRUE(einsum("...i,...i->...", 2).gives({array({2}, {5, 25})}));
  EXPECT_FAILS(einsum("ij->k", 1).run(), "has the label k");
  EXPECT_FAILS(einsum("ijk", 1).run(), "does not have the 3 axes");
  EXPECT_FAILS(einsum("i.j", 1).run(), "malformed");
}

TEST(OnnxOps, DrawsFollowTheirProbabilities) {
  const NDArray certain = array({2, 3}, {0, 1, 1, 0, 0, 1});
  EXPECT_TRUE((OneNode{"Bernoulli", {certain}}.gives({certain})));
  const NDArray logits = array({1, 3}, {0, -1000, std::log(3.0F)});
  const NDArray classes =
      OneNode{"Multinomial", {logits}, {intAttribute("sample_size", 4000), floatAttribute("seed", 1)}}.run();
  const std::vector<int32_t> drawn = classes.toVector<int32_t>();
  EXPECT_EQ(std::ranges::count(drawn, 1), 0);
  EXPECT_NEAR(std::ranges::count(drawn, 2), 3000, 100);
  const std::vector inputs{zeros({4000}).assign(3.0), array({}, {0.25}), array<bool>({}, {true})};
  const std::vector<float> kept = OneNode{"Dropout", inputs, {intAttribute("seed", 1)}}.run().toVector<float>();
  EXPECT_NEAR(std::ranges::count(kept, 4), 3000, 100);
  EXPECT_EQ(std::ranges::count(kept, 4) + std::ranges::count(kept, 0), 4000);
}

TEST(OnnxOps, TreesVoteForEveryTargetOfALeaf) {
  std::string modes = bytesField(1, "nodes_modes") + numberField(20, 8);
  for (const char* mode : {"BRANCH_LEQ", "LEAF", "LEAF"}) modes += bytesField(9, mode);
  const auto floats = [](const std::string& name, const NDArray& values) {
    return bytesField(1, name + "_as_tensor") + bytesField(5, tensor("", values)) + numberField(20, 4);
  };
  OneNode tree{"ai.onnx.ml.TreeEnsembleRegressor",
               {array({2, 1}, {0.5, 0.6})},
               {modes, intAttribute("n_targets", 2), floats("nodes_values", array({3}, {0.5, 0, 0})),
                floats("target_weights", array({3}, {1, 2, 3})), intsAttribute("nodes_treeids", {0, 0, 0}),
                intsAttribute("nodes_nodeids", {0, 1, 2}), intsAttribute("nodes_featureids", {0, 0, 0}),
                intsAttribute("target_treeids", {0, 0, 0}), intsAttribute("target_nodeids", {2, 1, 2}),
                intsAttribute("target_ids", {0, 0, 1}), intsAttribute("nodes_truenodeids", {1, 0, 0}),
                intsAttribute("nodes_falsenodeids", {2, 0, 0})}};
  EXPECT_TRUE(tree.gives({array({2, 2}, {2, 0, 1, 3})}));
  tree.attributes.back() = intsAttribute("nodes_falsenodeids", {0, 0, 0});
  EXPECT_FAILS(tree.run(), "has a cycle");
  tree.attributes.back() = intsAttribute("nodes_falsenodeids", {5, 0, 0});
  EXPECT_FAILS(tree.run(), "tree 0 has no node 5");
}

// With queries of zero, attention is the mean of the values that a query sees.
TEST(MicrosoftOps, MultiHeadAttentionTakesPackedInputs) {
  const ModelWriter::Strings causal{intAttribute("num_heads", 1), intAttribute("unidirectional", 1)};
  const NDArray means = array({1, 2, 1}, {10, 15});
  EXPECT_TRUE(
      (OneNode{"com.microsoft.MultiHeadAttention", {array({1, 2, 1, 3, 1}, {0, 7, 10, 0, 8, 20})}, causal}.gives(
          {means}, 1e-6)));
  EXPECT_TRUE(
      (OneNode{"com.microsoft.MultiHeadAttention", {zeros({1, 2, 1}), array({1, 2, 1, 2, 1}, {7, 10, 8, 20})}, causal}
           .gives({means}, 1e-6)));
}

TEST(MicrosoftOps, GroupQueryAttentionWritesIntoItsCache) {
  const NDArray past = array({1, 1, 4, 1}, {10, 20, 0, 0});
  const NDArray token = array({1, 1, 1}, {60});
  OneNode step{"com.microsoft.GroupQueryAttention",
               {zeros({1, 1, 2}), token, token, past, past, array<int32_t>({1}, {2}), array<int32_t>({}, {3})},
               {intAttribute("num_heads", 2), intAttribute("kv_num_heads", 1)}};
  EXPECT_TRUE(step.gives({array({1, 1, 2}, {30, 30}), array({1, 1, 4, 1}, {10, 20, 60, 0})}, 1e-6));
  step.inputs[5] = array<int32_t>({1}, {4});
  EXPECT_FAILS(step.run(), "out of range");
}

TEST(MicrosoftOps, SkipNormsAddBeforeTheyNormalise) {
  const std::vector inputs{array({1, 1, 2}, {1, 3}), array({1, 1, 2}, {0, 4}), array({2}, {5, 10})};
  EXPECT_TRUE((OneNode{"com.microsoft.SkipLayerNormalization", inputs}.gives({array({1, 1, 2}, {-5, 10})}, 1e-6)));
  EXPECT_TRUE(
      (OneNode{"com.microsoft.SkipSimplifiedLayerNormalization", inputs}.gives({array({1, 1, 2}, {1, 14})}, 1e-6)));
}

}  // namespace
}  // namespace sd::test::onnx
