#pragma once

#include <functional>

#include "formats/mapped_file.h"
#include "graph/graph.h"

namespace sd::formats::ncnn {

/// Opens the .bin, which happens only if a layer has weights. An empty function stands for random weights.
using WeightFile = std::function<std::shared_ptr<const MappedFile>()>;

/// Whether the bytes start like a .param.
bool recognizes(std::string_view bytes);

graph::Graph importModel(std::string_view param, const WeightFile& weights);

/// The .bin beside a .param. For a path that names no file, it says that the weights are missing.
WeightFile weightsBeside(const std::filesystem::path& param);

}  // namespace sd::formats::ncnn
