#include "formats/model_files.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace sd::test::onnx {
namespace {

class OnnxImport : public ::testing::Test {
 protected:
  graph::Graph import(const std::string& bytes) { return formats::loadGraph(folder.write("model.onnx", bytes)); }
  graph::Graph import(const ModelWriter& model) { return import(model.bytes()); }
  /// Feeds x and reads y.
  NDArray run(ModelWriter model, const NDArray& x) {
    return graph::Model(import(model.input("x", x.shape()).output("y"))).run({{"x", x}}).at("y");
  }
  ScratchFolder folder;
};

ModelWriter scaled(int64_t irVersion = 8) {
  return ModelWriter(17, irVersion).initializer(tensor("w", array({2}, {10, 20}))).node("Mul", {"x", "w"}, {"y"});
}

TEST_F(OnnxImport, BorrowsWeightsAtAnyAlignment) {
  int misaligned = 0;
  for (const char* name : {"w", "ww", "www", "wwww"}) {
    const ModelWriter model =
        ModelWriter().initializer(tensor(name, array({2, 2}, {1, 2, 3, 4}))).node("MatMul", {"x", name}, {"y"});
    EXPECT_ARRAY_EQ(run(model, array({1, 2}, {1, 10})), array({1, 2}, {31, 42}));
    const graph::Graph graph = import(ModelWriter(model).input("x", {1, 2}));
    misaligned += graph.values()[graph.find(name)].constant.value_or(NDArray()).isAligned() ? 0 : 1;
  }
  EXPECT_EQ(misaligned, 3);  // a copy would be aligned
}

TEST_F(OnnxImport, AnInitializerAmongTheInputsIsADefaultFromIrVersion4) {
  const graph::Model model(import(scaled().input("x", {-1}).input("w", {2}).output("y")));
  const NDArray x = array({2}, {1, 2});
  EXPECT_ARRAY_EQ(model.run({{"x", x}}).at("y"), array({2}, {10, 40}));
  EXPECT_ARRAY_EQ(model.run({{"x", x}, {"w", x}}).at("y"), array({2}, {1, 4}));
  EXPECT_EQ(toString(model.inputs()[0].type), "f32[n]");
  EXPECT_EQ(import(scaled(3).input("x", {2}).input("w", {2}).output("y")).inputs().size(), 1);
}

TEST_F(OnnxImport, SortsNodesThatAreOutOfOrder) {
  const auto model = ModelWriter().node("Sub", {"a", "b"}, {"y"}).node("Neg", {"a"}, {"b"}).node("Abs", {"x"}, {"a"});
  EXPECT_ARRAY_EQ(run(model, array({1}, {-3})), array({1}, {6}));
}

TEST_F(OnnxImport, SoftmaxFollowsTheOpset) {
  const NDArray x = NDArrayFactory::create<float>('c', {1, 2, 2});
  EXPECT_ARRAY_NEAR(run(ModelWriter(12).node("Softmax", {"x"}, {"y"}), x), x.like().assign(0.25), 1e-6);
  EXPECT_ARRAY_NEAR(run(ModelWriter(13).node("Softmax", {"x"}, {"y"}), x), x.like().assign(0.5), 1e-6);
}

TEST_F(OnnxImport, ReadsTheAttributesOfOldOpsets) {
  const auto model = ModelWriter(9)
                         .node("Slice", {"x"}, {"a"}, {intsAttribute("starts", {1}), intsAttribute("ends", {99})})
                         .node("Clip", {"a"}, {"b"}, {floatAttribute("max", 3)})
                         .node("Pad", {"b"}, {"c"}, {intsAttribute("pads", {0, 1}), floatAttribute("value", 9)})
                         .node("Split", {"c"}, {"d", "e"}, {intsAttribute("split", {1, 3})})
                         .node("Unsqueeze", {"e"}, {"y"}, {intsAttribute("axes", {0})});
  EXPECT_ARRAY_EQ(run(model, array({4}, {1, 2, 2.5, 4})), array({1, 3}, {2.5, 3, 9}));
}

TEST_F(OnnxImport, ConvTakesItsRankFromTheWeights) {
  const auto model = ModelWriter()
                         .initializer(tensor("w", array({1, 1, 2}, {1, 10})))
                         .node("Conv", {"x", "w"}, {"y"}, {stringAttribute("auto_pad", "SAME_LOWER")});
  EXPECT_ARRAY_EQ(run(model, array({1, 1, 3}, {1, 2, 3})), array({1, 1, 3}, {10, 21, 32}));
}

TEST_F(OnnxImport, ListsEverythingUnsupportedAtOnce) {
  const auto model = ModelWriter()
                         .node("Frobnicate", {"x"}, {"a"})
                         .node("Frobnicate", {"a"}, {"b"})
                         .node("com.example.Relu", {"b"}, {"c"})
                         .node("Relu", {"c"}, {"d"}, {intAttribute("novel", 1)})
                         .node("Pad", {"d"}, {"y"}, {stringAttribute("mode", "spiral")});
  EXPECT_FAILS(run(model, random({1})),
               "Frobnicate x2, Pad (mode = spiral), Relu (attribute 'novel'), com.example.Relu");
}

TEST_F(OnnxImport, RefusesAnOptionalOutputOnlyIfItIsRead) {
  const NDArray x = random({2});
  EXPECT_ARRAY_EQ(run(ModelWriter().node("Identity", {"x"}, {"y", "extra"}), x), x);
  EXPECT_FAILS(run(ModelWriter().node("Identity", {"x"}, {"a", "y"}), x), "Identity (output 1)");
  EXPECT_FAILS(run(ModelWriter().node("Not", {"extra"}, {"y"}).node("Identity", {"x"}, {"a", "extra"}), x),
               "Identity (output 1)");
}

TEST_F(OnnxImport, ErrorsNameWhatIsWrongWithTheGraph) {
  const NDArray x = random({2});
  EXPECT_FAILS(run(ModelWriter().node("Neg", {"a"}, {"y"}).node("Neg", {"z"}, {"a"}), x), "Neg 'node_a' reads 'z'");
  EXPECT_FAILS(run(ModelWriter().node("Neg", {"a"}, {"y"}).node("Neg", {"y"}, {"a"}), x), "cycle");
  EXPECT_FAILS(run(ModelWriter().node("Neg", {"x"}, {"a"}), x), "no node computes the output 'y'");
  EXPECT_FAILS(run(ModelWriter().node("Concat", {"x"}, {"y"}), x), "Concat 'node_y': attribute 'axis' is missing");
  EXPECT_FAILS(run(ModelWriter().node("Elu", {"x"}, {"y"}, {intAttribute("alpha", 1)}), x),
               "'alpha' has the wrong type");
  EXPECT_FAILS(run(ModelWriter().initializer(tensorHeader("w", kFloat, {3}) + bytesField(9, "1234")), x),
               "tensor 'w': f32[3] takes 12 bytes, but 4");
}

TEST_F(OnnxImport, EveryCutIsAnError) {
  const std::string whole = scaled().input("x", {2}).output("y").bytes();
  for (size_t size = 1; size < whole.size(); ++size) EXPECT_FAILS(import(whole.substr(0, size)), "cut short") << size;
}

TEST_F(OnnxImport, DamageGivesAnErrorOrAModelButNoCrash) {
  const std::string whole =
      ModelWriter()
          .input("x", {1, 1, 4})
          .initializer(tensor("w", random({1, 1, 2})))
          .initializer(tensor("shape", array<int64_t>({2}, {0, -1})))
          .node("Conv", {"x", "w"}, {"a"}, {intsAttribute("pads", {1, 1}), intAttribute("group", 1)})
          .node("MaxPool", {"a"}, {"b"}, {intsAttribute("kernel_shape", {2})})
          .node("Reshape", {"b", "shape"}, {"c"})
          .node("Split", {"c"}, {"y", "z"}, {intAttribute("axis", 1)})
          .output("y")
          .bytes();
  const graph::NamedArrays inputs{{"x", random({1, 1, 4})}};
  ASSERT_EQ(graph::Model(import(whole)).run(inputs).at("y").shape(), (Shape{1, 2}));
  size_t errors = 0;
  for (size_t i = 0; i < 8 * whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i / 8] = static_cast<char>(damaged[i / 8] ^ (1 << (i % 8)));
    errors += failsWith([&] { graph::Model(import(damaged)).run(inputs); }, "") ? 1 : 0;
  }
  EXPECT_GT(errors, whole.size());
}

}  // namespace
}  // namespace sd::test::onnx
