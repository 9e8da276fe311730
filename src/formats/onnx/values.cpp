#include "formats/onnx/translators.h"
#include "ops/declarable/typing.h"

namespace sd::formats::onnx {
namespace {

void castLike(NodeReader& node) {
  node.dismiss("saturate");
  node.dismiss("round_mode");
  node.finish(ops::cast_like::kDef, {node.input(0), node.emit(ops::zero_of_type::kDef, {node.input(1)})});
}

constexpr Translator kTranslators[] = {
    {"CastLike", castLike},
};

}  // namespace

std::span<const Translator> valueTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
