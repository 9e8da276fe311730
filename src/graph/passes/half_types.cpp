#include "graph/passes/half_types.h"

#include "graph/passes/patterns.h"
#include "ops/declarable/ops.h"

namespace sd::graph {
namespace {

constexpr uint32_t kFirst = 1;
constexpr uint32_t kAll = ~0U;

using Uses = std::unordered_map<const ops::OpDef*, FloatUse>;

template <typename... Ops>
void list(Uses& uses, bool computes, uint32_t inputs) {
  for (const ops::OpDef* op : {&Ops::kDef...}) uses.emplace(op, FloatUse{computes, inputs});
}

// Ops that jump, such as comparisons and floor, are left out, so that they see the rounded values.
Uses listUses() {
  using namespace ops;
  Uses uses;
  list<add, subtract, multiply, divide, maximum, minimum, prelu, clipbyvalue, matmul, rotary_embedding, conv1d, conv2d,
       conv3dnew, depthwise_conv2d, deconv1d, deconv2d, deconv3d>(uses, true, kAll);
  list<neg, ops::abs, square, ops::sqrt, rsqrt, Reciprocal, ops::exp, ops::log, ops::erf, ops::sin, ops::cos, Pow, relu,
       relu6, softplus, elu, lrelu, sigmoid, ops::tanh, swish, hard_sigmoid, hard_swish, gelu_erf, gelu_tanh>(
      uses, true, kFirst);
  list<softmax, log_softmax, layer_norm, rms_norm, batchnorm, maxpool1d, maxpool2d, maxpool3dnew, avgpool1d, avgpool2d,
       avgpool3dnew, global_avgpool, global_maxpool, reduce_sum, reduce_mean, reduce_max, reduce_min, reduce_norm1,
       reduce_norm2, reduce_sqnorm, cumsum, resize>(uses, true, kFirst);
  list<attention>(uses, true, ~(1U << AttentionArgs::kCondition));
  list<ops::select>(uses, true, ~kFirst);
  list<identity, reshape, flatten_2d, permute, transpose, squeeze, expand_dims, slice, slice_axes, strided_slice, split,
       split_v, broadcast_to, align_axis, relabel, split_heads, merge_heads, gather, gather_elements, gather_nd, tile>(
      uses, false, kFirst);
  list<concat>(uses, false, kAll);
  list<pad>(uses, false, kFirst | 1U << PadArgs::kValue);
  return uses;
}

}  // namespace

HalfType halfTypeOf(const Value& value) {
  if (value.input) return value.input->isSequence || value.input->isOptional ? HalfType() : asHalf(value.input->dtype);
  return value.constant ? asHalf(value.constant->dataType()) : std::nullopt;
}

std::optional<FloatUse> FloatUse::of(const ops::OpDef& op) {
  static const Uses kUses = listUses();
  const auto found = kUses.find(&op);
  return found != kUses.end() ? std::optional(found->second) : std::nullopt;
}

HalfType halfResultOf(const Node& node, FunctionRef<HalfType(ValueId)> typeOf) {
  if (node.op == &ops::cast::kDef) {
    for (const DataType type : {DataType::HALF, DataType::BFLOAT16}) {
      if (node.args.i(0, 0) == static_cast<int64_t>(type)) return type;
    }
  }
  if (node.op == &ops::cast_like::kDef || node.op == &ops::additive_mask::kDef) return typeOf(inputOf(node, 1));
  if (node.op == &ops::zero_of_type::kDef && !node.args.b(0, false)) return typeOf(inputOf(node, 0));
  const std::optional<FloatUse> use = FloatUse::of(*node.op);
  for (size_t i = 0; use && i < node.inputs.size(); ++i) {
    if (use->covers(i) && typeOf(node.inputs[i])) return typeOf(node.inputs[i]);
  }
  return std::nullopt;
}

bool multipliesOnlyBf16(const Graph& graph) {
  std::vector<HalfType> types(graph.values().size());
  std::ranges::transform(graph.values(), types.begin(), halfTypeOf);
  bool multiplies = false;
  for (const Node& node : graph.nodes()) {
    const HalfType type = halfResultOf(node, [&](ValueId id) { return id == kNoValue ? HalfType() : types[id]; });
    const bool isProduct =
        ops::isConvolution(*node.op) || node.op == &ops::matmul::kDef || node.op == &ops::attention::kDef;
    if (!node.subgraphs.empty() || (isProduct && type != DataType::BFLOAT16)) return false;
    multiplies = multiplies || isProduct;
    for (const ValueId output : node.outputs) types[output] = type;
  }
  return multiplies;
}

}  // namespace sd::graph
