#pragma once

#include <map>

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

std::span<const Translator> attentionTranslators();
std::span<const Translator> einsumTranslators();
std::span<const Translator> elementwiseTranslators();
std::span<const Translator> indexingTranslators();
std::span<const Translator> layerTranslators();
std::span<const Translator> machineLearningTranslators();
std::span<const Translator> microsoftTranslators();
std::span<const Translator> normalizationTranslators();
std::span<const Translator> quantizationTranslators();
std::span<const Translator> randomTranslators();
std::span<const Translator> recurrentTranslators();
std::span<const Translator> reductionTranslators();
std::span<const Translator> samplingTranslators();
std::span<const Translator> shapeTranslators();
std::span<const Translator> signalTranslators();
std::span<const Translator> trainingTranslators();
std::span<const Translator> valueTranslators();
std::span<const Translator> controlTranslators();
std::span<const Translator> stringTranslators();

/// Every translator, by its op type.
const std::map<std::string_view, const Translator*>& allTranslators();

/// For an op whose inputs are ours, and which has no attributes.
template <typename Op>
void direct(NodeReader& node) {
  node.finish(Op::kDef, node.inputs());
}

}  // namespace sd::formats::onnx
