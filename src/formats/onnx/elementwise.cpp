#include <limits>

#include "formats/onnx/term.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/typing.h"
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

/// Before opset 7, an attribute says where y's axes lie among x's.
template <typename Op>
void binary(NodeReader& node) {
  if (node.opset() >= 7) return direct<Op>(node);
  node.dismiss("broadcast");
  const Term x = input(node, 0);
  const Term y = input(node, 1);
  x.apply<Op>({node.has("axis") ? y.alongAxis(node.integer("axis"), x) : y}).output();
}

void prelu(NodeReader& node) {
  if (node.opset() >= 7) return direct<ops::prelu>(node);
  input(node, 0).apply<ops::prelu>({input(node, 1).alongAxis(1, input(node, 0))}).output();
}

void mean(NodeReader& node) {
  const size_t count = node.inputs().size();
  Term sum = input(node, 0).widened();
  for (size_t i = 1; i < count; ++i) sum = sum + input(node, i).widened();
  (sum / static_cast<double>(count)).castLike(input(node, 0)).output();
}

ops::CastArgs castArgs(NodeReader& node) {
  using enum ops::CastArgs::Rounding;
  return {node.flag("saturate", true),
          node.choice<ops::CastArgs::Rounding>("round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})};
}

void cast(NodeReader& node) {
  node.finish(ops::cast::kDef, node.inputs(), castArgs(node).encode(dataTypeFromOnnx(node.integer("to"))));
}

void castLike(NodeReader& node) {
  node.finish(ops::cast_like::kDef, {node.input(0), node.emit(ops::zero_of_type::kDef, {node.input(1)})},
              castArgs(node).encode(DataType::FLOAT32));
}

void bitCast(NodeReader& node) {
  node.finish(ops::bitcast::kDef, node.inputs(),
              {.iArgs = {static_cast<int64_t>(dataTypeFromOnnx(node.integer("to")))}});
}

void bitShift(NodeReader& node) {
  const auto* op = node.choice<const ops::OpDef*>(
      "direction", {{"LEFT", &ops::shift_bits::kDef}, {"RIGHT", &ops::rshift_bits::kDef}});
  node.finish(*op, node.inputs());
}

void isInf(NodeReader& node) {
  const Term x = input(node, 0);
  Term found = x.apply<ops::isinf>();
  if (!node.flag("detect_negative", true)) found = found & (x.cast(DataType::FLOAT32) > 0);
  if (!node.flag("detect_positive", true)) found = found & (x.cast(DataType::FLOAT32) < 0);
  found.output();
}

void celu(NodeReader& node) {
  const double alpha = node.real("alpha", 1);
  const Term x = input(node, 0);
  if (alpha > 0) return ((x / alpha).apply<ops::elu>() * alpha).output();
  (x > 0).choose(x, ((x / alpha).apply<ops::exp>() - 1) * alpha).output();
}

void selu(NodeReader& node) {
  (input(node, 0).apply<ops::elu>({}, {.tArgs = {node.real("alpha", 1.67326319F)}}) * node.real("gamma", 1.05070102F))
      .output();
}

void shrink(NodeReader& node) {
  const Term given = input(node, 0);
  // The attributes need not be whole even if x is.
  const Term x = given.cast(DataType::DOUBLE);
  const Term shrunk = x - x.apply<ops::sign>() * node.real("bias", 0);
  (x.apply<ops::abs>() <= node.real("lambd", 0.5F)).choose(x.scalar(0), shrunk).castLike(given).output();
}

void softsign(NodeReader& node) { (input(node, 0) / (input(node, 0).apply<ops::abs>() + 1)).output(); }

void thresholdedRelu(NodeReader& node) {
  const Term x = input(node, 0);
  (x <= node.real("alpha", 1)).choose(x.scalar(0), x).output();
}

void clip(NodeReader& node) {
  if (node.opset() >= 11) return direct<ops::clipbyvalue>(node);
  using Limits = std::numeric_limits<float>;
  node.finish(ops::clipbyvalue::kDef, {node.input(0)},
              {.tArgs = {node.real("min", Limits::lowest()), node.real("max", Limits::max())}});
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

void scaledSwish(NodeReader& node) { swish(input(node, 0), node.real("alpha", 1)).output(); }

constexpr Translator kTranslators[] = {
    {"Abs", direct<ops::abs>},
    {"Acos", direct<ops::acos>},
    {"Acosh", direct<ops::acosh>},
    {"Add", binary<ops::add>},
    {"And", binary<ops::boolean_and>},
    {"Asin", direct<ops::asin>},
    {"Asinh", direct<ops::asinh>},
    {"Atan", direct<ops::atan>},
    {"Atanh", direct<ops::atanh>},
    {"BitCast", bitCast},
    {"BitShift", bitShift},
    {"BitwiseAnd", direct<ops::bitwise_and>},
    {"BitwiseNot", direct<ops::toggle_bits>},
    {"BitwiseOr", direct<ops::bitwise_or>},
    {"BitwiseXor", direct<ops::bitwise_xor>},
    {"Cast", cast, 6},
    {"CastLike", castLike},
    {"Ceil", direct<ops::ceil>},
    {"Celu", celu},
    {"Clip", clip},
    {"Cos", direct<ops::cos>},
    {"Cosh", direct<ops::cosh>},
    {"Div", binary<ops::divide>},
    {"Elu", elu},
    {"Equal", binary<ops::equals>},
    {"Erf", direct<ops::erf>},
    {"Exp", direct<ops::exp>},
    {"Floor", direct<ops::floor>},
    {"Gelu", gelu},
    {"Greater", binary<ops::greater>},
    {"GreaterOrEqual", direct<ops::greater_equal>},
    {"HardSigmoid", hardSigmoid},
    {"HardSwish", direct<ops::hard_swish>},
    {"IsInf", isInf},
    {"IsNaN", direct<ops::isnan>},
    {"LeakyRelu", leakyRelu},
    {"Less", binary<ops::less>},
    {"LessOrEqual", direct<ops::less_equal>},
    {"Log", direct<ops::log>},
    {"Max", chain<ops::maximum>},
    {"Mean", mean},
    {"Min", chain<ops::minimum>},
    {"Mish", mish},
    {"Mod", mod},
    {"Mul", binary<ops::multiply>},
    {"Neg", direct<ops::neg>},
    {"Not", direct<ops::bool_not>},
    {"Or", binary<ops::boolean_or>},
    {"PRelu", prelu},
    {"Pow", binary<ops::Pow>},
    {"Reciprocal", direct<ops::Reciprocal>},
    {"Relu", direct<ops::relu>},
    {"Round", direct<ops::round>},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", direct<ops::sigmoid>},
    {"Sign", direct<ops::sign>},
    {"Sin", direct<ops::sin>},
    {"Sinh", direct<ops::sinh>},
    {"Softplus", direct<ops::softplus>},
    {"Softsign", softsign},
    {"Sqrt", direct<ops::sqrt>},
    {"Sub", binary<ops::subtract>},
    {"Sum", chain<ops::add>},
    {"Swish", scaledSwish},
    {"Tan", direct<ops::tan>},
    {"Tanh", direct<ops::tanh>},
    {"ThresholdedRelu", thresholdedRelu},
    {"Where", direct<ops::select>},
    {"Xor", binary<ops::boolean_xor>},
};

}  // namespace

std::span<const Translator> elementwiseTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
