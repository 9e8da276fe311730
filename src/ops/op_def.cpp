#include "ops/declarable/op_def.h"

namespace sd::ops {
namespace {

bool handles(const OpDef& op, DataType type) {
  if (isArithmetic(type)) return true;
  switch (op.elementUse()) {
    case ElementUse::Computes: return false;
    case ElementUse::Moves: return type < DataType::SEQUENCE;
    case ElementUse::Compares: return type == DataType::UTF8;
    case ElementUse::Narrow: return isNarrow(type);
    case ElementUse::Any: break;
  }
  return true;
}

}  // namespace

const std::string& OpArgs::s(size_t index) const {
  if (index >= sArgs.size()) throw badArgument("string argument {} is missing: {} were given", index, sArgs.size());
  return sArgs[index];
}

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

void checkInputs(const OpCall& call) {
  const auto count = static_cast<int64_t>(call.inputs.size());
  if (count < call.def.minInputs) throw badArgument("needs at least {} inputs, not {}", call.def.minInputs, count);
  if (count > call.def.maxInputs) throw badArgument("takes at most {} inputs, not {}", call.def.maxInputs, count);
  for (int i = 0; i < call.def.minInputs; ++i) call.input(i);
  for (int64_t i = 0; i < count; ++i) {
    if (!call.has(i) || handles(call.def, call.inputs[i].desc->dtype)) continue;
    throw badType("input {} is {}, which this op cannot compute with", i, call.input(i));
  }
}

TensorTypes inferOutputs(const OpCall& call) {
  checkInputs(call);
  if (call.def.infer == nullptr) throw unsupported("its outputs' types are known only once it has run");
  TensorTypes outputs = call.def.infer(call);
  for (const TensorType& output : outputs) {
    checkShape(output.shape);
    if (!handles(call.def, output.dtype)) throw badType("this op cannot give elements of type {}", output.dtype);
  }
  return outputs;
}

TensorDesc preferredLayout(const OpCall& call, const TensorType& output) {
  if (call.def.outputOrder == nullptr) return TensorDesc::dense(output);
  return TensorDesc::dense(output, call.def.outputOrder(call, output));
}

}  // namespace sd::ops
