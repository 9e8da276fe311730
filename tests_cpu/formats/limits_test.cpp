#include "formats/model_files.h"
#include "formats/node_limit.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"
#include "support/process.h"

namespace sd::test::onnx {
namespace {

std::string repeated(const std::string& text, int64_t times) {
  std::string all;
  for (int64_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Limits, AFilePastOneIsRefusedInLittleMemory) {
  const ScratchFolder folder;
  const std::string half = repeated(bytesField(1, bytesField(4, "Relu")), formats::kMostNodes / 2 + 1);
  const std::string branch = bytesField(5, bytesField(6, half));
  ModelWriter doubling = ModelWriter().node("local.F0", {"x"}, {"y"});
  for (int i = 0; i < 20; ++i) {
    const std::string next = formatText("local.F{}", i + 1);
    doubling.function(formatText("F{}", i), {"x"}, {"y"},
                      ModelWriter().node(next, {"x"}, {"t"}).node(next, {"t"}, {"y"}));
  }
  const std::string tooMany = "more than 1000000 nodes";
  const std::pair<std::string, std::string> cases[] = {
      {ModelWriter().bytes() + bytesField(7, half + half), tooMany},
      {ModelWriter().field(1, branch + branch).bytes(), tooMany},
      {doubling.bytes(), tooMany},
      {"7767517\n1000001 1000001\n" + repeated("Input a 0 1 a\n", formats::kMostNodes + 1), tooMany},
      {ModelWriter().input("x", Shape(33, 1)).output("x").bytes(), "rank"},
      {ModelWriter().initializer(tensorHeader("x", kFloat, {1 << 30, 1 << 10})).output("x").bytes(), "0 are stored"},
  };
  int64_t growth = 0;
  for (const auto& [bytes, cause] : cases) {
    const std::filesystem::path path = folder.write("model", bytes);
    growth = std::max(growth, peakGrowthOf([&] { EXPECT_FAILS(formats::loadModel(path), cause); }));
  }
  SKIP_UNDER_SANITIZERS();
  EXPECT_LT(growth, 64 << 20);
}

TEST(Limits, ALongGraphLoadsOnASmallStackInMemoryThatKeepsStep) {
  constexpr int64_t kNodes = 100'000;
  ModelWriter writer;
  writer.input("v0", {2});
  // Backwards, so that every node waits for the next.
  for (int64_t i = kNodes; i > 0; --i) writer.node("Add", {formatText("v{}", i - 1), "v0"}, {formatText("v{}", i)});
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("long.onnx", writer.output(formatText("v{}", kNodes)).bytes());
  const int64_t growth = peakGrowthOf([&] {
    onStackOf(512 << 10, [&] {
      formats::saveGraph(formats::loadGraph(path), folder / "long.sdfb");
      const graph::NamedArrays results = formats::loadModel(folder / "long.sdfb").run({{"v0", array({2}, {1, -2})}});
      EXPECT_ARRAY_EQ(results.begin()->second, array({2}, {kNodes + 1, -2 * (kNodes + 1)}));
    });
  });
  SKIP_UNDER_SANITIZERS();
  EXPECT_LT(growth, kNodes * 4096);
}

}  // namespace
}  // namespace sd::test::onnx
