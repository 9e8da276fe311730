#include "ops/common/rules.h"

namespace sd::ops {

const TensorDesc& floatInput(const OpCall& call, size_t i) {
  const TensorDesc& input = call.input(i);
  if (!isFloating(input.dtype)) throw badType("input {} must hold floats, not {}", i, input.dtype);
  return input;
}

const TensorDesc& numberInput(const OpCall& call, size_t i) {
  const TensorDesc& input = call.input(i);
  if (input.dtype == DataType::BOOL) throw badType("input {} must hold numbers, not bool", i);
  return input;
}

const TensorDesc& inputOfType(const OpCall& call, size_t i, DataType type) {
  const TensorDesc& input = call.input(i);
  if (input.dtype != type) throw badType("input {} must hold {}, not {}", i, type, input.dtype);
  return input;
}

const TensorDesc& integerInput(const OpCall& call, size_t i) {
  const TensorDesc& input = call.input(i);
  if (!isInteger(input.dtype)) throw badType("input {} must hold integers, not {}", i, input.dtype);
  return input;
}

void checkInputIs(const OpCall& call, size_t i, const TensorType& type, std::string_view what) {
  if (!call.has(i) || type == call.input(i)) return;
  const ErrorKind kind = type.dtype == call.input(i).dtype ? ErrorKind::BadShape : ErrorKind::BadType;
  throw Error(kind, formatText("{} must be {}, not {}", what, type, call.input(i)));
}

void checkOneElement(const OpCall& call, size_t i) {
  if (call.input(i).length() != 1) throw badShape("input {} must have one element, but is {}", i, call.input(i));
}

void checkBroadcastsTo(const Shape& shape, const Shape& target, std::string_view what) {
  bool fits = shape.size() <= target.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    fits = shape[i] == 1 || shape[i] == target[target.size() - shape.size() + i];
  }
  if (!fits) throw badShape("{} of shape {} cannot be broadcast to {}", what, shape, target);
}

int64_t inRange(int64_t value, int64_t low, int64_t high, std::string_view what) {
  if (value < low || value > high) throw badArgument("{} must be from {} to {}, not {}", what, low, high, value);
  return value;
}

int64_t inputOrArgument(const OpCall& call, size_t i, int64_t argument) {
  if (!call.has(i)) return argument;
  checkOneElement(call, i);
  return call.integers(i)[0];
}

SmallVector<int64_t> inputOrArguments(const OpCall& call, size_t i, size_t first) {
  if (call.has(i)) return call.integers(i);
  const SmallVector<int64_t>& arguments = call.args.iArgs;
  return {arguments.begin() + std::min(first, arguments.size()), arguments.end()};
}

uint32_t axisMaskOf(const SmallVector<int64_t>& axes, int64_t rank) {
  inRange(rank, 0, kMaxRank, "the rank");
  uint32_t mask = 0;
  for (const int64_t axis : axes) {
    const uint32_t bit = uint32_t{1} << normalizeAxis(axis, rank);
    if ((mask & bit) != 0) throw badArgument("axes {} name one axis twice", axes);
    mask |= bit;
  }
  return mask;
}

Activation activationArgument(const OpArgs& args, size_t i, size_t t) {
  const int64_t kind = inRange(args.i(i, 0), 0, static_cast<int64_t>(Activation::Kind::GeluTanh), "the activation");
  return {static_cast<Activation::Kind>(kind), static_cast<float>(args.t(t, 0)), static_cast<float>(args.t(t + 1, 0))};
}

AxisOrder orderOfFirstInput(const OpCall& call, const TensorType& output) {
  const TensorDesc& x = call.input(0);
  return x.rank() == output.rank() ? x.memoryOrder() : axisOrder(output.rank());
}

AxisOrder orderOfWidestInput(const OpCall& call, const TensorType& output) {
  const TensorDesc* widest = nullptr;
  int most = 1;
  for (const Operand& input : call.inputs) {
    if (input.desc == nullptr || input.desc->rank() > output.rank()) continue;
    int axes = 0;
    for (int i = 0; i < input.desc->rank(); ++i) axes += input.desc->shape[i] > 1 && input.desc->strides[i] != 0;
    if (axes > most) {
      most = axes;
      widest = input.desc;
    }
  }
  AxisOrder order = axisOrder(output.rank());
  if (widest == nullptr) return order;
  const int added = output.rank() - widest->rank();
  const AxisOrder own = widest->memoryOrder();
  for (int i = 0; i < widest->rank(); ++i) order[added + i] = added + own[i];
  return order;
}

}  // namespace sd::ops
