#pragma once

#include <filesystem>
#include <optional>

#include "formats/mapped_file.h"
#include "graph/graph.h"

namespace sd::formats::onnx {

/// Empty if the file is not an ONNX model at all. `path` leads to its external data: it is the file's own, or a
/// folder's with a final slash, or empty.
std::optional<graph::Graph> importModel(const std::shared_ptr<const MappedFile>& file,
                                        const std::filesystem::path& path);

/// Copies the array out of a TensorProto; empty if the bytes are not one.
std::optional<NDArray> decodeTensorFile(std::string_view bytes, const std::filesystem::path& path);
void saveTensorFile(const NDArray& array, std::string_view name, const std::filesystem::path& path);

}  // namespace sd::formats::onnx
