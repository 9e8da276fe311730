#include "ops/declarable/scatter.h"

#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/pairwise.h"

namespace sd::ops {
namespace {

ScatterMode modeOf(const OpCall& call) {
  static constexpr const OpDef* kOps[] = {&scatter_upd::kDef, &scatter_add::kDef, &scatter_sub::kDef,
                                          &scatter_mul::kDef, &scatter_div::kDef, &scatter_max::kDef,
                                          &scatter_min::kDef};
  if (&call.def != &scatter_nd_update::kDef) return ScatterMode(std::ranges::find(kOps, &call.def) - kOps);
  return ScatterMode(inRange(call.args.i(0, 0), 0, std::ssize(kOps) - 1, "the mode"));
}

TensorTypes infer(const OpCall& call) {
  ScatterProblem::from(call);
  return {call.input(0)};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  static constexpr const OpDef* kPairwise[] = {nullptr,       &add::kDef,     &subtract::kDef, &multiply::kDef,
                                               &divide::kDef, &maximum::kDef, &minimum::kDef};
  const ScatterProblem p = ScatterProblem::from(call);
  const OpDef* combine = kPairwise[static_cast<int>(p.mode)];
  const std::vector<int64_t> indices = arrays.inputs[ScatterProblem::kIndices].toVector<int64_t>();
  const NDArray& result = arrays.outputs[0].assign(arrays.inputs[ScatterProblem::kX]);
  const TensorDesc slice = TensorDesc::dense({result.dataType(), {p.sliceLength}});
  auto index = indices.begin();
  for (int64_t i = 0; i < p.updates; ++i) {
    int64_t position = 0;
    for (const int64_t length : p.indexed) position = position * length + normalizeIndex(*index++, length);
    NDArray target = result.view(slice, position * p.sliceLength);
    const NDArray update = arrays.inputs[ScatterProblem::kUpdates].view(slice, i * p.sliceLength);
    target.assign(combine == nullptr
                      ? update
                      : DeclarableOp(*combine).evaluate({&target, &update}, {}, {.helper = "reference"})[0]);
  }
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name, .summary = summary, .minInputs = 3, .maxInputs = 3, .infer = infer, .reference = reference};
}

}  // namespace

ScatterProblem ScatterProblem::from(const OpCall& call) {
  const ScatterMode mode = modeOf(call);
  const TensorDesc& x = mode == ScatterMode::Replace ? call.input(kX) : numberInput(call, kX);
  const TensorDesc& indices = call.input(kIndices);
  const TensorDesc& updates = inputOfType(call, kUpdates, x.dtype);
  if (!isInteger(indices.dtype)) throw badType("the indices must be integers, not {}", indices.dtype);
  Shape expected = indices.shape;
  int64_t depth = 1;
  if (&call.def == &scatter_nd_update::kDef) {
    if (expected.empty()) throw badShape("the indices need a last axis that lists a position");
    depth = expected.back();
    expected.pop_back();
  }
  if (depth > x.rank()) throw badShape("{} has fewer than the {} axes that {} indexes", x, depth, indices);
  const int64_t count = elementCount(expected);
  const Shape slice(x.shape.begin() + depth, x.shape.end());
  expected.append(slice.begin(), slice.end());
  if (updates.shape != expected) throw badShape("the updates must have shape {}, not {}", expected, updates.shape);
  return {mode, {x.shape.begin(), x.shape.begin() + depth}, count, elementCount(slice)};
}

const OpDef scatter_upd::kDef = define("scatter_upd", "x, indices, updates: x with those rows replaced");
const OpDef scatter_add::kDef = define("scatter_add", "x, indices, updates: x with the updates added to those rows");
const OpDef scatter_sub::kDef = define("scatter_sub", "x, indices, updates: x with the updates taken from those rows");
const OpDef scatter_mul::kDef = define("scatter_mul", "x, indices, updates: x with those rows multiplied");
const OpDef scatter_div::kDef = define("scatter_div", "x, indices, updates: x with those rows divided");
const OpDef scatter_max::kDef = define("scatter_max", "x, indices, updates: x with those rows raised to the updates");
const OpDef scatter_min::kDef = define("scatter_min", "x, indices, updates: x with those rows lowered to the updates");
const OpDef scatter_nd_update::kDef =
    define("scatter_nd_update", "x, indices, updates: x with the slices at those positions updated. I: mode = replace");

}  // namespace sd::ops
