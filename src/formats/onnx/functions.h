#pragma once

#include "formats/onnx/messages.h"

namespace sd::formats::onnx {

/// The model's graph, with each call of one of the model's own functions replaced by that function's nodes.
/// New messages lie in `arena`.
const sdonnx_Graph* inlineFunctions(const sdonnx_Model* model, const Arena& arena);

}  // namespace sd::formats::onnx
