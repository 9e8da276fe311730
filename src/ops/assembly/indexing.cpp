#include "ops/declarable/indexing.h"

#include <cstring>

#include "array/strided_loop.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"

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

void gatherElements(const OpCall& call, const ReferenceArrays& arrays) {
  const NDArray& x = arrays.inputs[0];
  const NDArray& result = arrays.outputs[0];
  const int axis = normalizeAxis(call.args.i(0, 0), x.rankOf());
  const std::vector<int64_t> indices = arrays.inputs[1].toVector<int64_t>();
  const int64_t size = sizeOf(x.dataType());
  Strides offAxis = x.strides();
  offAxis[axis] = 0;
  const StridedLoop<2> loop(result.shape(), {result.strides(), offAxis});
  loop.forRows(0, loop.rows(), [&](const auto& offsets) {
    for (int64_t i = 0; i < loop.row().size; ++i) {
      const int64_t to = offsets[0] + i * loop.row().strides[0];
      const int64_t along = normalizeIndex(indices[to], x.shape()[axis]) * x.strides()[axis];
      std::memcpy(result.buffer() + to * size, x.buffer() + (offsets[1] + i * loop.row().strides[1] + along) * size,
                  size);
    }
  });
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
