#pragma once

#include "formats/mapped_file.h"

namespace sd::formats::onnx {

/// Throws if a model passes the limit on nodes, without the memory that parsing it would take. Damage is left for the
/// parser to find.
void checkNodeLimit(const MappedFile& model);

}  // namespace sd::formats::onnx
