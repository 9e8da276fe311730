#include "ops/declarable/linalg.h"

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/linalg/factorizations.h"

namespace sd::ops {
namespace {

const TensorDesc& matrixInput(const OpCall& call, size_t i) {
  const TensorDesc& a = floatInput(call, i);
  if (a.rank() < 2) throw badShape("input {} must have at least two axes, but is {}", i, a);
  return a;
}

const TensorDesc& squareInput(const OpCall& call) {
  const TensorDesc& a = matrixInput(call, 0);
  if (a.shape.back() != a.shape[a.rank() - 2]) throw badShape("the matrices must be square, but are {}", a);
  return a;
}

// The type of a's batch with other axes in place of its matrices.
TensorType perMatrix(const TensorType& a, const Shape& axes) {
  TensorType type{a.dtype, leadingAxes(a)};
  for (const int64_t size : axes) type.shape.push_back(size);
  return type;
}

TensorTypes inferSquare(const OpCall& call) { return {squareInput(call)}; }

TensorTypes inferSolve(const OpCall& call) {
  const TensorDesc& a = squareInput(call);
  inputOfType(call, 1, a.dtype);
  const TensorType& b = matrixInput(call, 1);
  if (b != perMatrix(a, {a.shape.back(), b.shape.back()})) {
    throw badShape("b must have a's batch and rows: a is {}, b is {}", a, b);
  }
  return {b};
}

TensorTypes inferQr(const OpCall& call) {
  const TensorDesc& a = matrixInput(call, 0);
  const int64_t m = a.shape[a.rank() - 2], n = a.shape.back();
  const int64_t k = QrArgs::from(call.args).full ? m : std::min(m, n);
  return {perMatrix(a, {m, k}), perMatrix(a, {k, n})};
}

TensorTypes inferSvd(const OpCall& call) {
  const TensorDesc& a = matrixInput(call, 0);
  const int64_t m = a.shape[a.rank() - 2], n = a.shape.back(), k = std::min(m, n);
  const auto [full, vectors] = SvdArgs::from(call.args);
  if (!vectors) return {perMatrix(a, {k})};
  return {perMatrix(a, {k}), perMatrix(a, {m, full ? m : k}), perMatrix(a, {n, full ? n : k})};
}

// Matrices of doubles in c order.
struct Batch {
  explicit Batch(const TensorType& type)
      : count(elementCount(leadingAxes(type))),
        rows(type.shape[type.rank() - 2]),
        columns(type.shape.back()),
        values(type.length()) {}
  explicit Batch(const NDArray& input) : Batch(input.desc()) { values = valuesOf<double>(input); }

  Matrix<double> operator[](int64_t i) { return {values.data() + i * rows * columns, rows, columns, columns, 1}; }

  int64_t count, rows, columns;
  std::vector<double> values;
};

void referenceCholesky(const OpCall& /*call*/, const ReferenceArrays& arrays) {
  Batch a(arrays.inputs[0]);
  for (int64_t i = 0; i < a.count; ++i) {
    factorCholesky(a[i], i);
    a[i].transposed().setUpper(a[i].transposed());
  }
  storeValues(a.values, arrays.outputs[0]);
}

// Without a b, this inverts.
void referenceSolve(const OpCall& call, const ReferenceArrays& arrays) {
  Batch a(arrays.inputs[0]);
  Batch x(arrays.inputs.back());
  for (int64_t i = 0; i < a.count; ++i) {
    if (!call.has(1)) x[i].setIdentity();
    const Matrix<double> lu = call.has(1) && SolveArgs::from(call.args).adjoint ? a[i].transposed() : a[i];
    const std::vector<int> swaps = factorLu(lu);
    checkPivots(lu, call.input(0).dtype, i);
    solveLu(lu, swaps, x[i]);
  }
  storeValues(x.values, arrays.outputs[0]);
}

void referenceDeterminant(const OpCall& /*call*/, const ReferenceArrays& arrays) {
  Batch a(arrays.inputs[0]);
  std::vector<double> results(a.count);
  for (int64_t i = 0; i < a.count; ++i) results[i] = determinantOf(a[i], factorLu(a[i]).data());
  storeValues(results, arrays.outputs[0]);
}

void referenceQr(const OpCall& /*call*/, const ReferenceArrays& arrays) {
  Batch a(arrays.inputs[0]), q(arrays.outputs[0].desc()), r(arrays.outputs[1].desc());
  for (int64_t i = 0; i < a.count; ++i) {
    factorQr(a[i], q[i]);
    r[i].setUpper(a[i]);
  }
  storeValues(q.values, arrays.outputs[0]);
  storeValues(r.values, arrays.outputs[1]);
}

void referenceSvd(const OpCall& call, const ReferenceArrays& arrays) {
  Batch a(arrays.inputs[0]);
  const int64_t k = std::min(a.rows, a.columns);
  const bool vectors = SvdArgs::from(call.args).vectors;
  const bool wide = a.rows < a.columns;
  const size_t longSide = wide ? 2 : 1, shortSide = wide ? 1 : 2;
  Batch u(vectors ? TensorType(arrays.outputs[longSide].desc()) : perMatrix(call.input(0), {0, 0}));
  Batch v(perMatrix(call.input(0), {k, k}));
  std::vector<double> values(a.count * k);
  for (int64_t i = 0; i < a.count; ++i) {
    // Squares of very large or small elements would leave the range of a double.
    const double scale = largestMagnitude(a[i], i);
    if (scale > 0) a[i].fill([&](int64_t row, int64_t column) { return a[i](row, column) / scale; });
    const std::span<double> singular = std::span(values).subspan(i * k, k);
    factorSvd(wide ? a[i].transposed() : a[i], singular.data(), u[i], v[i]);
    for (double& value : singular) value *= scale;
  }
  storeValues(values, arrays.outputs[0]);
  if (!vectors) return;
  storeValues(u.values, arrays.outputs[longSide]);
  storeValues(v.values, arrays.outputs[shortSide]);
}

}  // namespace

const OpDef cholesky::kDef{.name = "cholesky",
                           .summary = "a: the lower triangular l with l l' = a",
                           .infer = inferSquare,
                           .reference = referenceCholesky};
const OpDef solve::kDef{.name = "solve",
                        .summary = "a, b: the x with a x = b. B: adjoint",
                        .minInputs = 2,
                        .maxInputs = 2,
                        .infer = inferSolve,
                        .reference = referenceSolve};
const OpDef matrix_inverse::kDef{
    .name = "matrix_inverse", .summary = "a: its inverse", .infer = inferSquare, .reference = referenceSolve};
const OpDef matrix_determinant::kDef{
    .name = "matrix_determinant",
    .summary = "a: its determinant",
    .infer = [](const OpCall& call) { return TensorTypes{perMatrix(squareInput(call), {})}; },
    .reference = referenceDeterminant};
const OpDef qr::kDef{.name = "qr",
                     .summary = "a: orthonormal q and upper triangular r with q r = a. B: full",
                     .infer = inferQr,
                     .reference = referenceQr};
const OpDef svd::kDef{.name = "svd",
                      .summary = "a: s, and if asked u and v, with u diag(s) v' = a. I: full, vectors",
                      .infer = inferSvd,
                      .reference = referenceSvd};

}  // namespace sd::ops
