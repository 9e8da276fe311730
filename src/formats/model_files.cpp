#include "formats/model_files.h"

#include <cstring>

#include "array/memory.h"
#include "formats/descriptor.h"
#include "formats/ncnn/ncnn.h"
#include "formats/npy.h"
#include "formats/onnx/onnx.h"
#include "formats/samediff/samediff.h"
#include "formats/sdfb/sdfb.h"

namespace sd::formats {

constexpr const char* kInMemory = "the model in memory";

/// Says what a file is instead, if it is one that people often pass by mistake.
static Error foreignFile(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kLookalikes[] = {
      {"version https://git-lfs", "a Git LFS pointer; fetch the model with 'git lfs pull'"},
      {"PK\3\4", "a zip archive, such as a PyTorch or Keras checkpoint"},
      {"\x1f\x8b", "compressed with gzip"},
      {"SDNB", "an .sdnb container from a development build of ND4J; save it with SameDiff.asFlatFile()"},
      {"<", "a web page or XML"},
      {kNpyMagic, "a NumPy array"},
  };
  for (const auto& [start, kind] : kLookalikes) {
    if (bytes.starts_with(start))
      return badFile("it is not an ONNX, SameDiff, ncnn or .sdfb model: it seems to be {}", kind);
  }
  return badFile("it is not an ONNX, SameDiff, ncnn or .sdfb model");
}

static graph::Graph readGraph(const std::shared_ptr<const MappedFile>& file, const std::filesystem::path& path,
                              int threads) {
  if (file->bytes().empty()) throw badFile("the file is empty");
  if (sdfb::recognizes(file->bytes())) return sdfb::load(file, path.has_filename() ? path : kInMemory, threads);
  if (ncnn::recognizes(file->bytes())) return ncnn::importModel(file->bytes(), ncnn::weightsBeside(path));
  if (samediff::recognizes(file->bytes())) return samediff::importGraph(file->bytes());
  if (std::optional<graph::Graph> graph = onnx::importModel(file, path)) return *std::move(graph);
  throw foreignFile(file->bytes());
}

graph::Graph loadGraph(const std::filesystem::path& path, int threads) {
  return withinFile(path, [&] { return readGraph(std::make_shared<const MappedFile>(path), path, threads); });
}

graph::Graph loadGraphUnmapped(const std::filesystem::path& path, int threads) {
  const MappedFile::Copying copying;
  return loadGraph(path, threads);
}

static std::shared_ptr<const MappedFile> fileInMemory(std::string_view bytes, std::shared_ptr<const void> owner) {
  if (!bytes.empty() && !owner) {
    const std::shared_ptr<std::byte> copy = allocatePages(std::ssize(bytes));
    bytes = {static_cast<const char*>(std::memcpy(copy.get(), bytes.data(), bytes.size())), bytes.size()};
    owner = copy;
  }
  return std::make_shared<const MappedFile>(bytes, std::move(owner));
}

graph::Graph loadGraph(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                       const std::filesystem::path& dataFolder, int threads) {
  return withinFile(kInMemory, [&] {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    // Kernels read an .sdfb's packed weights in place.
    const bool isMisaligned =
        sdfb::recognizes(text) && reinterpret_cast<uintptr_t>(text.data()) % sdfb::kWeightAlignment != 0;
    const auto file = fileInMemory(text, isMisaligned ? nullptr : std::move(owner));
    return readGraph(file, dataFolder.empty() ? dataFolder : dataFolder / "", threads);
  });
}

graph::Graph loadNcnnGraph(std::string_view param, std::span<const std::byte> weights,
                           std::shared_ptr<const void> owner) {
  const std::string_view bytes(reinterpret_cast<const char*>(weights.data()), weights.size());
  const auto file = fileInMemory(bytes, std::move(owner));
  return withinFile(kInMemory, [&] { return ncnn::importModel(param, [&] { return std::shared_ptr(file); }); });
}

graph::Graph loadNcnnGraphWithRandomWeights(std::string_view param) {
  return withinFile(kInMemory, [&] { return ncnn::importModel(param, nullptr); });
}

graph::Graph loadGraphWithRandomWeights(const std::filesystem::path& path, int threads) {
  return withinFile(path, [&] {
    const auto file = std::make_shared<const MappedFile>(path);
    return ncnn::recognizes(file->bytes()) ? ncnn::importModel(file->bytes(), nullptr) : readGraph(file, path, threads);
  });
}

graph::Model loadModel(const std::filesystem::path& path, const graph::ModelOptions& options) {
  return graph::Model(loadGraph(path, options.kernels.threads), options);
}

static void verifyConstants(const graph::Graph& graph, const graph::WeightSource* outer) {
  const graph::WeightSource* source = graph.weightSource() ? graph.weightSource().get() : outer;
  for (const graph::Value& value : graph.values()) {
    if (value.constant && source != nullptr) source->verify(*value.constant);
  }
  for (const graph::Node& node : graph.nodes()) {
    for (const auto& subgraph : node.subgraphs) verifyConstants(*subgraph, source);
  }
}

void saveGraph(const graph::Graph& graph, const std::filesystem::path& path,
               std::span<const graph::PackedWeight> packed) {
  // Fresh checksums must not vouch for damaged weights.
  verifyConstants(graph, nullptr);
  withinFile(path, [&] { sdfb::save(graph, packed, path); });
}

}  // namespace sd::formats
