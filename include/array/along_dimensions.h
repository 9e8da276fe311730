#pragma once

#include "array/ndarray.h"

// ND4J's tensors along dimensions: views that span some axes of an array, one for each position on the others. The
// spanned axes keep the array's order, however they are listed, and the views are numbered in c order.
namespace sd {

/// How many such views there are.
int64_t tensorsAlongDimension(const NDArray& array, const AxisOrder& axes);
/// One of them: of a matrix, {1} gives a row and {0} a column.
NDArray tensorAlongDimension(const NDArray& array, int64_t index, const AxisOrder& axes);
std::vector<NDArray> allTensorsAlongDimension(const NDArray& array, const AxisOrder& axes);

}  // namespace sd
