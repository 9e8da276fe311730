#pragma once

#include "formats/onnx/node_reader.h"

namespace sd::formats::onnx {

/// Turns one ONNX op into ours. It throws an Unsupported error that names only what it refuses: "mode = cubic".
struct Translator {
  /// With its domain in front, unless that is the standard one: "com.microsoft.Gelu".
  std::string_view opType;
  void (*translate)(NodeReader&);
  /// Before this opset the op meant something else.
  int64_t sinceOpset = 1;
};

std::span<const Translator> elementwiseTranslators();
std::span<const Translator> layerTranslators();
std::span<const Translator> reductionTranslators();
std::span<const Translator> shapeTranslators();

std::span<const Translator> valueTranslators();
std::span<const Translator> controlTranslators();
std::span<const Translator> stringTranslators();

/// For an op whose inputs are ours, and which has no attributes.
template <typename Op>
void direct(NodeReader& node) {
  node.finish(Op::kDef, node.inputs());
}

}  // namespace sd::formats::onnx
