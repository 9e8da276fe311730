#include "formats/model_files.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace sd::test::onnx {
namespace {

class OnnxSubgraphs : public ::testing::Test {
 protected:
  static graph::Graph import(const std::string& bytes) { return formats::loadGraph(std::as_bytes(std::span(bytes))); }
  /// Feeds x and reads y, both as imported and after a trip through .sdfb.
  NDArray run(ModelWriter model, const NDArray& x = array({2}, {1, -2})) {
    const graph::Graph graph = import(model.input("x", x.shape()).output("y").bytes());
    formats::saveGraph(graph, folder / "model.sdfb");
    NDArray y = graph::Model(graph).run({{"x", x}}).at("y");
    EXPECT_ARRAY_EQ(formats::loadModel(folder / "model.sdfb", {.optimize = false}).run({{"x", x}}).at("y"), y);
    return y;
  }
  ScratchFolder folder;
};

ModelWriter::Strings branches(const ModelWriter& then, const ModelWriter& otherwise) {
  return {then.asAttribute("then_branch"), otherwise.asAttribute("else_branch")};
}

// Twice: adds `late` to the carried value if the turn is 0, and else multiplies it by `w`. The body's own "x" hides
// the model's, and `late` is computed after the loop in the file.
ModelWriter nestedModel() {
  const ModelWriter body = ModelWriter()
                               .input("turn", {}, kInt64)
                               .input("go", {})
                               .input("x", {2})
                               .node("Cast", {"turn"}, {"again"}, {intAttribute("to", 9)})
                               .node("If", {"again"}, {"next"},
                                     branches(ModelWriter().node("Mul", {"x", "w"}, {"r"}).output("r"),
                                              ModelWriter().node("Add", {"x", "late"}, {"r"}).output("r")))
                               .output("go")
                               .output("next");
  return ModelWriter()
      .initializer(tensor("w", array({2}, {10, 100})))
      .initializer(tensor("n", NDArrayFactory::scalar<int64_t>(2)))
      .node("Loop", {"n", "", "x"}, {"y"}, {body.asAttribute("body")})
      .node("Abs", {"x"}, {"late"});
}

TEST_F(OnnxSubgraphs, ReadValuesFromAnyGraphAroundThem) { EXPECT_ARRAY_EQ(run(nestedModel()), array({2}, {20, 0})); }

TEST_F(OnnxSubgraphs, StoreSharedWeightsOnce) {
  const ModelWriter side = ModelWriter().node("Add", {"x", "w"}, {"r"}).output("r");
  const NDArray w = random({50'000});
  const NDArray y = run(ModelWriter()
                            .initializer(tensor("w", w))
                            .node("Equal", {"x", "x"}, {"c"})
                            .node("If", {"c"}, {"y"}, branches(side, side)),
                        array({1}, {0}));
  EXPECT_ARRAY_EQ(y, w);
  EXPECT_LT(std::filesystem::file_size(folder / "model.sdfb"), 300'000);
}

TEST_F(OnnxSubgraphs, ErrorsNameWhatIsWrong) {
  const auto withBranch = [&](const ModelWriter& side) {
    run(ModelWriter().node("If", {"x"}, {"y"}, branches(side, side)));
  };
  EXPECT_FAILS(withBranch(ModelWriter().node("Neg", {"z"}, {"r"}).output("r")),
               "reads 'z', which the graph does not define");
  EXPECT_FAILS(withBranch(ModelWriter().node("Neg", {"y"}, {"r"}).output("r")), "cycle");
  EXPECT_FAILS(withBranch(ModelWriter().node("Fancy", {"x"}, {"r"}).output("r")),
               "unsupported ops and features: Fancy x2");
  EXPECT_FAILS(withBranch(ModelWriter()), "1 outputs in its subgraph, not 0");
  EXPECT_FAILS(run(ModelWriter().node("If", {"x"}, {"y"})), "attribute 'then_branch' is missing");
  ModelWriter deep = ModelWriter().output("x");
  for (int i = 0; i < 26; ++i)
    deep = ModelWriter().node("If", {"x"}, {"r"}, branches(deep, ModelWriter().output("x"))).output("r");
  EXPECT_FAILS(import(deep.input("x", {}).bytes()), "nested only 24 deep");
}

TEST_F(OnnxSubgraphs, FunctionsNestAndPassAttributesOn) {
  const ModelWriter leaky =
      ModelWriter().node("Neg", {"a"}, {"x"}).node("LeakyRelu", {"x"}, {"b"}, {referenceAttribute("alpha", "slope")});
  const ModelWriter twice = ModelWriter()
                                .node("local.Leaky", {"a"}, {"x"}, {referenceAttribute("slope", "first")})
                                .node("local.Leaky", {"x"}, {"b"}, {referenceAttribute("slope", "absent")});
  const ModelWriter model = ModelWriter()
                                .function("Leaky", {"a"}, {"b"}, leaky, {floatAttribute("slope", 10)})
                                .function("Twice", {"a", "unused"}, {"b", "a"}, twice)
                                .node("local.Twice", {"x"}, {"t", "same"}, {floatAttribute("first", 3)})
                                .node("Add", {"t", "same"}, {"y"});
  EXPECT_ARRAY_EQ(run(model), array({2}, {4, -22}));
}

TEST_F(OnnxSubgraphs, FunctionsMayNotGrowWithoutEnd) {
  ModelWriter model = ModelWriter().node("local.F0", {"x"}, {"y"});
  EXPECT_FAILS(run(ModelWriter(model).function("F0", {"x"}, {"y"}, model)), "call themselves");
  for (int i = 0; i < 40; ++i) {
    const std::string next = formatText("local.F{}", i + 1);
    model.function(formatText("F{}", i), {"x"}, {"y"}, ModelWriter().node(next, {"x"}, {"t"}).node(next, {"t"}, {"y"}));
  }
  EXPECT_FAILS(run(model), "more than 1000000 nodes");
  // Few enough nodes, but too many names.
  ModelWriter wide = ModelWriter().node("local.F0", {"x"}, {"y"});
  for (int i = 0; i < 12; ++i) {
    const std::string next = formatText("local.F{}", i + 1);
    wide.function(formatText("F{}", i), {"x"}, {"y"}, ModelWriter().node(next, {"x"}, {"t"}).node(next, {"t"}, {"y"}));
  }
  wide.function("F12", {"x"}, {"y"}, ModelWriter().node("Sum", ModelWriter::Strings(1000, "x"), {"y"}));
  EXPECT_FAILS(run(wide), "expand to over 4000000");
}

TEST_F(OnnxSubgraphs, StringsAndTheirArgumentsAreSaved) {
  const ModelWriter model = ModelWriter(20)
                                .node("Constant", {}, {"s"}, {stringAttribute("value_string", "3,4")})
                                .node("StringSplit", {"s"}, {"parts", "n"}, {stringAttribute("delimiter", ",")})
                                .node("CastLike", {"parts", "x"}, {"y"});
  EXPECT_ARRAY_EQ(run(model), array({2}, {3, 4}));
}

TEST_F(OnnxSubgraphs, SparseInitializersBecomeDense) {
  const auto withIndices = [](const NDArray& indices) {
    const std::string sparse = bytesField(1, tensor("w", array({2}, {5, 7}))) + bytesField(2, tensor("", indices)) +
                               numberField(3, 2) + numberField(3, 2);
    return ModelWriter().field(15, sparse).node("Identity", {"w"}, {"y"});
  };
  EXPECT_ARRAY_EQ(run(withIndices(array<int64_t>({2}, {1, 2}))), array({2, 2}, {0, 5, 7, 0}));
  EXPECT_ARRAY_EQ(run(withIndices(array<int64_t>({2, 2}, {0, 1, 1, 1}))), array({2, 2}, {0, 5, 0, 7}));
  EXPECT_FAILS(run(withIndices(array<int64_t>({2}, {1, 4}))), "sparse tensor 'w': index 4 lies outside");
  EXPECT_FAILS(run(withIndices(array<int64_t>({1}, {1}))), "do not fit");
}

TEST_F(OnnxSubgraphs, DamageGivesAnErrorOrAResultButNoCrash) {
  const std::string whole = nestedModel().input("x", {2}).output("y").bytes();
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const int change : {1, 2, 0x10, 0x7f}) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ change);
      try {
        graph::Model(import(bytes))
            .run({{"x", array({2}, {1, 2})}},
                 {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(5)});
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, whole.size());
}

}  // namespace
}  // namespace sd::test::onnx
