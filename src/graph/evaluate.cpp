#include "graph/evaluate.h"

#include "ops/declarable/declarable_op.h"

namespace sd::graph {
namespace {

bool isPlainAndSmall(const TensorType& type) { return isArithmetic(type.dtype) && type.length() <= kSmallElements; }

std::vector<NDArray> evaluateViews(const ops::OpCall& call, const ops::TensorTypes& types) {
  std::vector<NDArray> results;
  for (const TensorType& type : types) {
    const std::optional<ops::View> view = call.def.view(call, type, static_cast<int>(results.size()));
    if (!view) {
      const NDArray dense = call.value(0).dup();
      SmallVector<ops::Operand> operands(call.inputs.begin(), call.inputs.end());
      operands[0] = {&dense.desc(), &dense};
      return evaluateViews({call.def, call.args, operands}, types);
    }
    results.push_back(call.value(0).view({type, view->strides}, view->offset));
  }
  return results;
}

std::vector<NDArray> evaluatePlainly(const ops::OpCall& call, const ops::TensorTypes& types) {
  std::vector<NDArray> inputs(call.inputs.size());
  SmallVector<ops::Operand> operands(call.inputs.begin(), call.inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.has(i) || call.def.ignoresContents) continue;
    inputs[i] = call.value(i).contiguous();
    operands[i] = {&inputs[i].desc(), &inputs[i]};
  }
  std::vector<NDArray> results;
  for (const TensorType& type : types) results.push_back(NDArray::allocate(type));
  if (std::ranges::all_of(results, &NDArray::isEmpty)) return results;
  call.def.reference({call.def, call.args, operands}, {inputs, results});
  return results;
}

}  // namespace

ops::TensorTypes inferNode(const Node& node, const ops::OpCall& call) {
  ops::TensorTypes types = ops::inferOutputs(call);
  if (types.size() != node.outputs.size()) {
    throw badArgument("gives {} outputs, not {}", types.size(), node.outputs.size());
  }
  return types;
}

std::vector<NDArray> evaluate(const ops::OpCall& call, const ops::TensorTypes& types,
                              const ops::KernelOptions& options) {
  if (call.def.view != nullptr) return evaluateViews(call, types);
  bool small = std::ranges::all_of(types, isPlainAndSmall);
  ops::DeclarableOp::Inputs inputs;
  for (const ops::Operand& input : call.inputs) {
    small = small && (input.desc == nullptr || isPlainAndSmall(*input.desc));
    inputs.push_back(input.value);
  }
  if (call.def.ignoresContents || (small && call.def.reference != nullptr)) return evaluatePlainly(call, types);
  return ops::DeclarableOp(call.def).evaluate(inputs, call.args, options);
}

std::vector<NDArray> evaluateNode(const Node& node, std::span<const NDArray* const> inputs,
                                  const ops::KernelOptions& options) {
  if (node.op->compute == nullptr) {
    SmallVector<ops::Operand> operands;
    for (const NDArray* input : inputs) operands.push_back({input != nullptr ? &input->desc() : nullptr, input});
    const ops::OpCall call{*node.op, node.args, operands};
    return evaluate(call, inferNode(node, call), options);
  }
  std::vector<NDArray> results =
      ops::DeclarableOp(*node.op).evaluate({inputs.begin(), inputs.end()}, node.args, options);
  if (results.size() < node.outputs.size()) {
    throw badArgument("gives {} outputs, not {}", results.size(), node.outputs.size());
  }
  results.resize(node.outputs.size());
  return results;
}

bool truthOf(const NDArray& condition) {
  if (condition.lengthOf() != 1 || (condition.dataType() != DataType::BOOL && !isInteger(condition.dataType()))) {
    throw badType("the condition must be one bool, not {}", condition.desc());
  }
  return condition.dataType() == DataType::BOOL ? *condition.buffer() != std::byte{0} : condition.e<bool>(0);
}

}  // namespace sd::graph
