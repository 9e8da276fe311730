#include <cstring>

#include "array/memory.h"
#include "formats/model_files.h"
#include "formats/sdfb/hash.h"
#include "formats/sdfb/sdfb.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/views.h"
#include "support/arrays.h"
#include "support/files.h"

namespace sd::test {
namespace {
namespace fs = std::filesystem;
using formats::loadGraph;
using formats::loadModel;
using formats::saveGraph;
using graph::Dim;
using graph::Graph;

/// Uses everything that the format can hold.
Graph variedGraph() {
  Graph graph;
  const auto x = graph.addInput("x", {DataType::FLOAT32, {{Dim("batch"), Dim(2)}}});
  const auto bias = graph.addInput("bias", {DataType::FLOAT32}, array({}, {0.5}));
  const auto w = graph.addConstant(array({2, 2}, {1, 2, 3, 4}, 'f'), "w");
  graph.addConstant(NDArrayFactory::empty<int8_t>(), "empty");
  const auto y = graph.add<ops::matmul>({x, w, graph::kNoValue, bias}, ops::MatmulArgs{.alpha = 2}.encode(), "y");
  graph.addOutput(graph.addNode(ops::split::kDef, {y}, {.iArgs = {2, 1}}, {"left", "right"}, "halves")[1]);
  graph.addOutput(graph.add<ops::argmax>({y}, {.iArgs = {1}, .bArgs = {true}, .dArgs = {DataType::INT32}}, "best"));
  graph.addOutput(graph.addConstant(array<bool>({2}, {true, false}), "flags"));
  return graph;
}

void expectVaried(const fs::path& path) {
  const Graph graph = loadGraph(path);
  EXPECT_EQ(graph.nodes().at(1).name, "halves");
  const graph::Model model(graph);
  EXPECT_EQ(toString(model.inputs().at(0).type), "f32[batch,2]");
  EXPECT_FALSE(model.inputs().at(1).type.dims);
  const graph::NamedArrays results = model.run({{"x", array({1, 2}, {1, 10})}});
  EXPECT_ARRAY_EQ(results.at("right"), array({1, 1}, {84.5}));
  EXPECT_ARRAY_EQ(results.at("best"), array<int32_t>({1, 1}, {1}));
  EXPECT_ARRAY_EQ(results.at("flags"), array<bool>({2}, {true, false}));
}

class Sdfb : public ::testing::Test {
 protected:
  std::string saved(const Graph& graph, std::span<const graph::PackedWeight> packed = {}) {
    saveGraph(graph, path, packed);
    return readFile(path);
  }
  fs::path flipped(std::string bytes, size_t position) {
    bytes[position] = static_cast<char>(bytes[position] ^ 0x10);
    return folder.write("damaged.sdfb", bytes);
  }
  static size_t descriptionSize(const std::string& bytes) {
    uint32_t size = 0;
    std::memcpy(&size, bytes.data(), sizeof size);
    return size + sizeof size;
  }
  /// Gives an edited description the checksum that fits it.
  fs::path resealed(std::string bytes, size_t size) {
    const uint64_t checksum = formats::sdfb::hash({bytes.data(), size});
    std::memcpy(bytes.data() + size, &checksum, sizeof checksum);
    return folder.write("edited.sdfb", bytes);
  }

  ScratchFolder folder;
  const fs::path path = folder / "model";
};

TEST_F(Sdfb, KeepsTheWholeGraph) {
  saveGraph(variedGraph(), path);
  expectVaried(path);
}

TEST_F(Sdfb, OpensAFileOfVersion1) { expectVaried("tests_cpu/formats/version1.sdfb"); }

TEST_F(Sdfb, CanBeSavedOverItselfWhileInUse) {
  saveGraph(variedGraph(), path);
  saveGraph(loadGraph(path), path);
  expectVaried(path);
}

TEST_F(Sdfb, EveryCutIsAnError) {
  const std::string whole = saved(variedGraph());
  for (size_t size = whole.size() - 1; size > 60; size -= 47) {
    EXPECT_FAILS(loadGraph(folder.write("cut", whole.substr(0, size))), "cut short") << size;
  }
}

TEST_F(Sdfb, AnyDamageToTheGraphIsAnError) {
  const std::string whole = saved(variedGraph());
  for (size_t i = 0; i < descriptionSize(whole) + 8; ++i)
    EXPECT_FAILS(loadGraph(flipped(whole, i)), "damaged.sdfb: ") << i;
}

TEST_F(Sdfb, AWrongGraphWithARightChecksumGivesAnErrorOrAModelButNoCrash) {
  const std::string whole = saved(variedGraph());
  const size_t size = descriptionSize(whole);
  std::string messages;
  for (size_t i = 0; i < size; ++i) {
    try {
      loadModel(resealed(readFile(flipped(whole, i)), size)).run({{"x", random({1, 2})}});
    } catch (const Error& error) {
      messages += error.what();
    }
  }
  for (const char* cause : {"format version 17", "unsupported ops: [", "malformed", "has no value", "no place among"}) {
    EXPECT_NE(messages.find(cause), std::string::npos) << cause;
  }
}

TEST_F(Sdfb, DamagedWeightsFailOnlyIfTheyAreUsed) {
  Graph graph;
  const auto x = graph.addInput("x", {DataType::FLOAT32, {{Dim(1), Dim(256)}}});
  graph.addOutput(graph.add<ops::matmul>({x, graph.addConstant(random({256, 256}))}, {}, "y"));
  graph.add<ops::matmul>({x, graph.addConstant(random({256, 512}))}, {}, "spare");
  const std::string whole = saved(graph);
  const fs::path damaged = flipped(whole, whole.size() - 1);
  const graph::NamedArrays inputs{{"x", random({1, 256})}};

  EXPECT_ARRAY_EQ(loadModel(damaged).run(inputs).at("y"), graph::Model(graph).run(inputs).at("y"));
  EXPECT_FAILS(loadModel(damaged, {.outputs = {"spare"}}).run(inputs), "do not match their checksum");
  EXPECT_FAILS(loadModel(damaged, {.kernels = {.helper = "reference"}, .outputs = {"spare"}}).run(inputs), "checksum");
  EXPECT_FAILS(saveGraph(loadGraph(damaged), path), "do not match their checksum");
}

TEST_F(Sdfb, PackedWeightsAreOnlyACache) {
  constexpr int64_t kBytes = 3 * formats::sdfb::kBlockBytes;
  const auto bytes = allocateBytes(kBytes);
  std::memset(bytes.get(), 7, kBytes);
  const graph::PackedWeight packed[] = {{"b", bytes, 100}, {"a", bytes, kBytes}};
  const std::string whole = saved(variedGraph(), packed);

  const auto source = loadGraph(path).weightSource();
  const auto found = source->findPacked("a", kBytes);
  ASSERT_NE(found, nullptr);
  EXPECT_EQ(std::memcmp(found.get(), bytes.get(), kBytes), 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(found.get()) % kCacheLineBytes, 0);
  EXPECT_NE(source->findPacked("b", 100), nullptr);
  EXPECT_EQ(source->findPacked("b", 101), nullptr);
  EXPECT_EQ(source->findPacked("c", 100), nullptr);

  const fs::path damaged = flipped(whole, whole.size() - 1);
  EXPECT_EQ(loadGraph(damaged).weightSource()->findPacked("a", kBytes), nullptr);
  expectVaried(damaged);
}

}  // namespace
}  // namespace sd::test
