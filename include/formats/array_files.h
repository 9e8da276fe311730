#pragma once

#include <filesystem>
#include <string_view>

#include "graph/graph.h"

namespace sd::formats {

/// Reads NumPy's .npy or ONNX's TensorProto encoding, told apart by content, into memory of the array's own.
/// ONNX's sequences and optionals do not say what they are, so they are read only where `expected` calls for them.
NDArray loadArray(const std::filesystem::path& path, const graph::ValueType& expected = {});

/// Writes a TensorProto called `name` if the path ends in ".pb", and otherwise .npy. A failure leaves the old file.
/// A sequence becomes a SequenceProto; none, and any value that is `declared` optional, an OptionalProto.
void saveArray(const NDArray& array, const std::filesystem::path& path, std::string_view name = {},
               const graph::ValueType& declared = {});

}  // namespace sd::formats
