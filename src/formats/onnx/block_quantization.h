#pragma once

#include "formats/onnx/node_reader.h"

// The com.microsoft ops on weights that are quantized in blocks.
namespace sd::formats::onnx {

void matMulNBits(NodeReader& node);
void gatherBlockQuantized(NodeReader& node);

}  // namespace sd::formats::onnx
