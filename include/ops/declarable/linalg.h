#pragma once

#include "ops/declarable/declarable_op.h"

// These ops take floating-point matrices in the last two axes, and any leading axes as a batch.
namespace sd::ops {

/// a [n,n]: the lower triangular l with l l' = a. Only a's lower triangle is read. Throws unless a is positive
/// definite.
SD_DECLARE_OP(cholesky);
/// a [n,n], b [n,r]: the x with a x = b. Throws if a is singular, which is when a pivot is lost in rounding errors.
SD_DECLARE_OP(solve);
/// a [n,n]: its inverse. Throws if a is singular.
SD_DECLARE_OP(matrix_inverse);
/// a [n,n]: one number per matrix.
SD_DECLARE_OP(matrix_determinant);
/// a [m,n] gives q [m,k] with orthonormal columns and upper triangular r [k,n], where k = min(m, n) and q r = a.
/// r's diagonal is never negative.
SD_DECLARE_OP(qr);
/// a [m,n] gives s [k] in falling order, and if asked u [m,k] and v [n,k] with u diag(s) v' = a. The sign of each pair
/// of singular vectors is up to the kernel. Throws if a is not finite.
SD_DECLARE_OP(svd);

struct SolveArgs {
  /// Solves a' x = b instead.
  bool adjoint = false;

  /// B: adjoint.
  static SolveArgs from(const OpArgs& args) { return {args.b(0, false)}; }
  OpArgs encode() const { return {.bArgs = {adjoint}}; }
};

struct QrArgs {
  /// q is [m,m] and r is [m,n].
  bool full = false;

  /// B: full.
  static QrArgs from(const OpArgs& args) { return {args.b(0, false)}; }
  OpArgs encode() const { return {.bArgs = {full}}; }
};

struct SvdArgs {
  /// u is [m,m] and v is [n,n].
  bool full = false;
  /// Gives u and v as well as s.
  bool vectors = false;

  /// I: full, vectors. libnd4j's third argument tunes its algorithm, and is ignored.
  static SvdArgs from(const OpArgs& args) { return {args.i(0, 0) != 0, args.i(1, 0) != 0}; }
  OpArgs encode() const { return {.iArgs = {full, vectors}}; }
};

}  // namespace sd::ops
