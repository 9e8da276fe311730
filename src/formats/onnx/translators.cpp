#include "formats/onnx/translators.h"

#include "formats/onnx_ops.h"

namespace sd::formats::onnx {

const std::map<std::string_view, const Translator*>& allTranslators() {
  static const auto byType = [] {
    std::map<std::string_view, const Translator*> table;
    for (const auto family :
         {attentionTranslators(), einsumTranslators(), elementwiseTranslators(), indexingTranslators(),
          layerTranslators(), machineLearningTranslators(), microsoftTranslators(), normalizationTranslators(),
          quantizationTranslators(), randomTranslators(), recurrentTranslators(), reductionTranslators(),
          samplingTranslators(), shapeTranslators(), signalTranslators(), trainingTranslators(), valueTranslators(),
          controlTranslators(), stringTranslators()}) {
      for (const Translator& translator : family) table.emplace(translator.opType, &translator);
    }
    return table;
  }();
  return byType;
}

}  // namespace sd::formats::onnx

std::vector<std::string_view> sd::formats::onnxOpTypes() {
  std::vector<std::string_view> types;
  for (const auto& [type, translator] : onnx::allTranslators()) types.push_back(type);
  return types;
}
