#include "array/memory.h"
#include "commands.h"
#include "common/calls.h"
#include "formats/model_files.h"
#include "ops/declarable/registry.h"
#include "stack.h"

namespace sd::jni {
namespace {

using graph::Graph;
/// A file that arrives from a stream.
using Chunks = std::vector<NDArray>;

void loadGraph(Call& call) {
  const std::filesystem::path path = call.text();
  const bool mapped = call.flag();
  const auto threads = static_cast<int>(call.integer());
  onLargeStack([&] {
    call.putObject(std::make_shared<Graph>(mapped ? formats::loadGraph(path, threads)
                                                  : formats::loadGraphUnmapped(path, threads)));
  });
}

void addChunk(Call& call) {
  auto& chunks = call.object<Chunks>();
  chunks.push_back(call.array().dup());
}

void parseChunks(Call& call) {
  auto& chunks = call.object<Chunks>();
  const auto threads = static_cast<int>(call.integer());
  onLargeStack([&] {
    size_t size = 0;
    for (const NDArray& chunk : chunks) size += chunk.lengthOf();
    const std::shared_ptr<std::byte> file = allocatePages(static_cast<int64_t>(size));
    std::byte* next = file.get();
    for (NDArray& chunk : chunks) {
      next = std::copy_n(chunk.buffer(), chunk.lengthOf(), next);
      chunk = {};
    }
    call.putObject(std::make_shared<Graph>(formats::loadGraph({file.get(), size}, file, {}, threads)));
  });
}

void parseNcnn(Call& call) {
  const std::string param = call.text();
  const auto given = call.inputs();
  const NDArray* weights = given.pointers[0];
  onLargeStack([&] {
    call.putObject(std::make_shared<Graph>(
        weights != nullptr
            ? formats::loadNcnnGraph(param, {weights->buffer(), static_cast<size_t>(weights->lengthOf())})
            : formats::loadNcnnGraphWithRandomWeights(param)));
  });
}

void saveGraph(Call& call) {
  const auto& graph = call.object<Graph>();
  const std::filesystem::path path = call.text();
  onLargeStack([&] { formats::saveGraph(graph, path); });
}

void addInput(Call& call) {
  auto& graph = call.object<Graph>();
  std::string name = call.text();
  graph::ValueType type{call.type(), std::nullopt, call.flag(), call.flag()};
  const int64_t rank = call.integer();
  std::vector<graph::Dim> dims;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t size = call.integer();
    std::string axisName = call.text();
    dims.push_back(size == graph::Dim::kFree ? graph::Dim(std::move(axisName)) : graph::Dim(size));
  }
  if (rank >= 0) type.dims = std::move(dims);
  const auto defaults = call.inputs();
  withEnoughStack([&] {
    const NDArray* fallback = defaults.pointers[0];
    call.put(graph.addInput(std::move(name), std::move(type),
                            fallback != nullptr ? std::optional(fallback->dup()) : std::nullopt));
  });
}

void addConstant(Call& call) {
  auto& graph = call.object<Graph>();
  std::string name = call.text();
  const NDArray value = call.array();
  withEnoughStack([&] { call.put(graph.addConstant(value.dup(), std::move(name))); });
}

void addNode(Call& call) {
  auto& graph = call.object<Graph>();
  const ops::OpDef& op = *ops::allOps()[call.integer()];
  const ops::OpArgs args = call.args();
  const SmallVector<int64_t> given = call.integers();
  std::vector<graph::ValueId> inputs(given.begin(), given.end());
  std::vector<std::string> names(call.integer());
  for (std::string& name : names) name = call.text();
  withEnoughStack([&] {
    std::vector<Graph> subgraphs;
    for (int64_t left = call.integer(); left > 0; --left) subgraphs.push_back(call.object<Graph>());
    const std::vector<graph::ValueId> outputs =
        bindings::addNode(graph, op, std::move(inputs), args, std::move(subgraphs), std::move(names));
    call.putIntegers({outputs.begin(), outputs.end()});
  });
}

graph::ValueId valueId(Call& call) { return static_cast<graph::ValueId>(call.integer()); }

void addOutput(Call& call) {
  auto& graph = call.object<Graph>();
  graph.addOutput(valueId(call));
}

void capture(Call& call) {
  auto& graph = call.object<Graph>();
  call.put(graph.capture(valueId(call)));
}

void findValue(Call& call) {
  const auto& graph = call.object<Graph>();
  call.put(graph.find(call.text()));
}

void nameValue(Call& call) {
  const auto& graph = call.object<Graph>();
  call.putText(graph.values()[valueId(call)].name);
}

}  // namespace

std::span<const Command> graphCommands() {
  static constexpr Command kCommands[] = {
      {"NEW_GRAPH", [](Call& call) { call.putObject(std::make_shared<Graph>()); }},
      {"LOAD_GRAPH", loadGraph},
      {"NEW_CHUNKS", [](Call& call) { call.putObject(std::make_shared<Chunks>()); }},
      {"ADD_CHUNK", addChunk},
      {"PARSE_CHUNKS", parseChunks},
      {"PARSE_NCNN", parseNcnn},
      {"SAVE_GRAPH", saveGraph},
      {"ADD_INPUT", addInput},
      {"ADD_PARAMETER", [](Call& call) { call.put(call.object<Graph>().addParameter()); }},
      {"ADD_CONSTANT", addConstant},
      {"ADD_NODE", addNode},
      {"ADD_OUTPUT", addOutput},
      {"CAPTURE", capture},
      {"FIND_VALUE", findValue},
      {"NAME_VALUE", nameValue},
  };
  return kCommands;
}

}  // namespace sd::jni
