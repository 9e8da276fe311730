#pragma once

#include <filesystem>
#include <span>

#include "graph/model.h"

namespace sd::formats {

/// Reads a model of any format, told apart by content. Weights stay in the mapped file, which is copied into memory if
/// anyone is about to overwrite it (docs/formats.md). `threads` check the weights of an .sdfb; 0 means the pool's size.
graph::Graph loadGraph(const std::filesystem::path& path, int threads = 0);

/// The same, but the files are always read into memory, which also holds after a fork and on a network file system.
graph::Graph loadGraphUnmapped(const std::filesystem::path& path, int threads = 0);

/// The same from memory, which `owner` keeps alive and which must not change. Weights stay where they lie; without an
/// owner, the bytes are copied first. External data is looked for in `dataFolder`, and refused if that is empty.
graph::Graph loadGraph(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr,
                       const std::filesystem::path& dataFolder = {}, int threads = 0);

/// An ncnn model from memory: the text of its .param and the bytes of its .bin, which `owner` keeps as above.
graph::Graph loadNcnnGraph(std::string_view param, std::span<const std::byte> weights,
                           std::shared_ptr<const void> owner = nullptr);
/// The same with seeded random weights, for timing a graph that has none.
graph::Graph loadNcnnGraphWithRandomWeights(std::string_view param);
/// loadGraph(), but an ncnn model gets those weights. Other formats keep their own.
graph::Graph loadGraphWithRandomWeights(const std::filesystem::path& path, int threads = 0);

graph::Model loadModel(const std::filesystem::path& path, const graph::ModelOptions& options = {});

/// Writes an .sdfb file. `packed` comes from Model::packedWeights(), and saves later loads the work of packing.
/// A failure leaves the old file.
void saveGraph(const graph::Graph& graph, const std::filesystem::path& path,
               std::span<const graph::PackedWeight> packed = {});

}  // namespace sd::formats
