#pragma once

#include "array/function_ref.h"
#include "execution/activation.h"
#include "ops/declarable/op_def.h"

// Checks and layout rules that many ops share.
namespace sd::ops {

/// These return input i, and throw if its type is wrong.
const TensorDesc& floatInput(const OpCall& call, size_t i);
const TensorDesc& numberInput(const OpCall& call, size_t i);
const TensorDesc& integerInput(const OpCall& call, size_t i);
const TensorDesc& inputOfType(const OpCall& call, size_t i, DataType type);

/// Throws unless input i is left out or has this type and shape.
void checkInputIs(const OpCall& call, size_t i, const TensorType& type, std::string_view what);
/// Throws unless input i has exactly one element.
void checkOneElement(const OpCall& call, size_t i);
/// Throws unless `shape` broadcasts to `target` and leaves it unchanged.
void checkBroadcastsTo(const Shape& shape, const Shape& target, std::string_view what);
/// Returns `value`, and throws outside [low, high].
int64_t inRange(int64_t value, int64_t low, int64_t high, std::string_view what);

/// Integer argument i as an enumerator up to `last`; the first if it is left out.
template <typename Enum>
Enum enumArgument(const OpArgs& args, size_t i, Enum last, std::string_view what) {
  return static_cast<Enum>(inRange(args.i(i, 0), 0, static_cast<int64_t>(last), what));
}

/// The one integer of input i if the call has it, else `argument`.
int64_t inputOrArgument(const OpCall& call, size_t i, int64_t argument);
/// The integers of input i if the call has it, else the integer arguments from position `first` on.
SmallVector<int64_t> inputOrArguments(const OpCall& call, size_t i, size_t first = 0);
/// Bit i is set if axis i is listed. Throws for an axis that is out of range or listed twice.
uint32_t axisMaskOf(const SmallVector<int64_t>& axes, int64_t rank);
/// The mask of axes `first` to rank - 1.
constexpr uint32_t axesFrom(int first, int rank) {
  return static_cast<uint32_t>((uint64_t{1} << rank) - (uint64_t{1} << first));
}

/// Reads an activation's kind from integer argument i, and its alpha and beta from float arguments t and t + 1.
Activation activationArgument(const OpArgs& args, size_t i, size_t t);

/// For OpDef::outputOrder: the memory order of input 0, or c order if the ranks differ.
AxisOrder orderOfFirstInput(const OpCall& call, const TensorType& output);
/// For OpDef::outputOrder: the memory order of the first input that is spread over the most axes.
AxisOrder orderOfWidestInput(const OpCall& call, const TensorType& output);

}  // namespace sd::ops
