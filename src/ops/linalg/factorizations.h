#pragma once

#include <vector>

#include "ops/linalg/matrix.h"

// Textbook algorithms for the reference kernels. Each overwrites `a`.
namespace sd::ops {

/// Leaves l in the lower triangle. `matrix` is the place in the batch, for errors.
void factorCholesky(const Matrix<double>& a, int64_t matrix);
/// LU with partial pivoting. Returns the row exchanges as determinantOf() takes them.
std::vector<int> factorLu(const Matrix<double>& a);
/// Replaces b by the solution.
void solveLu(const Matrix<double>& lu, const std::vector<int>& swaps, const Matrix<double>& b);
/// Leaves r in the upper triangle, and fills as many columns of q as it has.
void factorQr(const Matrix<double>& a, const Matrix<double>& q);
/// For an `a` with at least as many rows as columns. `v` is square; `u` may have no columns.
void factorSvd(const Matrix<double>& a, double* values, const Matrix<double>& u, const Matrix<double>& v);

}  // namespace sd::ops
