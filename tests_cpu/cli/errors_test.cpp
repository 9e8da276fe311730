#include "cli/cli_fixture.h"
#include "formats/array_files.h"
#include "support/arrays.h"
#include "support/onnx_writer.h"

namespace sd::test {
namespace {

TEST_F(Cli, AMissingModelIsNamedByEveryCommand) {
  for (const char* command : {"run", "bench", "inspect"}) {
    EXPECT_TRUE(exitsWith(1, {command, "absent.onnx"}, "absent.onnx: cannot open: No such file"));
  }
  EXPECT_TRUE(exitsWith(1, {"convert", "absent.onnx", folder / "out.sdfb"}, "absent.onnx: cannot open"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out.sdfb"));
  EXPECT_TRUE(exitsWith(1, {"check", "absent"}, "absent: there is no such folder"));
}

TEST_F(Cli, ACutModelIsCalledCut) {
  succeed({"convert", digits, folder / "whole.sdfb"});
  for (const std::string& whole : {readFile(digits), readFile(folder / "whole.sdfb")}) {
    EXPECT_TRUE(exitsWith(1, {"run", folder.write("cut", whole.substr(0, whole.size() / 2))}, "cut short"));
  }
  EXPECT_TRUE(exitsWith(1, {"run", folder.write("cut", "")}, "the file is empty"));
}

TEST_F(Cli, AForeignFileIsCalledForeign) {
  EXPECT_TRUE(
      exitsWith(1, {"run", folder.write("a.onnx", "Hello, world\n")}, "not an ONNX, SameDiff, ncnn or .sdfb model"));
  EXPECT_TRUE(exitsWith(1, {"run", folder.write("a.onnx", "version https://git-lfs.github.com/spec/v1\n")}, "Git LFS"));
  EXPECT_TRUE(exitsWith(1, {"run", "examples/digits/sample.npy"}, "a NumPy array"));
  EXPECT_TRUE(exitsWith(1, {"run", "examples"}, "a folder"));
}

TEST_F(Cli, AWrongInputIsNamed) {
  const auto input = [&](const std::string& name, const NDArray& values) {
    formats::saveArray(values, folder / "x.npy");
    return Arguments{"run", digits, "--input", name + "=" + (folder / "x.npy").native()};
  };
  EXPECT_TRUE(exitsWith(1, input("picture", random({1, 1, 8, 8})), "'picture'"));
  EXPECT_TRUE(exitsWith(1, input("image", random({1, 1, 8, 8}, DataType::DOUBLE)), "f64"));
  EXPECT_TRUE(exitsWith(1, input("image", random({1, 1, 8, 9})), "[1,1,8,9]"));
  EXPECT_TRUE(exitsWith(1, input("image", random({8, 8})), "[batch,1,8,8]"));
  EXPECT_TRUE(exitsWith(1, {"run", digits}, "'image'"));
  EXPECT_TRUE(exitsWith(1, {"run", digits, "--input", "image=absent.npy"}, "absent.npy: cannot open"));
  EXPECT_TRUE(exitsWith(1, {"run", digits, "--input", "image=" + digits}, "neither a .npy file"));
  EXPECT_TRUE(exitsWith(1, {"bench", digits, "--shape", "picture=1"}, "no input 'picture'"));
  EXPECT_TRUE(exitsWith(1, {"bench", digits, "--shape", "image=1,3,8,8"}, "[1,3,8,8]"));
}

TEST_F(Cli, AWrongOutputIsNamed) {
  EXPECT_TRUE(
      exitsWith(1, {"run", digits, "--input", sample, "--output", "odds=" + (folder / "y").native()}, "'odds'"));
  EXPECT_TRUE(
      exitsWith(1, {"run", digits, "--input", sample, "--output", "probabilities=absent/y"}, "absent/y: cannot"));
}

TEST_F(Cli, UnsupportedOpsAreAllListedAsPlainText) {
  const auto model =
      onnx::ModelWriter().input("x", {1}).node("Foo", {"x"}, {"a"}).node("Bar\x1b[2J", {"a"}, {"y"}).output("y");
  EXPECT_TRUE(
      exitsWith(1, {"run", folder.write("m.onnx", model.bytes())}, R"(unsupported ops and features: Bar\x1b[2J, Foo)"));
}

TEST_F(Cli, ConvertSparesTheOriginal) {
  const std::string original = folder.write("m.onnx", readFile(digits));
  EXPECT_TRUE(exitsWith(1, {"convert", original, original}, "OUT is the model itself"));
  EXPECT_EQ(readFile(original), readFile(digits));
}

TEST_F(Cli, WrongUsageHasItsOwnStatus) {
  EXPECT_TRUE(exitsWith(2, {}, "convert"));
  EXPECT_TRUE(exitsWith(2, {"fly"}, "fly"));
  EXPECT_TRUE(exitsWith(2, {"run"}, "MODEL"));
  EXPECT_TRUE(exitsWith(2, {"run", digits, "--fast"}, "--fast"));
  EXPECT_TRUE(exitsWith(2, {"run", digits, "--input", "x.npy"}, "NAME=FILE"));
  EXPECT_TRUE(exitsWith(2, {"run", digits, "--input", sample, "--input", sample}, "given twice"));
  EXPECT_TRUE(exitsWith(2, {"run", digits, "--threads", "0"}, "--threads"));
  EXPECT_TRUE(exitsWith(2, {"bench", digits, "--shape", "image=1x8"}, "list of sizes"));
  EXPECT_TRUE(contains(succeed({"--help"}), "bench"));
}

}  // namespace
}  // namespace sd::test
