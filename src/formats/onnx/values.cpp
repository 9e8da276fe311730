#include "formats/onnx/translators.h"
#include "ops/declarable/filtering.h"
#include "ops/declarable/sequences.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

ops::OpArgs optionalAxis(NodeReader& node) {
  return node.has("axis") ? ops::OpArgs{.iArgs = {node.integer("axis")}} : ops::OpArgs{};
}

void compress(NodeReader& node) { node.finish(ops::compress::kDef, node.inputs(), optionalAxis(node)); }

void unique(NodeReader& node) {
  ops::OpArgs args = optionalAxis(node);
  args.bArgs = {node.flag("sorted", true)};
  node.finish(ops::unique_slices::kDef, node.inputs(), args, node.outputCount());
}

void concatFromSequence(NodeReader& node) {
  node.finish(ops::concat_sequence::kDef, node.inputs(),
              {.iArgs = {node.integer("axis")}, .bArgs = {node.flag("new_axis")}});
}

void optional(NodeReader& node) {
  node.dismiss("type");
  node.inputs().empty() ? direct<ops::optional_none>(node) : direct<ops::identity>(node);
}

void sequenceEmpty(NodeReader& node) {
  const DataType type = node.has("dtype") ? dataTypeFromOnnx(node.integer("dtype")) : DataType::FLOAT32;
  node.finish(ops::sequence_of::kDef, {}, {.iArgs = {static_cast<int64_t>(type)}});
}

void splitToSequence(NodeReader& node) {
  node.finish(ops::split_to_sequence::kDef, node.inputs(),
              {.iArgs = {node.integer("axis", 0)}, .bArgs = {node.flag("keepdims", true)}});
}

constexpr Translator kTranslators[] = {
    {"Compress", compress},
    {"ConcatFromSequence", concatFromSequence},
    {"NonZero", direct<ops::non_zero>},
    {"Optional", optional},
    {"OptionalGetElement", direct<ops::optional_value>},
    {"OptionalHasElement", direct<ops::optional_has_value>},
    {"SequenceAt", direct<ops::sequence_at>},
    {"SequenceConstruct", direct<ops::sequence_of>},
    {"SequenceEmpty", sequenceEmpty},
    {"SequenceErase", direct<ops::sequence_erase>},
    {"SequenceInsert", direct<ops::sequence_insert>},
    {"SequenceLength", direct<ops::sequence_length>},
    {"SplitToSequence", splitToSequence},
    {"Unique", unique},
};

}  // namespace

std::span<const Translator> valueTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
