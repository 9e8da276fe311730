#include <nlohmann/json.hpp>

#include "cli/cli_fixture.h"
#include "formats/array_files.h"
#include "support/arrays.h"
#include "support/onnx_writer.h"

namespace sd::test {
namespace {

using formats::loadArray;

TEST_F(Cli, RunRecognisesTheSampleDigit) {
  const std::string saved = folder / "out.npy";
  EXPECT_EQ(succeed({"run", "--input", sample, digits, "--output", "probabilities=" + saved}), "");
  EXPECT_ARRAY_NEAR(loadArray(saved), array({1, 10}, {0, 0, 1, 0, 0, 0, 0, 0, 0, 0}), 0.01);
}

TEST_F(Cli, RunSummarisesOutputs) {
  const std::string out = succeed({"run", digits, "--input", sample});
  EXPECT_TRUE(contains(out, "probabilities: min "));
  EXPECT_TRUE(contains(out, "f32[1,10]"));
}

TEST_F(Cli, RunSavesInnerValuesInEitherFormat) {
  const auto model =
      onnx::ModelWriter().input("x", {2}).node("Neg", {"x"}, {"a"}).node("Relu", {"a"}, {"y"}).output("y");
  formats::saveArray(array({2}, {1, -2}), folder / "x.pb");
  succeed({"run", folder.write("m", model.bytes()), "--input", "x=" + (folder / "x.pb").native(), "--output",
           "a=" + (folder / "a.pb").native(), "--output", "y=" + (folder / "y.npy").native(), "--threads", "1"});
  EXPECT_ARRAY_EQ(loadArray(folder / "a.pb"), array({2}, {-1, 2}));
  EXPECT_ARRAY_EQ(loadArray(folder / "y.npy"), array({2}, {0, 2}));
}

TEST_F(Cli, RunTakesAndGivesSequencesAndStrings) {
  const auto type = onnx::bytesField(4, onnx::bytesField(1, onnx::bytesField(1, onnx::numberField(1, onnx::kFloat))));
  const auto model = onnx::ModelWriter()
                         .field(11, onnx::bytesField(1, "s") + onnx::bytesField(2, type))
                         .node("SequenceErase", {"s"}, {"rest"})
                         .node("ConcatFromSequence", {"s"}, {"all"}, {onnx::intAttribute("axis", 0)})
                         .node("Cast", {"all"}, {"text"}, {onnx::intAttribute("to", 8)})
                         .output("rest");
  formats::saveArray(floatSequence({array({1}, {1.5}), array({1}, {2})}), folder / "s.pb");
  const Arguments run{"run", folder.write("m", model.bytes()), "--input", "s=" + (folder / "s.pb").native()};
  EXPECT_TRUE(contains(succeed(run), "sequence of 1 f32 arrays"));
  succeed({run[0], run[1], run[2], run[3], "--output", "rest=" + (folder / "rest.pb").native(), "--output",
           "text=" + (folder / "text.npy").native()});
  EXPECT_ARRAY_EQ(loadArray(folder / "rest.pb", {.isSequence = true}), floatSequence({array({1}, {1.5})}));
  EXPECT_ARRAY_EQ(loadArray(folder / "text.npy"), strings({2}, {"1.5", "2"}));
}

TEST_F(Cli, ConvertedModelsGiveTheSameResults) {
  const std::string expected = succeed({"run", digits, "--input", sample});
  const std::string plain = folder / "plain.sdfb";
  const std::string packed = folder / "packed.sdfb";
  succeed({"convert", digits, plain});
  succeed({"convert", plain, packed, "--prepack"});
  EXPECT_EQ(succeed({"run", plain, "--input", sample}), expected);
  EXPECT_EQ(succeed({"run", packed, "--input", sample}), expected);
  EXPECT_GT(readFile(packed).size(), readFile(plain).size());
}

TEST_F(Cli, BenchReportsItsFigures) {
  const auto figures = nlohmann::json::parse(succeed(
      {"bench", digits, "--shape", "image=3,1,8,8", "--runs", "7", "--callers", "2", "--threads", "1", "--json"}));
  for (const char* key : {"median_ms", "load_ms", "first_run_ms", "peak_rss_mb", "runs_per_s"}) {
    EXPECT_GT(figures.at(key).get<double>(), 0) << key;
  }
  EXPECT_GE(figures.at("p99_ms").get<double>(), figures.at("median_ms").get<double>());
  EXPECT_EQ(figures.at("runs").get<int>(), 14);
  EXPECT_EQ(figures.at("threads").get<int>(), 1);
  EXPECT_EQ(figures.at("inputs").at("image").get<std::string>(), "f32[3,1,8,8]");
  EXPECT_TRUE(contains(succeed({"bench", digits, "--seconds", "0"}), "image f32[1,1,8,8]\nmedian_ms"));
}

TEST_F(Cli, ProfilePrintsATableAndWritesATraceAndAPage) {
  const std::string trace = folder / "trace.json";
  const std::string page = folder / "page.html";
  const std::string out = succeed({"profile", digits, "--runs", "3", "--trace", trace, "--html", page});
  for (const char* part : {"conv2d+relu", "floor us", "median of 3 runs", "Load: read"})
    EXPECT_TRUE(contains(out, part));
  EXPECT_GT(nlohmann::json::parse(readFile(trace)).at("traceEvents").size(), 6);
  EXPECT_TRUE(contains(readFile(page), "<h1>digits.onnx</h1>"));
  EXPECT_TRUE(exitsWith(1, {"profile", digits, "--runs", "1", "--html", folder / "none/page.html"}, "cannot write"));
}

TEST_F(Cli, InspectShowsInputsOutputsAndOps) {
  const std::string out = succeed({"inspect", digits});
  for (const char* part : {"image f32[batch,1,8,8]", "probabilities", "9930 elements", "conv2d"})
    EXPECT_TRUE(contains(out, part));
}

TEST_F(Cli, OpsListsTheRegistry) { EXPECT_TRUE(contains(succeed({"ops"}), "\nmatmul ")); }

TEST_F(Cli, CheckTellsRightFromWrongAndUnsupported) {
  const auto writeCase = [&](const std::string& name, const std::string& op, float expected) {
    folder.write("cases/" + name + "/model.onnx",
                 onnx::ModelWriter().input("x", {}).node(op, {"x"}, {"y"}).output("y").bytes());
    folder.write("cases/" + name + "/test_data_set_0/input_0.pb", onnx::tensor("x", array({}, {2})));
    folder.write("cases/" + name + "/test_data_set_0/output_0.pb", onnx::tensor("y", array({}, {expected})));
  };
  writeCase("right", "Neg", -2.001F);
  EXPECT_TRUE(contains(succeed({"check", folder / "cases/right"}), "1 passed, 0 failed, 0 unsupported"));
  writeCase("wrong", "Neg", -2.01F);
  writeCase("novel", "Frobnicate", 0);
  const Outcome outcome = spindle({"check", folder / "cases"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.out, "wrong: output 'y' has -2 at index 0, not -2.01"));
  EXPECT_TRUE(contains(outcome.out, "1 passed, 1 failed, 1 unsupported"));
}

}  // namespace
}  // namespace sd::test
