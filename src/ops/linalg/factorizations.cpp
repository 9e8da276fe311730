#include "ops/linalg/factorizations.h"

#include <algorithm>

namespace sd::ops {
namespace {

using View = Matrix<double>;

void swapRows(const View& a, int64_t first, int64_t second) {
  for (int64_t column = 0; column < a.columns; ++column) std::swap(a(first, column), a(second, column));
}

void subtractRow(const View& a, int64_t target, int64_t source, double factor, int64_t firstColumn = 0) {
  for (int64_t column = firstColumn; column < a.columns; ++column) a(target, column) -= factor * a(source, column);
}

double columnNorm(const View& a, int64_t column, int64_t firstRow = 0) {
  double norm = 0;
  for (int64_t row = firstRow; row < a.rows; ++row) norm = std::hypot(norm, a(row, column));
  return norm;
}

// Mirrors the columns in the plane normal to a vector of length 1, or leaves them alone if it is zero.
void reflect(const View& a, const std::vector<double>& normal) {
  for (int64_t column = 0; column < a.columns; ++column) {
    double along = 0;
    for (int64_t row = 0; row < a.rows; ++row) along += normal[row] * a(row, column);
    for (int64_t row = 0; row < a.rows; ++row) a(row, column) -= 2 * along * normal[row];
  }
}

// Turns two columns of a until they are orthogonal, and those of v with them. False if they already were.
bool orthogonalize(const View& a, const View& v, int64_t p, int64_t q) {
  double pp = 0, qq = 0, pq = 0;
  for (int64_t row = 0; row < a.rows; ++row) {
    pp += a(row, p) * a(row, p);
    qq += a(row, q) * a(row, q);
    pq += a(row, p) * a(row, q);
  }
  if (std::abs(pq) <= 0x1p-50 * std::sqrt(pp * qq)) return false;
  const double angle = std::atan(2 * pq / (pp - qq)) / 2;
  const double cosine = std::cos(angle), sine = std::sin(angle);
  for (const View& x : {a, v}) {
    for (int64_t row = 0; row < x.rows; ++row) {
      const double first = x(row, p);
      x(row, p) = cosine * first + sine * x(row, q);
      x(row, q) = cosine * x(row, q) - sine * first;
    }
  }
  return true;
}

}  // namespace

void factorCholesky(const View& a, int64_t matrix) {
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t column = 0; column <= row; ++column) {
      double rest = a(row, column);
      for (int64_t k = 0; k < column; ++k) rest -= a(row, k) * a(column, k);
      if (column == row && rest <= 0) throw notPositiveDefinite(matrix, row);
      a(row, column) = column == row ? std::sqrt(rest) : rest / a(column, column);
    }
  }
}

std::vector<int> factorLu(const View& a) {
  std::vector<int> swaps;
  for (int64_t i = 0; i < a.rows; ++i) {
    int64_t pivot = i;
    for (int64_t row = i; row < a.rows; ++row) {
      if (std::abs(a(row, i)) > std::abs(a(pivot, i)) || std::isnan(a(row, i))) pivot = row;
    }
    swaps.push_back(static_cast<int>(pivot + 1));
    swapRows(a, i, pivot);
    if (a(i, i) == 0) continue;
    for (int64_t row = i + 1; row < a.rows; ++row) subtractRow(a, row, i, a(row, i) /= a(i, i), i + 1);
  }
  return swaps;
}

void solveLu(const View& lu, const std::vector<int>& swaps, const View& b) {
  for (int64_t i = 0; i < lu.rows; ++i) swapRows(b, i, swaps[i] - 1);
  for (int64_t i = 0; i < lu.rows; ++i) {
    for (int64_t k = 0; k < i; ++k) subtractRow(b, i, k, lu(i, k));
  }
  for (int64_t i = lu.rows; i-- > 0;) {
    for (int64_t k = i + 1; k < lu.rows; ++k) subtractRow(b, i, k, lu(i, k));
    for (int64_t column = 0; column < b.columns; ++column) b(i, column) /= lu(i, i);
  }
}

void factorQr(const View& a, const View& q) {
  std::vector<std::vector<double>> normals;
  for (int64_t i = 0; i < std::min(a.rows, a.columns); ++i) {
    std::vector<double>& normal = normals.emplace_back(a.rows);
    for (int64_t row = i; row < a.rows; ++row) normal[row] = a(row, i);
    normal[i] += std::copysign(columnNorm(a, i, i), normal[i]);
    const double length = columnNorm({normal.data(), a.rows, 1, 1, 1}, 0);
    if (length == 0) continue;
    for (double& element : normal) element /= length;
    reflect(a, normal);
  }
  q.setIdentity();
  for (size_t i = normals.size(); i-- > 0;) reflect(q, normals[i]);
  makeDiagonalPositive(q, a);
}

// One-sided Jacobi: once the columns are orthogonal, their lengths are the singular values.
void factorSvd(const View& a, double* values, const View& u, const View& v) {
  constexpr int kMaxSweeps = 60;  // convergence is quadratic; only rounding noise is still turning by then
  v.setIdentity();
  bool turned = true;
  for (int sweep = 0; turned && sweep < kMaxSweeps; ++sweep) {
    turned = false;
    for (int64_t p = 0; p < a.columns; ++p) {
      for (int64_t q = p + 1; q < a.columns; ++q) turned |= orthogonalize(a, v, p, q);
    }
  }
  for (int64_t i = 0; i < a.columns; ++i) values[i] = columnNorm(a, i);
  for (int64_t i = 0; i < a.columns; ++i) {
    const int64_t largest = std::max_element(values + i, values + a.columns) - values;
    std::swap(values[i], values[largest]);
    for (const View& x : {a, v}) swapRows(x.transposed(), i, largest);
  }
  // This scales the columns to length 1, and completes them where a has too few or they vanish.
  if (u.columns > 0) factorQr(a, u);
}

}  // namespace sd::ops
