#include "cli/cli_fixture.h"
#include "formats/array_files.h"
#include "formats/sample_files.h"
#include "support/arrays.h"

namespace sd::test {
namespace {

TEST_F(Cli, QuantizesAModelThatThenRuns) {
  const NDArray image = formats::loadArray("examples/digits/sample.npy");
  folder.write("samples/notes.txt", "not an array");
  for (int i = 0; i < 4; ++i)
    formats::saveArray(random(image.shape(), DataType::FLOAT32, 0, 1), folder / formatText("samples/{}.npy", i));
  const std::string target = folder / "small.sdfb";
  const Outcome outcome = spindle({"quantize", digits, target, "--samples", folder / "samples", "--max-error", "0.2"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.err, "calibrating: 2 of 2"));
  EXPECT_TRUE(contains(outcome.out, "in int8, 0 in bf16, 0 in f32"));
  EXPECT_TRUE(contains(outcome.out, "on 2 held-out samples"));
  EXPECT_TRUE(contains(succeed({"profile", target, "--input", sample, "--runs", "1"}), "cpu/int8-layer"));
  EXPECT_TRUE(contains(spindle({"quantize", digits, target}).out, "random samples"));

  formats::saveArray(random({3}), folder / "samples/odd.npy");
  EXPECT_TRUE(
      exitsWith(1, {"quantize", digits, target, "--samples", folder / "samples"}, "odd.npy: input 'image' must be"));
  EXPECT_TRUE(exitsWith(1, {"quantize", digits, target, "--samples", folder / "nowhere"}, "nowhere: No such file"));
  EXPECT_TRUE(exitsWith(1, {"quantize", target, target}, "OUT is the model itself"));
  EXPECT_TRUE(exitsWith(2, {"quantize", digits, target, "--max-error", "-1"}, "--max-error"));
}

TEST_F(Cli, SaysWhenItStaysInF32) {
  const Outcome outcome = execute({"/usr/bin/env", "SPINDLE_MAX_ISA=scalar", SPINDLE_PROGRAM, "run", digits, "--input",
                                   sample, "--precision", "bf16"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "the model stays in f32"));
}

TEST(Samples, AreGroupedByWhatTheirPathsShare) {
  graph::Graph graph;
  graph.addInput("ids", {});
  graph.addInput("type_ids", {});
  for (const auto& [first, second] : {std::pair("{}/ids.npy", "{}/type_ids.npy"),
                                      {"ids/{}.npy", "type_ids/{}.npy"},
                                      {"x/ids_{}.npy", "x/type_ids_{}.npy"},
                                      {"set{}/input_0.pb", "set{}/input_1.pb"}}) {
    const ScratchFolder folder;
    for (int i = 0; i < 2; ++i) {
      formats::saveArray(array({}, {10.0F * i}), folder.write(formatText(first, i), ""));
      formats::saveArray(array({}, {10.0F * i + 1}), folder.write(formatText(second, i), ""));
    }
    const std::vector<graph::NamedArrays> samples = formats::loadSamples(folder / ".", graph);
    ASSERT_EQ(samples.size(), 2U) << first;
    EXPECT_EQ(samples[1].at("ids").e<float>(0), 10) << first;
    EXPECT_EQ(samples[1].at("type_ids").e<float>(0), 11) << first;
    std::filesystem::remove(folder / formatText(second, 1));
    EXPECT_FAILS(formats::loadSamples(folder / ".", graph), "has no file for 'type_ids'");
  }
}

}  // namespace
}  // namespace sd::test
