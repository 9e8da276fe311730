#pragma once

#include <cmath>
#include <span>

#include "array/error.h"
#include "array/shape.h"

// What the reference kernels and LAPACK's share, so that both have the same conventions and errors.
namespace sd::ops {

template <typename T>
struct Matrix {
  T* data;
  int64_t rows, columns;
  int64_t rowStride, columnStride;

  T& operator()(int64_t row, int64_t column) const { return data[row * rowStride + column * columnStride]; }
  Matrix transposed() const { return {data, columns, rows, columnStride, rowStride}; }

  /// Sets each element to value(row, column).
  template <typename Value>
  void fill(const Value& value) const {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) (*this)(row, column) = value(row, column);
    }
  }
  void setIdentity() const {
    fill([](int64_t row, int64_t column) { return row == column; });
  }
  /// Copies the upper triangle of `source`, and clears the rest.
  void setUpper(const Matrix& source) const {
    fill([&](int64_t row, int64_t column) { return row <= column ? source(row, column) : 0; });
  }
};

/// The axes before the matrices.
inline Shape leadingAxes(const TensorType& matrices) { return {matrices.shape.begin(), matrices.shape.end() - 2}; }

inline Error notPositiveDefinite(int64_t matrix, int64_t row) {
  return badArgument("matrix {} is not positive definite: the pivot of row {} is not positive", matrix, row);
}

/// Throws if a pivot of an LU factorisation is no larger than the rounding error of the terms that were subtracted
/// from it. Unlike a fixed threshold, this accepts matrices that are only badly scaled.
template <typename T>
void checkPivots(const Matrix<T>& lu, DataType type, int64_t matrix) {
  const double roundoff = type == DataType::DOUBLE ? 0x1p-51 : 0x1p-22;
  for (int64_t i = 0; i < lu.rows; ++i) {
    double noise = 0;
    for (int64_t k = 0; k < i; ++k) noise += roundoff * std::abs(lu(i, k) * lu(k, i));
    if (std::abs(lu(i, i)) <= noise) throw badArgument("matrix {} is singular: column {} has no pivot", matrix, i);
  }
}

/// Row i was exchanged with row swaps[i], which counts from 1 as in LAPACK.
template <typename T>
T determinantOf(const Matrix<T>& lu, const int* swaps) {
  long double product = 1;  // for its range: a partial product may overflow where the whole does not
  for (int64_t i = 0; i < lu.rows; ++i) product *= swaps[i] == i + 1 ? lu(i, i) : -lu(i, i);
  return static_cast<T>(product);
}

template <typename T>
void makeDiagonalPositive(const Matrix<T>& q, const Matrix<T>& r) {
  for (int64_t i = 0; i < std::min(r.rows, r.columns); ++i) {
    if (!(r(i, i) < 0)) continue;
    for (int64_t column = i; column < r.columns; ++column) r(i, column) = -r(i, column);
    for (int64_t row = 0; row < q.rows; ++row) q(row, i) = -q(row, i);
  }
}

/// Throws if an element is not finite.
template <typename T>
T largestMagnitude(const Matrix<T>& a, int64_t matrix) {
  T largest = 0;
  for (int64_t column = 0; column < a.columns; ++column) {
    for (int64_t row = 0; row < a.rows; ++row) {
      if (!std::isfinite(a(row, column))) {
        throw badArgument("matrix {} is not finite: element [{},{}] is {}", matrix, row, column, a(row, column));
      }
      largest = std::max(largest, std::abs(a(row, column)));
    }
  }
  return largest;
}

}  // namespace sd::ops
