#pragma once

#include <filesystem>

#include "graph/model.h"

namespace sd::formats {

/// Reads sets of inputs from the .npy and .pb files in and below a folder, in the order of their paths.
/// - For a model with one input, each file is a sample.
/// - Otherwise a file's path holds its input's name, and the files of one sample agree in the rest, as in `7/mask.npy`,
///   `mask/7.npy` or `7.mask.npy`.
/// - In ONNX's test layout, `input_0.pb` is the first input, and `output_0.pb` is passed over.
std::vector<graph::NamedArrays> loadSamples(const std::filesystem::path& folder, const graph::Graph& graph);

}  // namespace sd::formats
