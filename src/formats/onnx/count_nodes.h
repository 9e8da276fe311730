#pragma once

#include <string_view>

namespace sd::formats::onnx {

/// Throws if a model passes the limit on nodes, without the memory that parsing it would take. Damage is left for the
/// parser to find.
void checkNodeLimit(std::string_view model);

}  // namespace sd::formats::onnx
