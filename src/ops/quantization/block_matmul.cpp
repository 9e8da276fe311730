#include "ops/declarable/block_matmul.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

using enum BlockMatmulArgs::Input;
using enum DataType;
using Table = BlockMatmulProblem::Table;

Table matrixTable(const TensorDesc& given, const BlockMatmulProblem& p) {
  const int columnAxis = p.depthFirst ? 1 : 0;
  return {given.dtype, given.strides[columnAxis], given.strides[1 - columnAxis], p.bits};
}

Table parameterTable(const TensorDesc& given, const BlockMatmulProblem& p, std::string_view what) {
  const int64_t blocks = ceilDiv(p.depth, p.blockSize);
  if (given.length() == 1 && (given.dtype == FLOAT32 || p.bits == 8)) return {given.dtype};
  if (given.rank() == 1 && given.length() == p.columns && (given.dtype == FLOAT32 || p.bits == 8)) {
    return {given.dtype, given.strides[0]};
  }
  const int64_t stored = given.dtype == FLOAT32 ? blocks : ceilDiv(blocks * p.bits, 8);
  const Shape expected{p.depthFirst ? stored : p.columns, p.depthFirst ? p.columns : stored};
  if (given.shape != expected) throw badShape("{} must have shape {}, not {}", what, expected, given.shape);
  return matrixTable(given, p);
}

// In f32, as the kernels do it, since another rounding would give other levels.
void roundToBytes(std::span<double> group) {
  float largest = 0;
  for (const double value : group)
    largest = std::isfinite(value) ? std::max(largest, std::abs(static_cast<float>(value))) : NAN;
  const float factor = largest > 1e-30F ? 127 / largest : 0;
  for (double& value : group) value = std::nearbyint(static_cast<float>(value) * factor) * (largest / 127);
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  if (arrays.outputs[0].isEmpty()) return;
  SmallVector<Operand> dense(call.inputs.size());
  for (size_t i = 0; i < dense.size(); ++i) {
    if (call.has(i)) dense[i] = {&arrays.inputs[i].desc()};
  }
  const auto p = BlockMatmulProblem::from({call.def, call.args, dense});
  const auto termOf = [&](size_t i) {
    return call.has(i) ? valuesOf<double>(arrays.inputs[i], p.resultShape) : std::vector<double>(p.rows * p.columns);
  };
  std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  for (int64_t row = 0; p.roundsX && row < p.rows; ++row) {
    for (int64_t i = 0; i < p.depth; i += p.groupDepth()) {
      roundToBytes(std::span(x).subspan(row * p.depth + i, std::min(p.groupDepth(), p.depth - i)));
    }
  }
  const std::vector<double> bias = termOf(kBias);
  std::vector<double> y = termOf(kAddend);
  for (int64_t column = 0; column < p.columns; ++column) {
    for (int64_t i = 0; i < p.depth; ++i) {
      const int64_t block = i / p.blockSize;
      const double zero =
          call.has(kZeros) ? p.zeros.at(arrays.inputs[kZeros].buffer(), column, block) : static_cast<double>(p.zero);
      const double weight = (p.weights.at(arrays.inputs[kWeights].buffer(), column, i) - zero) *
                            p.scales.at(arrays.inputs[kScales].buffer(), column, block);
      for (int64_t row = 0; row < p.rows; ++row) y[row * p.columns + column] += x[row * p.depth + i] * weight;
    }
  }
  for (size_t i = 0; i < y.size(); ++i) y[i] = activate(p.activation, y[i] + bias[i]);
  storeValues(y, arrays.outputs[0]);
}

}  // namespace

BlockMatmulArgs BlockMatmulArgs::from(const OpArgs& args) {
  const int64_t bits = args.i(2, 8);
  if (bits != 2 && bits != 4 && bits != 8) throw badArgument("levels have 2, 4 or 8 bits, not {}", bits);
  return {inRange(args.i(0, 0), 0, kMaxElements, "the depth"),
          inRange(args.i(1, 0), 0, kMaxElements, "the block size"),
          bits,
          inRange(args.i(3, 0), -128, 255, "the zero point"),
          args.i(4, 0) != 0,
          args.i(5, 0) != 0,
          activationArgument(args, 6, 0)};
}

OpArgs BlockMatmulArgs::encode() const {
  return {.iArgs = {depth, blockSize, bits, zero, depthFirst, roundsX, static_cast<int64_t>(activation.kind)},
          .tArgs = {activation.alpha, activation.beta}};
}

float Table::at(const std::byte* data, int64_t column, int64_t position) const {
  if (type == FLOAT32) {
    float value = 0;
    std::memcpy(&value, data + (column * columnStride + position * stride) * int64_t{sizeof(value)}, sizeof(value));
    return value;
  }
  const auto byte = static_cast<uint8_t>(data[column * columnStride + position * bits / 8 * stride]);
  if (isSigned()) return static_cast<int8_t>(byte);
  return static_cast<float>(byte >> position * bits % 8 & ((1 << bits) - 1));
}

BlockMatmulProblem BlockMatmulProblem::from(const OpCall& call) {
  BlockMatmulProblem p{BlockMatmulArgs::from(call.args)};
  if (p.blockSize == 0) p.blockSize = std::max<int64_t>(p.depth, 1);
  const TensorDesc& x = inputOfType(call, kX, FLOAT32);
  const TensorDesc& w = call.input(kWeights);
  if (x.rank() == 0 || x.shape.back() != p.depth) throw badShape("x must have rows of {}, not be {}", p.depth, x);
  if (p.bits == 8 ? !holdsLevels(w.dtype) : w.dtype != UINT8) {
    throw badType("the weights cannot be {}-bit levels in {}", p.bits, w.dtype);
  }
  if (w.rank() != 2 || w.shape[p.depthFirst ? 0 : 1] < ceilDiv(p.depth * p.bits, 8)) {
    throw badShape("the weights must be a matrix with {} levels of {} bits for each column, not {}", p.depth, p.bits,
                   w);
  }
  p.columns = w.shape[p.depthFirst ? 1 : 0];
  p.weights = matrixTable(w, p);
  p.scales = parameterTable(inputOfType(call, kScales, FLOAT32), p, "the scales");
  if (call.has(kZeros)) {
    const TensorDesc& zeros = call.input(kZeros);
    if (zeros.dtype != FLOAT32 && zeros.dtype != w.dtype) {
      throw badType("the zero points must hold f32 or {}, not {}", w.dtype, zeros.dtype);
    }
    p.zeros = parameterTable(zeros, p, "the zero points");
  }
  p.resultShape = x.shape;
  p.resultShape.back() = 1;
  p.rows = elementCount(p.resultShape);
  p.resultShape.back() = p.columns;
  checkInputIs(call, kBias, {FLOAT32, {p.columns}}, "the bias");
  checkInputIs(call, kAddend, {FLOAT32, p.resultShape}, "the addend");
  return p;
}

int64_t BlockMatmulProblem::groupDepth() const {
  return blockSize >= depth ? std::min(roundUp(depth, kBlockSizeUnit), kLongestGroup)
                            : std::gcd(blockSize, kLongestGroup);
}

const OpDef block_matmul::kDef{
    .name = "block_matmul",
    .summary = "x, w, scales, zeros?, bias?, addend?: a matmul of f32 rows by weights that are quantized in blocks",
    .minInputs = 3,
    .maxInputs = kInputCount,
    .infer = [](const OpCall& call) { return TensorTypes{{FLOAT32, BlockMatmulProblem::from(call).resultShape}}; },
    .reference = reference,
    .elements = ElementUse::Narrow,
};

}  // namespace sd::ops
