#pragma once

#include "array/shape.h"

namespace sd::cpu {

/// Where matrix `index` of a batch starts, counting in c order. The batch's axes lead `strides`.
inline int64_t batchOffset(const Shape& batch, const Strides& strides, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = batch.size(); index > 0 && axis-- > 0; index /= batch[axis]) {
    offset += index % batch[axis] * strides[axis];
  }
  return offset;
}

/// The strides of a batch of matrices. Those of axes of length 1 mean nothing, so they are given the handiest value.
struct MatrixStrides {
  Strides batch;
  int64_t row = 0;
  int64_t column = 1;

  MatrixStrides() = default;
  explicit MatrixStrides(const TensorDesc& matrices)
      : batch(matrices.strides.begin(), matrices.strides.end() - 2),
        row(matrices.shape[batch.size()] == 1 ? 1 : matrices.strides[batch.size()]),
        column(matrices.shape.back() == 1 ? 1 : matrices.strides.back()) {}

  void transpose() { std::swap(row, column); }
};

}  // namespace sd::cpu
