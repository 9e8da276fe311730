#include "ops/declarable/op_def.h"

namespace sd::ops {

int64_t OpArgs::i(size_t index) const {
  if (index >= iArgs.size()) throw badArgument("integer argument {} is missing: {} were given", index, iArgs.size());
  return iArgs[index];
}

double OpArgs::t(size_t index) const {
  if (index >= tArgs.size()) throw badArgument("float argument {} is missing: {} were given", index, tArgs.size());
  return tArgs[index];
}

const TensorDesc& OpCall::input(size_t i) const {
  if (!has(i)) throw badArgument("input {} is missing", i);
  return *inputs[i].desc;
}

const NDArray& OpCall::value(size_t i) const {
  if (!has(i) || inputs[i].value == nullptr) throw badArgument("the contents of input {} are not known", i);
  return *inputs[i].value;
}

SmallVector<int64_t> OpCall::integers(size_t i) const {
  const NDArray& array = value(i);
  if (!isInteger(array.dataType())) throw badType("input {} must hold integers, not {}", i, array.dataType());
  SmallVector<int64_t> values(array.lengthOf());
  NDArray::borrow(values.data(), TensorDesc::dense({DataType::INT64, array.shape()})).assign(array);
  return values;
}

TensorTypes inferOutputs(const OpCall& call) {
  const auto count = static_cast<int64_t>(call.inputs.size());
  if (count < call.def.minInputs) throw badArgument("needs at least {} inputs, not {}", call.def.minInputs, count);
  if (count > call.def.maxInputs) throw badArgument("takes at most {} inputs, not {}", call.def.maxInputs, count);
  for (int i = 0; i < call.def.minInputs; ++i) call.input(i);
  TensorTypes outputs = call.def.infer(call);
  for (const TensorType& output : outputs) checkShape(output.shape);
  return outputs;
}

TensorDesc preferredLayout(const OpCall& call, const TensorType& output) {
  if (call.def.outputOrder == nullptr) return TensorDesc::dense(output);
  return TensorDesc::dense(output, call.def.outputOrder(call, output));
}

}  // namespace sd::ops
