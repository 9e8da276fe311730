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

/// Copies a value out of a TensorProto, or out of a SequenceProto or OptionalProto if one is `expected`. Empty if the
/// bytes are none of these.
std::optional<NDArray> decodeTensorFile(std::string_view bytes, const std::filesystem::path& path,
                                        const graph::ValueType& expected);
void saveTensorFile(const NDArray& value, std::string_view name, bool asOptional, const std::filesystem::path& path);

}  // namespace sd::formats::onnx
