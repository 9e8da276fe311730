// Gradients of ops that only move elements, and the shapes that gradients are summed to.

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/registry.h"

namespace sd::ops {
namespace {

using Lists = std::vector<Shape>;

Lists broadcastAxes(const OpCall& call) {
  const Shape& shape = call.input(0).shape;
  const Shape& like = call.input(1).shape;
  checkBroadcastsTo(like, shape, "an operand");
  const int64_t added = std::ssize(shape) - std::ssize(like);
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis < added || like[axis - added] != shape[axis]) axes.push_back(axis);
  }
  return {axes};
}

Lists matmulShapes(const OpCall& call) {
  const MatmulProblem p = MatmulProblem::of(call.input(0), call.input(1), MatmulArgs::from(call.args));
  const auto matrix = [](Shape batch, int64_t rows, int64_t columns, bool transposed) {
    batch.push_back(transposed ? columns : rows);
    batch.push_back(transposed ? rows : columns);
    return batch;
  };
  const Shape y = p.yIsVector ? matrix({}, p.k, 1, p.args.transposeY) : call.input(1).shape;
  if (y.size() == 2 && !p.args.transposeX && !p.args.transposeResult) {
    const int64_t rows = elementCount(p.batch) * p.m;
    return {{rows, p.k}, y, {rows, p.n}};
  }
  return {p.xIsVector ? matrix({}, 1, p.k, p.args.transposeX) : call.input(0).shape, y,
          matrix(p.batch, p.m, p.n, p.args.transposeResult)};
}

template <Lists (*kLists)(const OpCall&)>
constexpr OpDef defineLists(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .minInputs = 2,
          .maxInputs = 2,
          .ignoresContents = true,
          .infer =
              [](const OpCall& call) {
                TensorTypes types;
                for (const Shape& list : kLists(call)) types.push_back({DataType::INT64, {std::ssize(list)}});
                return types;
              },
          .reference =
              [](const OpCall& call, const ReferenceArrays& arrays) {
                size_t next = 0;
                for (const Shape& list : kLists(call))
                  std::ranges::copy(list, arrays.outputs[next++].bufferAsT<int64_t>());
              }};
}

TensorTypes inferViewGradient(const OpCall& call) {
  const TensorTypes viewed = inferOutputs(viewCall(call));
  if (viewed.size() != 1) throw badArgument("the forward op must give one view, not {}", viewed.size());
  checkInputIs(call, 0, {floatInput(call, 1).dtype, viewed[0].shape}, "the gradient");
  return {call.input(1)};
}

void referenceViewGradient(const OpCall& call, const ReferenceArrays& arrays) {
  const OpCall forward = viewCall(call);
  const NDArray& dy = arrays.inputs[0];
  std::vector<double> sums(arrays.outputs[0].lengthOf());
  const std::optional<View> view = dy.isEmpty() ? std::nullopt : forward.def.view(forward, dy.desc(), 0);
  if (view) {
    const NDArray places = NDArray::allocate({DataType::INT64, {std::ssize(sums)}}).linspace(0);
    const auto viewed = valuesOf<int64_t>(places.view({{DataType::INT64, dy.shape()}, view->strides}, view->offset));
    const std::vector<double> values = valuesOf<double>(dy);
    for (size_t i = 0; i < values.size(); ++i) sums[viewed[i]] += values[i];
  }
  storeValues(sums, arrays.outputs[0]);
}

}  // namespace

OpArgs backwardArgs(const OpDef& forward, OpArgs args) {
  args.sArgs.emplace_back(forward.name);
  return args;
}

OpCall forwardCall(const OpCall& call, bool (*accepts)(const OpDef&), size_t first, size_t count) {
  const OpDef& op = opNamed(call.args.s(std::max<size_t>(call.args.sArgs.size(), 1) - 1));
  if (!accepts(op)) throw badArgument("it is not the gradient of {}", op.name);
  call.input(first);
  return {op, call.args, call.inputs.subspan(first, std::min(count, call.inputs.size() - first))};
}

OpCall viewCall(const OpCall& call) {
  return forwardCall(call, [](const OpDef& op) { return op.view != nullptr; }, 1, OpDef::kVariadic);
}

const OpDef broadcast_axes::kDef =
    defineLists<broadcastAxes>("broadcast_axes", "x, like: the axes of x along which like repeats");
const OpDef matmul_shapes::kDef =
    defineLists<matmulShapes>("matmul_shapes", "x, y: the shapes of a matmul's operands and result as matrices");

const OpDef view_gradient::kDef{
    .name = "view_gradient",
    .summary = "dy, x, more: dy where a view of x lies, and zeros elsewhere",
    .minInputs = 2,
    .maxInputs = 8,
    .shapeInputs = 0b11111100,
    .infer = inferViewGradient,
    .reference = referenceViewGradient,
    .outputOrder = [](const OpCall& call, const TensorType&) { return call.input(1).memoryOrder(); },
};

}  // namespace sd::ops
