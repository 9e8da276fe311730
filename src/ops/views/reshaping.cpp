#include <bit>

#include "ops/common/rules.h"
#include "ops/declarable/views.h"

namespace sd::ops {
namespace {

// libnd4j may put the negated order character before the sizes. It says how the result is stored, not what it holds.
constexpr int64_t kOrderC = -'c';
constexpr int64_t kOrderF = -'f';

std::optional<View> reshapedView(const OpCall& call, const TensorType& output, int /*outputIndex*/) {
  const std::optional<TensorDesc> reshaped = call.input(0).reshaped(output.shape);
  return reshaped ? std::optional(View{reshaped->strides}) : std::nullopt;
}

TensorTypes inferReshape(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  ReshapeArgs args = ReshapeArgs::from(call.args);
  if (call.has(1)) args.shape = call.integers(1);
  inRange(std::ssize(args.shape), 0, kMaxRank, "the rank");
  // Copied sizes are left out of both products, so that -1 has a meaning even if one of them is 0.
  Shape shape = args.shape;
  Shape given = args.shape;
  Shape own = x.shape;
  int64_t* unknown = nullptr;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == -1) {
      if (unknown != nullptr) throw badShape("shape {} has more than one -1", args.shape);
      unknown = &shape[i];
      given[i] = 1;
    } else if (shape[i] == 0 && args.zeroCopies) {
      if (i >= own.size()) throw badShape("shape {} copies axis {}, which {} lacks", args.shape, i, x);
      shape[i] = x.shape[i];
      given[i] = own[i] = 1;
    }
  }
  checkShape(given);
  if (unknown != nullptr) {
    if (elementCount(given) == 0) throw badShape("the -1 in shape {} could be any size", args.shape);
    *unknown = elementCount(own) / elementCount(given);
  }
  checkShape(shape);
  if (elementCount(shape) != x.length()) throw badShape("{} cannot be reshaped to {}", x, args.shape);
  return {{x.dtype, shape}};
}

TensorTypes inferFlatten(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const int64_t axis = inRange(call.args.i(0, 1), -x.rank(), x.rank(), "the axis");
  Shape shape{1, 1};
  for (int i = 0; i < x.rank(); ++i) shape[i < (axis < 0 ? axis + x.rank() : axis) ? 0 : 1] *= x.shape[i];
  return {{x.dtype, shape}};
}

TensorTypes inferSqueeze(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const uint32_t mask = axisMaskOf(inputOrArguments(call, 1), x.rank());
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    const bool dropped = mask == 0 ? x.shape[i] == 1 : ((mask >> i) & 1) != 0;
    if (dropped && x.shape[i] != 1) throw badShape("axis {} of {} is not of length 1", i, x);
    if (!dropped) shape.push_back(x.shape[i]);
  }
  return {{x.dtype, shape}};
}

TensorTypes inferExpandDims(const OpCall& call) {
  const SmallVector<int64_t> axes = inputOrArguments(call, 1);
  TensorType result = call.input(0);
  for (uint32_t mask = axisMaskOf(axes, result.rank() + std::ssize(axes)); mask != 0; mask &= mask - 1) {
    result.shape.insertAt(std::countr_zero(mask), 1);
  }
  return {result};
}

TensorDesc permuted(const OpCall& call) {
  const AxisOrder order = inputOrArguments(call, 1);
  return call.input(0).permuted(order.empty() ? axisOrder(call.input(0).rank(), 'f') : order);
}

constexpr OpDef definePermute(std::string_view name) {
  return {
      .name = name,
      .summary = "x, order?: the axes in another order, by default reversed. I: order",
      .maxInputs = 2,
      .shapeInputs = 0b10,
      .infer = [](const OpCall& call) { return TensorTypes{permuted(call)}; },
      .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{permuted(call).strides}); }};
}

TensorTypes inferBroadcast(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const Shape shape = call.integers(1);
  checkShape(shape);
  if (call.args.b(0, false)) return {{x.dtype, broadcastShapes(x.shape, shape)}};
  checkBroadcastsTo(x.shape, shape, "an array");
  return {{x.dtype, shape}};
}

}  // namespace

ReshapeArgs ReshapeArgs::from(const OpArgs& args) {
  const bool hasOrder = args.i(0, 0) == kOrderC || args.i(0, 0) == kOrderF;
  return {{args.iArgs.begin() + (hasOrder ? 1 : 0), args.iArgs.end()}, args.b(0, false)};
}

const OpDef identity::kDef{
    .name = "identity",
    .summary = "x: x itself",
    .infer = [](const OpCall& call) { return TensorTypes{call.input(0)}; },
    .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{call.input(0).strides}); },
    .outputOrder = orderOfFirstInput,
    .elements = ElementUse::Any,
};

const OpDef reshape::kDef{
    .name = "reshape",
    .summary = "x, shape?: the same elements in another shape; one size may be -1. I: shape",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferReshape,
    .view = reshapedView,
};

const OpDef flatten_2d::kDef{
    .name = "flatten_2d",
    .summary = "x: a matrix of the axes before one axis by the rest. I: axis = 1",
    .infer = inferFlatten,
    .view = reshapedView,
};

const OpDef squeeze::kDef{
    .name = "squeeze",
    .summary = "x, axes?: without some axes of length 1, by default all. I: axes",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferSqueeze,
    .view = reshapedView,
};

const OpDef expand_dims::kDef{
    .name = "expand_dims",
    .summary = "x, axes?: with new axes of length 1. I: axes",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferExpandDims,
    .view = reshapedView,
};

const OpDef permute::kDef = definePermute("permute");
const OpDef transpose::kDef = definePermute("transpose");

const OpDef broadcast_to::kDef{
    .name = "broadcast_to",
    .summary = "x, shape: repeated to fill a shape. B: the shape may broadcast to x too",
    .minInputs = 2,
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferBroadcast,
    .view = [](const OpCall& call, const TensorType& output,
               int) { return std::optional(View{call.input(0).broadcastTo(output.shape).strides}); },
};

}  // namespace sd::ops
