#pragma once

#include <string_view>
#include <vector>

namespace sd::formats {

/// The ONNX ops that can be imported, sorted. Those of other domains have theirs in front: "com.microsoft.Gelu".
std::vector<std::string_view> onnxOpTypes();

}  // namespace sd::formats
