#include "ops/declarable/indexing.h"

#include <cstring>

#include "array/strided_loop.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/scatter.h"

namespace sd::ops {
namespace {

const TensorDesc& indicesOf(const OpCall& call) {
  const TensorDesc& indices = call.input(1);
  if (!isInteger(indices.dtype)) throw badType("the indices must be integers, not {}", indices.dtype);
  return indices;
}

TensorTypes inferElements(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const TensorDesc& indices = indicesOf(call);
  const int axis = normalizeAxis(call.args.i(0, 0), x.rank());
  bool fits = indices.rank() == x.rank();
  for (int i = 0; fits && i < x.rank(); ++i) fits = i == axis || indices.shape[i] <= x.shape[i];
  if (!fits) throw badShape("indices {} do not fit inside {} off axis {}", indices.shape, x.shape, axis);
  return {{x.dtype, indices.shape}};
}

// The position in x, in c order, that each index stands for.
std::vector<int64_t> locateElements(const OpCall& call, const ReferenceArrays& arrays) {
  const NDArray& x = arrays.inputs[0];
  const Shape& shape = arrays.inputs[1].shape();
  const int axis = normalizeAxis(call.args.i(0, 0), x.rankOf());
  std::vector<int64_t> positions = arrays.inputs[1].toVector<int64_t>();
  if (positions.empty()) return positions;
  const Strides strides = denseStrides(x.shape());
  Strides offAxis = strides;
  offAxis[axis] = 0;
  const StridedLoop<2> loop(shape, {denseStrides(shape), offAxis});
  loop.forRows(0, loop.rows(), [&](const auto& offsets) {
    for (int64_t i = 0; i < loop.row().size; ++i) {
      int64_t& position = positions[offsets[0] + i * loop.row().strides[0]];
      position = offsets[1] + i * loop.row().strides[1] + normalizeIndex(position, x.shape()[axis]) * strides[axis];
    }
  });
  return positions;
}

void gatherElements(const OpCall& call, const ReferenceArrays& arrays) {
  const int64_t size = sizeOf(call.input(0).dtype);
  std::byte* to = arrays.outputs[0].buffer();
  for (const int64_t position : locateElements(call, arrays)) {
    std::memcpy(to, arrays.inputs[0].buffer() + position * size, size);
    to += size;
  }
}

TensorTypes inferScatter(const OpCall& call) {
  checkInputIs(call, 2, inferElements(call)[0], "the updates");
  const bool replaces = enumArgument(call.args, 1, ScatterMode::Minimum, "the mode") == ScatterMode::Replace;
  if (!replaces && !isArithmetic(call.input(0).dtype)) throw badType("{} can only be replaced", call.input(0));
  return {replaces ? call.input(0) : numberInput(call, 0)};
}

void scatterElements(const OpCall& call, const ReferenceArrays& arrays) {
  const std::vector<int64_t> positions = locateElements(call, arrays);
  const auto flat = [](const NDArray& array) { return array.reshape({array.lengthOf()}); };
  const NDArray x = flat(arrays.inputs[0]);
  const NDArray list =
      NDArray::borrow(positions.data(), TensorDesc::dense({DataType::INT64, {std::ssize(positions), 1}}));
  const NDArray updates = flat(arrays.inputs[2]);
  NDArray result = flat(arrays.outputs[0]);
  const Operand operands[] = {{&x.desc()}, {&list.desc()}, {&updates.desc()}};
  scatter_nd_update::kDef.reference({scatter_nd_update::kDef, {.iArgs = {call.args.i(1, 0)}}, operands},
                                    {std::array{x, list, updates}, {&result, 1}});
}

TensorTypes inferSlices(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  Shape shape = indicesOf(call).shape;
  if (shape.empty()) throw badShape("the indices need a last axis that lists a position");
  const int64_t depth = shape.back();
  shape.pop_back();
  const int64_t batchAxes = inRange(call.args.i(0, 0), 0, std::ssize(shape), "the number of batch axes");
  if (batchAxes + depth > x.rank() || !std::equal(shape.begin(), shape.begin() + batchAxes, x.shape.begin())) {
    throw badShape("indices {} with {} batch axes do not fit {}", call.input(1).shape, batchAxes, x.shape);
  }
  shape.append(x.shape.begin() + batchAxes + depth, x.shape.end());
  return {{x.dtype, shape}};
}

void gatherSlices(const OpCall& call, const ReferenceArrays& arrays) {
  const NDArray& x = arrays.inputs[0];
  const Shape& shape = arrays.inputs[1].shape();
  const int64_t batchAxes = call.args.i(0, 0);
  const int64_t depth = shape.back();
  const int64_t slices = elementCount({shape.begin(), shape.end() - 1});
  const int64_t slicesPerBatch = elementCount({shape.begin() + batchAxes, shape.end() - 1});
  const int64_t sliceBytes = arrays.outputs[0].desc().bytes() / slices;
  const std::vector<int64_t> indices = arrays.inputs[1].toVector<int64_t>();
  for (int64_t i = 0; i < slices; ++i) {
    int64_t position = i / slicesPerBatch;
    for (int64_t j = 0; j < depth; ++j) {
      const int64_t length = x.shape()[batchAxes + j];
      position = position * length + normalizeIndex(indices[i * depth + j], length);
    }
    std::memcpy(arrays.outputs[0].buffer() + i * sliceBytes, x.buffer() + position * sliceBytes, sliceBytes);
  }
}

}  // namespace

const OpDef gather_elements::kDef{
    .name = "gather_elements",
    .summary = "x, indices: one element of x for each index, along an axis. I: axis = 0",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = inferElements,
    .reference = gatherElements,
    .elements = ElementUse::Moves,
};

const OpDef scatter_elements::kDef{
    .name = "scatter_elements",
    .summary = "x, indices, updates: x with one element updated for each index. I: axis = 0, mode = replace",
    .minInputs = 3,
    .maxInputs = 3,
    .infer = inferScatter,
    .reference = scatterElements,
    .elements = ElementUse::Moves,
};

const OpDef gather_nd::kDef{
    .name = "gather_nd",
    .summary = "x, indices: the slices of x at those positions. I: batch axes = 0",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = inferSlices,
    .reference = gatherSlices,
    .elements = ElementUse::Moves,
};

}  // namespace sd::ops
