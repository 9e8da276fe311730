#include "graph/passes/patterns.h"

#include <cmath>

#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

std::optional<double> singleFloat(const Rewriter& graph, ValueId value) {
  const TensorDesc* desc = graph.constantDesc(value);
  if (desc == nullptr || desc->length() != 1 || !isFloating(desc->dtype)) return std::nullopt;
  const NDArray* array = graph.constant(value);
  return array != nullptr ? std::optional(array->e<double>(0)) : std::nullopt;
}

std::optional<Activation> clampOf(const Rewriter& graph, const Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::array bounds{node.args.t(0, -kInfinity), node.args.t(1, kInfinity)};
  for (size_t i = 0; i < bounds.size(); ++i) {
    const ValueId input = inputOf(node, i + 1);
    if (input != kNoValue) bounds[i] = singleFloat(graph, input).value_or(std::nan(""));
    if (static_cast<float>(bounds[i]) != bounds[i]) return std::nullopt;
  }
  if (bounds[0] > bounds[1]) return std::nullopt;
  return Activation::clamp(static_cast<float>(bounds[0]), static_cast<float>(bounds[1]));
}

}  // namespace

std::vector<ValueId> withInput(std::vector<ValueId> inputs, size_t i, ValueId value) {
  inputs.resize(std::max(inputs.size(), i + 1), kNoValue);
  inputs[i] = value;
  return inputs;
}

bool isCall(const Node* node, const ops::OpDef& op, size_t count) {
  return node != nullptr && node->op == &op && node->inputs.size() == count && node->outputs.size() == 1 &&
         std::ranges::count(node->inputs, kNoValue) == 0;
}

std::optional<double> scalarBeside(const Rewriter& graph, ValueId value, ValueId other) {
  if (value == kNoValue || graph.rankOf(value) > std::max(graph.rankOf(other), 0)) return std::nullopt;
  return singleFloat(graph, value);
}

std::optional<Scaling> scalingOf(const Rewriter& graph, const Node* node) {
  const bool divides = isCall(node, ops::divide::kDef, 2);
  if (!divides && !isCall(node, ops::multiply::kDef, 2)) return std::nullopt;
  for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
    const std::optional<double> scalar = scalarBeside(graph, node->inputs[1 - side], node->inputs[side]);
    if (scalar && std::isnormal(static_cast<float>(*scalar))) {
      return Scaling{node->inputs[side], divides ? 1 / *scalar : *scalar};
    }
  }
  return std::nullopt;
}

std::optional<Activation> activationOf(const Rewriter& graph, const Node& node) {
  if (inputOf(node, 0) == kNoValue || node.outputs.size() != 1) return std::nullopt;
  if (node.op == &ops::clipbyvalue::kDef && node.inputs.size() <= 3) return clampOf(graph, node);
  return node.inputs.size() == 1 ? ops::asActivation(*node.op, node.args) : std::nullopt;
}

std::optional<SmallVector<int64_t>> listOf(const Rewriter& graph, const Node& node, size_t i) {
  if (inputOf(node, i) == kNoValue) return node.args.iArgs;
  const NDArray* array = graph.constant(node.inputs[i]);
  if (array == nullptr || !isInteger(array->dataType()) || array->lengthOf() > kMaxRank) return std::nullopt;
  const std::vector<int64_t> values = array->toVector<int64_t>();
  return SmallVector<int64_t>(values.begin(), values.end());
}

std::optional<AxisOrder> permutationOf(const Rewriter& graph, const Node* node) {
  if (node == nullptr || (node->op != &ops::permute::kDef && node->op != &ops::transpose::kDef)) return std::nullopt;
  if (!isCall(node, *node->op, 1) && !isCall(node, *node->op, 2)) return std::nullopt;
  std::optional<AxisOrder> order = listOf(graph, *node, 1);
  if (!order || order->empty() || order->size() > kMaxRank) return std::nullopt;
  const int rank = static_cast<int>(order->size());
  for (int64_t& axis : *order) axis += axis < 0 ? rank : 0;
  return std::ranges::is_permutation(*order, axisOrder(rank)) ? order : std::nullopt;
}

std::optional<std::vector<double>> valuesAlong(const Rewriter& graph, ValueId value, int fromEnd, int64_t count) {
  const TensorDesc* desc = graph.constantDesc(value);
  if (desc == nullptr || desc->dtype != DataType::FLOAT32) return std::nullopt;
  const int axis = desc->rank() - 1 - fromEnd;
  if (desc->length() != 1 && (axis < 0 || desc->shape[axis] != count || desc->length() != count)) return std::nullopt;
  const NDArray* array = graph.constant(value);
  if (array == nullptr) return std::nullopt;
  return desc->length() == 1 ? std::vector(count, array->e<double>(0)) : array->toVector<double>();
}

NDArray floatArray(const std::vector<double>& values, const Shape& shape) {
  return NDArray::borrow(values.data(), TensorDesc::dense({DataType::DOUBLE, shape})).cast(DataType::FLOAT32);
}

bool canScale(const Rewriter& graph, ValueId weights) {
  const TensorDesc* desc = graph.constantDesc(weights);
  return desc != nullptr && desc->dtype == DataType::FLOAT32 && desc->length() > 0 &&
         desc->hasStrides(denseStrides(desc->shape, desc->memoryOrder()));
}

void tryRewrite(FunctionRef<void()> rewrite) {
  try {
    rewrite();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::BadFile || error.kind() == ErrorKind::OutOfMemory) throw;
  }
}

void rewriteEach(Rewriter& graph, FunctionRef<void(Node&)> rewrite) {
  graph.forEachNode([&](Node& node) { tryRewrite([&] { rewrite(node); }); });
}

}  // namespace sd::graph
