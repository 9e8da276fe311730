#pragma once

#include <filesystem>
#include <string_view>

#include "array/ndarray.h"

namespace sd::formats {

/// Reads NumPy's .npy or ONNX's TensorProto encoding, told apart by content, into memory of the array's own.
NDArray loadArray(const std::filesystem::path& path);

/// Writes a TensorProto called `name` if the path ends in ".pb", and otherwise .npy. A failure leaves the old file.
void saveArray(const NDArray& array, const std::filesystem::path& path, std::string_view name = {});

}  // namespace sd::formats
