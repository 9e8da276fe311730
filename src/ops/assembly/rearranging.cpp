#include <cstring>

#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"

namespace sd::ops {
namespace {

Shape atLeastVector(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

bool agreeExceptOn(int axis, const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  for (int i = 0; i < std::ssize(a); ++i) {
    if (i != axis && a[i] != b[i]) return false;
  }
  return true;
}

TensorTypes inferConcat(const OpCall& call) {
  if (call.args.b(0, false)) throw unsupported("the axis must be an argument, not the last input");
  // The others must fit the first input that has elements, or else the first of the highest rank.
  const TensorDesc* model = &call.input(0);
  for (size_t i = 1; i < call.inputs.size() && model->length() == 0; ++i) {
    if (call.input(i).length() > 0 || call.input(i).rank() > model->rank()) model = &call.input(i);
  }
  Shape shape = atLeastVector(model->shape);
  const int axis = normalizeAxis(call.args.i(0, 0), std::ssize(shape));
  shape[axis] = 0;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorDesc& input = inputOfType(call, i, model->dtype);
    const Shape part = atLeastVector(input.shape);
    if (agreeExceptOn(axis, part, shape)) {
      shape[axis] = inRange(shape[axis] + part[axis], 0, kMaxElements, "the joined length");
    } else if (input.length() > 0) {
      throw badShape("{} and {} cannot be joined along axis {}", *model, input, axis);
    }
  }
  return {{model->dtype, shape}};
}

void referenceConcat(const OpCall& call, const ReferenceArrays& arrays) {
  const NDArray& result = arrays.outputs[0];
  const int axis = normalizeAxis(call.args.i(0, 0), result.rankOf());
  int64_t position = 0;
  for (const NDArray& input : arrays.inputs) {
    if (input.isEmpty()) continue;
    const int64_t end = position + atLeastVector(input.shape())[axis];
    result.slice(axis, position, end).assign(input);
    position = end;
  }
}

TensorTypes inferGather(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const TensorDesc& indices = call.input(1);
  if (!isInteger(indices.dtype)) throw badType("the indices must be integers, not {}", indices.dtype);
  const int axis = normalizeAxis(call.args.i(0, 0), x.rank());
  Shape shape(x.shape.begin(), x.shape.begin() + axis);
  shape.append(indices.shape.begin(), indices.shape.end());
  shape.append(x.shape.begin() + axis + 1, x.shape.end());
  return {{x.dtype, shape}};
}

void referenceGather(const OpCall& call, const ReferenceArrays& arrays) {
  const TensorDesc& x = call.input(0);
  const int axis = normalizeAxis(call.args.i(0, 0), x.rank());
  const int64_t outer = elementCount({x.shape.begin(), x.shape.begin() + axis});
  const int64_t bytes = elementCount({x.shape.begin() + axis + 1, x.shape.end()}) * sizeOf(x.dtype);
  const std::vector<int64_t> indices = arrays.inputs[1].toVector<int64_t>();
  std::byte* to = arrays.outputs[0].buffer();
  for (int64_t block = 0; block < outer; ++block) {
    for (const int64_t index : indices) {
      const int64_t row = block * x.shape[axis] + normalizeIndex(index, x.shape[axis]);
      std::memcpy(to, arrays.inputs[0].buffer() + row * bytes, bytes);
      to += bytes;
    }
  }
}

// Copies into each output element the input element that source(axis, position) names on each axis. An element with
// a negative source keeps its contents.
void copyByAxis(const ReferenceArrays& arrays, FunctionRef<int64_t(int, int64_t)> source) {
  const NDArray& x = arrays.inputs[0];
  const NDArray& result = arrays.outputs[0];
  const int64_t bytes = sizeOf(x.dataType());
  const auto walk = [&](const auto& self, int axis, int64_t from, int64_t to) -> void {
    if (axis == x.rankOf()) {
      std::memcpy(result.buffer() + to * bytes, x.buffer() + from * bytes, bytes);
      return;
    }
    for (int64_t i = 0; i < result.shape()[axis]; ++i) {
      const int64_t position = source(axis, i);
      if (position >= 0) self(self, axis + 1, from * x.shape()[axis] + position, to * result.shape()[axis] + i);
    }
  };
  walk(walk, 0, 0, 0);
}

TensorTypes inferTile(const OpCall& call) {
  TensorType result = call.input(0);
  const SmallVector<int64_t> repeats = inputOrArguments(call, 1);
  if (std::ssize(repeats) != result.rank()) throw badArgument("{} is not one repeat per axis of {}", repeats, result);
  for (int axis = 0; axis < result.rank(); ++axis) {
    result.shape[axis] *=
        inRange(repeats[axis], 0, kMaxElements / std::max<int64_t>(result.shape[axis], 1), "a repeat");
  }
  return {result};
}

TensorTypes inferPad(const OpCall& call) {
  const PadArgs args = PadArgs::resolved(call);
  if (call.has(PadArgs::kValue)) checkOneElement(call, PadArgs::kValue);
  TensorType result = call.input(PadArgs::kX);
  for (int axis = 0; axis < result.rank(); ++axis) {
    const int64_t kept = args.keptLength(axis, result.shape[axis]);
    result.shape[axis] += args.before(axis) + args.after(axis);
    if (args.mode != PadMode::Constant && kept <= 0 && result.shape[axis] > 0) {
      throw badShape("axis {} has no cells to repeat in its padding", axis);
    }
  }
  return {result};
}

void referencePad(const OpCall& call, const ReferenceArrays& arrays) {
  const PadArgs args = PadArgs::resolved(call);
  NDArray& result = arrays.outputs[0];
  call.has(PadArgs::kValue) ? result.assign(arrays.inputs[PadArgs::kValue].reshape({})) : result.assign(args.value);
  copyByAxis(arrays,
             [&](int axis, int64_t position) { return args.source(axis, call.input(0).shape[axis], position); });
}

}  // namespace

PadArgs PadArgs::from(const OpArgs& args) {
  const auto mode = static_cast<PadMode>(inRange(args.i(0, 0), 0, static_cast<int64_t>(PadMode::Wrap), "the mode"));
  return {mode, {args.iArgs.begin() + (args.iArgs.empty() ? 0 : 1), args.iArgs.end()}, args.t(0, 0)};
}

OpArgs PadArgs::encode() const {
  OpArgs args{.iArgs = paddings, .tArgs = {value}};
  args.iArgs.insertAt(0, static_cast<int64_t>(mode));
  return args;
}

PadArgs PadArgs::resolved(const OpCall& call) {
  PadArgs args = from(call.args);
  const int rank = call.input(kX).rank();
  const SmallVector<int64_t> given = call.has(kPaddings) ? call.integers(kPaddings) : args.paddings;
  const SmallVector<int64_t> axes = call.has(kAxes) ? call.integers(kAxes) : axisOrder(rank);
  axisMaskOf(axes, rank);
  if (given.size() != 2 * axes.size()) throw badArgument("{} is not two paddings for {} axes", given, axes.size());
  const bool inPairs = call.has(kPaddings) && call.input(kPaddings).rank() == 2;
  args.paddings = SmallVector<int64_t>(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    for (const size_t side : {0, 1}) {
      args.paddings[side * rank + normalizeAxis(axes[i], rank)] =
          inRange(given[inPairs ? 2 * i + side : side * axes.size() + i], -kMaxElements, kMaxElements, "a padding");
    }
  }
  return args;
}

int64_t PadArgs::source(int axis, int64_t length, int64_t position) const {
  // Negative paddings cut first; the others then repeat what is left.
  const int64_t cut = std::max<int64_t>(-before(axis), 0);
  const int64_t kept = keptLength(axis, length);
  const int64_t at = position - before(axis) - cut;
  if (at >= 0 && at < kept) return cut + at;
  const auto within = [&](int64_t period) { return (at % period + period) % period; };
  switch (mode) {
    case PadMode::Constant: break;
    case PadMode::Reflect: return cut + (kept == 1 ? 0 : kept - 1 - std::abs(within(2 * kept - 2) - (kept - 1)));
    case PadMode::Symmetric: return cut + std::min(within(2 * kept), 2 * kept - 1 - within(2 * kept));
    case PadMode::Edge: return cut + (at < 0 ? 0 : kept - 1);
    case PadMode::Wrap: return cut + within(kept);
  }
  return -1;
}

const OpDef concat::kDef{
    .name = "concat",
    .summary = "arrays: joined along an axis. I: axis = 0",
    .maxInputs = OpDef::kVariadic,
    .helpersTakeEmptyInputs = true,
    .infer = inferConcat,
    .reference = referenceConcat,
    .outputOrder = orderOfWidestInput,
    .elements = ElementUse::Moves,
};

const OpDef gather::kDef{
    .name = "gather",
    .summary = "x, indices: the slices of x at some positions along an axis. I: axis = 0",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = inferGather,
    .reference = referenceGather,
    .elements = ElementUse::Moves,
};

const OpDef tile::kDef{
    .name = "tile",
    .summary = "x, repeats?: repeated along each axis. I: repeats",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferTile,
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          copyByAxis(arrays, [&](int axis, int64_t position) { return position % call.input(0).shape[axis]; });
        },
    .outputOrder = orderOfFirstInput,
    .elements = ElementUse::Moves,
};

const OpDef pad::kDef{
    .name = "pad",
    .summary = "x, paddings?, value?, axes?: with cells added at the ends of axes. I: mode, paddings. T: value",
    .maxInputs = 4,
    .shapeInputs = 0b1010,
    .infer = inferPad,
    .reference = referencePad,
    .outputOrder = orderOfFirstInput,
    .elements = ElementUse::Moves,
};

}  // namespace sd::ops
