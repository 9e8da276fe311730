#include "ops/declarable/matmul.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

Shape batchOf(const TensorDesc& operand) {
  return {operand.shape.begin(), operand.shape.begin() + std::max(operand.rank() - 2, 0)};
}

// `operand` as [batch..., rows, columns]. The last two axes' strides are given, and the others broadcast.
TensorDesc matrixView(const TensorDesc& operand, const Shape& batch, int64_t rows, int64_t columns, int64_t rowStride,
                      int64_t columnStride) {
  TensorDesc view{{operand.dtype, batch}, Strides(batch.size())};
  for (int own = operand.rank() - 3, axis = view.rank() - 1; own >= 0; --own, --axis) {
    if (operand.shape[own] == batch[axis]) view.strides[axis] = operand.strides[own];
  }
  view.shape.push_back(rows);
  view.shape.push_back(columns);
  view.strides.push_back(rowStride);
  view.strides.push_back(columnStride);
  return view;
}

// The axes of an operand's rows and columns.
std::array<int, 2> matrixAxes(const TensorDesc& operand, bool transposed) {
  const int last = operand.rank() - 1;
  if (last == 0) return {0, 0};
  return transposed ? std::array{last, last - 1} : std::array{last - 1, last};
}

// T is double, or uint64_t so that integers wrap.
template <typename T>
void multiply(const OpCall& call, const ReferenceArrays& arrays) {
  const MatmulProblem p = MatmulProblem::from(call);
  const auto factor = [](double value) {
    return std::is_integral_v<T> ? static_cast<T>(convertElement<int64_t>(value)) : static_cast<T>(value);
  };
  const auto x = valuesOf<T>(arrays.inputs[MatmulArgs::kX], p.viewX(call.input(MatmulArgs::kX)));
  const auto y = valuesOf<T>(arrays.inputs[MatmulArgs::kY], p.viewY(call.input(MatmulArgs::kY)));
  std::vector<T> z(arrays.outputs[0].lengthOf());
  for (int64_t row = 0; row < elementCount(p.batch) * p.m; ++row) {
    for (int64_t k = 0; k < p.k; ++k) {
      const T* yRow = y.data() + (row / p.m * p.k + k) * p.n;
      for (int64_t column = 0; column < p.n; ++column) z[row * p.n + column] += x[row * p.k + k] * yRow[column];
    }
  }
  for (T& value : z) value *= factor(p.args.alpha);
  for (const auto& [input, scale] : {std::pair{MatmulArgs::kAddend, p.args.beta}, {MatmulArgs::kBias, 1.0}}) {
    if (!call.has(input) || scale == 0) continue;
    const auto terms = valuesOf<T>(arrays.inputs[input], p.viewResult(call.input(input)));
    for (size_t i = 0; i < z.size(); ++i) z[i] += factor(scale) * terms[i];
  }
  NDArray& result = arrays.outputs[0];
  if constexpr (std::is_floating_point_v<T>) {
    for (T& value : z) value = activate(p.args.activation, value);
  }
  storeValues(z, result.view(p.viewResult(result.desc())));
  if (std::is_floating_point_v<T> || !p.args.activation) return;
  // Integers wrap first, and those that a clamp leaves alone stay exact.
  for (int64_t i = 0; i < result.lengthOf(); ++i) {
    const double activated = activate(p.args.activation, result.e<double>(i));
    if (activated != result.e<double>(i)) result.p(i, activated);
  }
}

}  // namespace

MatmulArgs MatmulArgs::from(const OpArgs& args) {
  return {args.i(0, 0) != 0, args.i(1, 0) != 0, args.i(2, 0) != 0,
          args.t(0, 1),      args.t(1, 0),      activationArgument(args, 3, 2)};
}

OpArgs MatmulArgs::encode() const {
  return {.iArgs = {transposeX, transposeY, transposeResult, static_cast<int64_t>(activation.kind)},
          .tArgs = {alpha, beta, activation.alpha, activation.beta}};
}

MatmulProblem MatmulProblem::of(const TensorDesc& x, const TensorDesc& y, const MatmulArgs& args) {
  if (x.rank() == 0 || y.rank() == 0) throw badShape("a scalar is no matrix: x is {}, y is {}", x, y);
  MatmulProblem p{.args = args, .xIsVector = x.rank() == 1, .yIsVector = y.rank() == 1};
  const auto [xRows, xColumns] = matrixAxes(x, p.args.transposeX);
  const auto [yRows, yColumns] = matrixAxes(y, p.args.transposeY);
  p.k = x.shape[xColumns];
  if (p.k != y.shape[yRows]) throw badShape("inner sizes differ: x is {}, y is {}", x, y);
  p.resultShape = p.batch = broadcastShapes(batchOf(x), batchOf(y));
  if (!p.xIsVector) p.resultShape.push_back(p.m = x.shape[xRows]);
  if (!p.yIsVector) {
    p.resultShape.insertAt(p.args.transposeResult ? p.batch.size() : p.resultShape.size(), p.n = y.shape[yColumns]);
  }
  return p;
}

MatmulProblem MatmulProblem::from(const OpCall& call) {
  const TensorDesc& x = numberInput(call, MatmulArgs::kX);
  const TensorDesc& y = inputOfType(call, MatmulArgs::kY, x.dtype);
  MatmulProblem p = of(x, y, MatmulArgs::from(call.args));
  if (isInteger(x.dtype) && (std::trunc(p.args.alpha) != p.args.alpha || std::trunc(p.args.beta) != p.args.beta)) {
    throw unsupported("integers need a whole alpha and beta, not {} and {}", p.args.alpha, p.args.beta);
  }
  for (const size_t i : {MatmulArgs::kAddend, MatmulArgs::kBias}) {
    if (!call.has(i)) continue;
    checkBroadcastsTo(inputOfType(call, i, x.dtype).shape, p.resultShape,
                      i == MatmulArgs::kBias ? "the bias" : "the addend");
  }
  return p;
}

TensorDesc MatmulProblem::viewX(const TensorDesc& x) const {
  const auto [rows, columns] = matrixAxes(x, args.transposeX);
  return matrixView(x, batch, m, k, xIsVector ? 0 : x.strides[rows], x.strides[columns]);
}

TensorDesc MatmulProblem::viewY(const TensorDesc& y) const {
  const auto [rows, columns] = matrixAxes(y, args.transposeY);
  return matrixView(y, batch, k, n, y.strides[rows], yIsVector ? 0 : y.strides[columns]);
}

TensorDesc MatmulProblem::viewResult(const TensorDesc& result) const {
  TensorDesc view = result.shape == resultShape ? result : result.broadcastTo(resultShape);
  const size_t rows = batch.size();
  if (args.transposeResult && !xIsVector && !yIsVector) std::swap(view.strides[rows], view.strides[rows + 1]);
  if (xIsVector) view.strides.insertAt(rows, 0);
  if (yIsVector) view.strides.push_back(0);
  view.shape.resize(rows + 2);
  view.shape[rows] = m;
  view.shape[rows + 1] = n;
  return view;
}

const OpDef matmul::kDef{
    .name = "matmul",
    .summary = "x, y, addend?, bias?: alpha x y + beta addend + bias. I: transposeX, transposeY, transposeResult",
    .minInputs = 2,
    .maxInputs = 4,
    .infer =
        [](const OpCall& call) { return TensorTypes{{call.input(0).dtype, MatmulProblem::from(call).resultShape}}; },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          (isFloating(call.input(0).dtype) ? multiply<double> : multiply<uint64_t>)(call, arrays);
        },
    .accumulatorInput =
        [](const OpArgs& args) { return args.t(1, 0) != 0 ? static_cast<int>(MatmulArgs::kAddend) : -1; },
};

}  // namespace sd::ops
