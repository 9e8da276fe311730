#include "ops/declarable/quantized.h"

#include <algorithm>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

using enum QuantizedProblem::Input;

uint8_t requantize(int32_t sum, const QuantizedGemmArgs& form) {
  const __int128_t half = form.shift > 0 ? __int128_t{1} << (form.shift - 1) : 0;
  const __int128_t value = ((__int128_t{sum} + form.sumOffset) * form.multiplier + half) >> form.shift;
  return static_cast<uint8_t>(std::clamp<__int128_t>(value, 0, UINT8_MAX));
}

// The elements of a view on input x or y, less their zero points and plus `offset`. They are unsigned so as to wrap.
std::vector<uint32_t> centred(const OpCall& call, const ReferenceArrays& arrays, const QuantizedProblem& p,
                              size_t input, const TensorDesc& view, int32_t offset) {
  std::vector<uint32_t> values = valuesOf<uint32_t>(arrays.inputs[input], view);
  for (uint32_t& value : values) value += static_cast<uint32_t>(offset);
  const size_t zero = input == kX ? kXZero : kYZero;
  if (!call.has(zero)) return values;
  const auto zeroPoints =
      valuesOf<uint32_t>(arrays.inputs[zero], p.viewZeroPoints(zero, call.input(zero)).broadcastTo(view.shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] -= zeroPoints[i];
  return values;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const QuantizedProblem p = QuantizedProblem::from(call);
  const auto x = centred(call, arrays, p, kX, p.viewX(call.input(kX)), p.form.lhsOffset);
  const auto y = centred(call, arrays, p, kY, p.viewY(call.input(kY)), p.form.rhsOffset);
  std::vector<uint32_t> sums(arrays.outputs[0].lengthOf());
  for (int64_t row = 0; row < elementCount(p.batch) * p.m; ++row) {
    for (int64_t k = 0; k < p.k; ++k) {
      const uint32_t factor = x[row * p.k + k];
      const uint32_t* yRow = y.data() + (row / p.m * p.k + k) * p.n;
      for (int64_t column = 0; column < p.n; ++column) sums[row * p.n + column] += factor * yRow[column];
    }
  }
  const NDArray& result = arrays.outputs[0];
  for (size_t i = 0; i < sums.size(); ++i) {
    const auto sum = static_cast<int32_t>(sums[i]);
    switch (p.form.output) {
      case QuantizedOutput::Int32: result.bufferAsT<int32_t>()[i] = sum; break;
      case QuantizedOutput::Float: result.bufferAsT<float>()[i] = static_cast<float>(sum) * p.form.scale; break;
      case QuantizedOutput::Uint8: result.bufferAsT<uint8_t>()[i] = requantize(sum, p.form); break;
    }
  }
}

TensorTypes infer(const OpCall& call) {
  constexpr DataType kTypes[] = {DataType::INT32, DataType::FLOAT32, DataType::UINT8};
  const QuantizedProblem p = QuantizedProblem::from(call);
  return {{kTypes[static_cast<int>(p.form.output)], p.resultShape}};
}

}  // namespace

QuantizedGemmArgs QuantizedGemmArgs::from(const OpArgs& args) {
  const auto word = [&](size_t i, std::string_view what) {
    return static_cast<int32_t>(inRange(args.i(i, 0), INT32_MIN, INT32_MAX, what));
  };
  return {word(0, "lhsOffset"),
          word(1, "rhsOffset"),
          static_cast<QuantizedOutput>(inRange(args.i(2, 0), 0, 2, "the output form")),
          word(3, "sumOffset"),
          static_cast<int32_t>(inRange(args.i(4, 1), -INT32_MAX, INT32_MAX, "the multiplier")),
          static_cast<int>(inRange(args.i(5, 0), 0, 63, "the shift")),
          static_cast<float>(args.t(0, 1))};
}

OpArgs QuantizedGemmArgs::encode() const {
  return {.iArgs = {lhsOffset, rhsOffset, static_cast<int64_t>(output), sumOffset, multiplier, shift},
          .tArgs = {scale}};
}

QuantizedProblem QuantizedProblem::from(const OpCall& call) {
  if (&call.def == &quantized_gemm::kDef) {
    const TensorDesc& a = inputOfType(call, kX, DataType::UINT8);
    const TensorDesc& b = inputOfType(call, kY, DataType::UINT8);
    if (a.rank() != 2 || b.rank() != 2) throw badShape("a must be [m,k] and b [n,k], but they are {} and {}", a, b);
    return {of(a, b, {.transposeY = true}), QuantizedGemmArgs::from(call.args)};
  }
  QuantizedProblem p{of(call.input(kX), call.input(kY), {})};
  for (const auto& [matrix, zero] : {std::pair{kX, kXZero}, {kY, kYZero}}) {
    const DataType type = call.input(matrix).dtype;
    if (type != DataType::UINT8 && type != DataType::INT8) {
      throw badType("input {} must be u8 or i8, but is {}", size_t{matrix}, call.input(matrix));
    }
    if (call.has(zero)) p.viewZeroPoints(zero, inputOfType(call, zero, type));
  }
  return p;
}

TensorDesc QuantizedProblem::viewZeroPoints(size_t input, TensorDesc zeroPoints) const {
  Shape shape = batch;
  shape.push_back(input == kXZero ? m : 1);
  shape.push_back(input == kXZero ? 1 : n);
  if (input == kXZero && zeroPoints.rank() == 1) {
    zeroPoints.shape.push_back(1);
    zeroPoints.strides.push_back(0);
  }
  checkBroadcastsTo(zeroPoints.shape, shape, input == kXZero ? "the zero point of x" : "the zero point of y");
  return zeroPoints.broadcastTo(shape);
}

const OpDef quantized_gemm::kDef{
    .name = "quantized_gemm",
    .summary =
        "a u8[m,k], b u8[n,k]: sums of (a + lhsOffset)(b + rhsOffset). I: lhsOffset, rhsOffset, output (0 i32, 1 f32, "
        "2 u8), sumOffset, multiplier, shift. T: scale",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = infer,
    .reference = reference,
};

const OpDef matmul_integer::kDef{
    .name = "matmul_integer",
    .summary = "x, y, xZero?, yZero?: (x - xZero)(y - yZero) in i32, from u8 or i8",
    .minInputs = 2,
    .maxInputs = 4,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
