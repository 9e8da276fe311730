#include <limits>

#include "formats/onnx/translators.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

/// Sum, Max and Min take any number of inputs.
template <typename Op>
void chain(NodeReader& node) {
  ValueId left = node.input(0);
  const size_t count = node.inputs().size();
  if (count == 1) return node.finish(ops::identity::kDef, {left});
  for (size_t i = 1; i + 1 < count; ++i) left = node.emit(Op::kDef, {left, node.input(i)});
  node.finish(Op::kDef, {left, node.input(count - 1)});
}

void cast(NodeReader& node) {
  const DataType type = dataTypeFromOnnx(node.integer("to"));
  node.dismiss("saturate");  // both are about 8-bit floats
  node.dismiss("round_mode");
  node.finish(ops::cast::kDef, node.inputs(), {.iArgs = {static_cast<int64_t>(type)}});
}

void clip(NodeReader& node) {
  if (node.opset() >= 11) return direct<ops::clipbyvalue>(node);
  using Limits = std::numeric_limits<float>;
  node.finish(ops::clipbyvalue::kDef, {node.input(0)},
              {.tArgs = {node.real("min", Limits::lowest()), node.real("max", Limits::max())}});
}

void dropout(NodeReader& node) {
  node.dismiss("ratio");
  node.dismiss("seed");
  if (const ValueId training = node.optionalInput(2); training != kNoValue) {
    const NDArray* mode = node.constant(training);
    if (mode == nullptr || mode->lengthOf() != 1 || mode->e<bool>(0)) throw unsupported("training mode");
  }
  node.finish(ops::identity::kDef, {node.input(0)});
}

void elu(NodeReader& node) { node.finish(ops::elu::kDef, node.inputs(), {.tArgs = {node.real("alpha", 1)}}); }

void gelu(NodeReader& node) {
  const auto* op =
      node.choice<const ops::OpDef*>("approximate", {{"none", &ops::gelu_erf::kDef}, {"tanh", &ops::gelu_tanh::kDef}});
  node.finish(*op, node.inputs());
}

void hardSigmoid(NodeReader& node) {
  node.finish(ops::hard_sigmoid::kDef, node.inputs(), {.tArgs = {node.real("alpha", 0.2F), node.real("beta", 0.5F)}});
}

void leakyRelu(NodeReader& node) {
  node.finish(ops::lrelu::kDef, node.inputs(), {.tArgs = {node.real("alpha", 0.01F)}});
}

void mish(NodeReader& node) {
  const ValueId x = node.input(0);
  node.finish(ops::multiply::kDef, {x, node.emit(ops::tanh::kDef, {node.emit(ops::softplus::kDef, {x})})});
}

void mod(NodeReader& node) { node.finish(node.flag("fmod") ? ops::fmod::kDef : ops::floormod::kDef, node.inputs()); }

void swish(NodeReader& node) {
  if (const float alpha = node.real("alpha", 1); alpha != 1) throw unsupported("alpha = {}", alpha);
  direct<ops::swish>(node);
}

constexpr Translator kTranslators[] = {
    {"Abs", direct<ops::abs>},
    {"Add", direct<ops::add>},
    {"And", direct<ops::boolean_and>},
    {"Cast", cast, 6},
    {"Ceil", direct<ops::ceil>},
    {"Clip", clip},
    {"Cos", direct<ops::cos>},
    {"Div", direct<ops::divide>},
    {"Dropout", dropout, 7},
    {"Elu", elu},
    {"Equal", direct<ops::equals>},
    {"Erf", direct<ops::erf>},
    {"Exp", direct<ops::exp>},
    {"Floor", direct<ops::floor>},
    {"Gelu", gelu},
    {"Greater", direct<ops::greater>},
    {"GreaterOrEqual", direct<ops::greater_equal>},
    {"HardSigmoid", hardSigmoid},
    {"HardSwish", direct<ops::hard_swish>},
    {"IsNaN", direct<ops::isnan>},
    {"LeakyRelu", leakyRelu},
    {"Less", direct<ops::less>},
    {"LessOrEqual", direct<ops::less_equal>},
    {"Log", direct<ops::log>},
    {"Max", chain<ops::maximum>},
    {"Min", chain<ops::minimum>},
    {"Mish", mish},
    {"Mod", mod},
    {"Mul", direct<ops::multiply>},
    {"Neg", direct<ops::neg>},
    {"Not", direct<ops::bool_not>},
    {"Or", direct<ops::boolean_or>},
    {"PRelu", direct<ops::prelu>, 7},
    {"Pow", direct<ops::Pow>},
    {"Reciprocal", direct<ops::Reciprocal>},
    {"Relu", direct<ops::relu>},
    {"Round", direct<ops::round>},
    {"Sigmoid", direct<ops::sigmoid>},
    {"Sign", direct<ops::sign>},
    {"Sin", direct<ops::sin>},
    {"Softplus", direct<ops::softplus>},
    {"Sqrt", direct<ops::sqrt>},
    {"Sub", direct<ops::subtract>},
    {"Sum", chain<ops::add>},
    {"Swish", swish},
    {"Tanh", direct<ops::tanh>},
    {"Where", direct<ops::select>},
    {"Xor", direct<ops::boolean_xor>},
};

}  // namespace

std::span<const Translator> elementwiseTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
