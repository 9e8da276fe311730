#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/quantized.h"
#include "ops/quantization/narrow.h"

namespace sd::ops {
namespace {

using enum QuantizeArgs::Input;

void checkParameters(const OpCall& call) {
  const QuantizeArgs args = QuantizeArgs::from(call.args);
  const Shape& shape = call.input(kX).shape;
  for (const size_t i : {kScale, kZero}) {
    if (!call.has(i) || call.input(i).length() == 1) continue;
    const int axis = normalizeAxis(args.axis, std::ssize(shape));
    Shape expected = args.blockSize == 0 ? Shape{shape[axis]} : shape;
    if (args.blockSize != 0) expected[axis] = ceilDiv(shape[axis], args.blockSize);
    checkInputIs(call, i, {call.input(i).dtype, expected}, i == kScale ? "the scale" : "the zero point");
  }
}

// The scale or the zero point of each element of x.
std::vector<double> spread(const OpCall& call, const ReferenceArrays& arrays, size_t input) {
  const QuantizeArgs args = QuantizeArgs::from(call.args);
  const TensorDesc& x = call.input(kX);
  if (!call.has(input)) return std::vector<double>(x.length());
  const NDArray given = arrays.inputs[input].cast(DataType::DOUBLE);
  if (args.blockSize == 0 || given.lengthOf() == 1) return valuesOf<double>(given, args.spread(given.desc(), x.shape));
  const int axis = normalizeAxis(args.axis, x.rank());
  const NDArray whole = NDArray::allocate({DataType::DOUBLE, x.shape});
  for (int64_t block = 0; block < given.shape()[axis]; ++block) {
    whole.slice(axis, block * args.blockSize, std::min((block + 1) * args.blockSize, x.shape[axis]))
        .assign(given.slice(axis, block, block + 1));
  }
  return valuesOf<double>(whole);
}

TensorTypes inferQuantize(const OpCall& call) {
  checkParameters(call);
  const DataType type = call.has(kZero) ? call.input(kZero).dtype : call.args.d(0, DataType::UINT8);
  if (!isInteger(type) && !isNarrow(type)) throw badType("quantized values cannot have type {}", type);
  if (call.args.d(0, type) != type) throw badType("the zero point must hold {}, not {}", call.args.dArgs[0], type);
  return {{type, call.input(kX).shape}};
}

void referenceQuantize(const OpCall& call, const ReferenceArrays& arrays) {
  const DataType type = arrays.outputs[0].dataType();
  std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  const std::vector<double> scales = spread(call, arrays, kScale);
  const std::vector<double> zeros = spread(call, arrays, kZero);
  const double levels = type <= DataType::UINT4 ? 16 : 4;
  const double lowest = type == DataType::INT4 || type == DataType::INT2 ? -levels / 2 : 0;
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<float>(x[i] / scales[i]);
    x[i] = (isInteger(type) || type >= DataType::INT4 ? std::nearbyint(x[i]) : x[i]) + zeros[i];
    if (type >= DataType::INT4) x[i] = std::clamp(x[i], lowest, lowest + levels - 1);
  }
  if (!isNarrow(type)) return storeValues(x, arrays.outputs[0]);
  storeNarrow(x, {.saturate = QuantizeArgs::from(call.args).saturate}, arrays.outputs[0]);
}

TensorTypes inferDequantize(const OpCall& call) {
  checkParameters(call);
  if (call.has(kZero)) inputOfType(call, kZero, call.input(kX).dtype);
  const DataType type = call.args.d(0, call.input(kScale).dtype);
  if (!isFloating(type)) throw badType("the result must hold floats, not {}", type);
  return {{type, call.input(kX).shape}};
}

void referenceDequantize(const OpCall& call, const ReferenceArrays& arrays) {
  std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  const std::vector<double> scales = spread(call, arrays, kScale);
  const std::vector<double> zeros = spread(call, arrays, kZero);
  for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] - zeros[i]) * scales[i];
  storeValues(x, arrays.outputs[0]);
}

constexpr OpDef define(std::string_view name, std::string_view summary, decltype(OpDef::infer) infer,
                       decltype(OpDef::reference) reference) {
  return {.name = name,
          .summary = summary,
          .minInputs = 2,
          .maxInputs = 3,
          .infer = infer,
          .reference = reference,
          .outputOrder = orderOfFirstInput,
          .elements = ElementUse::Narrow};
}

}  // namespace

QuantizeArgs QuantizeArgs::from(const OpArgs& args) {
  QuantizeArgs result{args.i(0, 1), inRange(args.i(1, 0), 0, kMaxElements, "the block size"), args.b(0, true)};
  if (!args.dArgs.empty()) result.type = args.dArgs[0];
  return result;
}

OpArgs QuantizeArgs::encode() const {
  OpArgs args{.iArgs = {axis, blockSize}, .bArgs = {saturate}};
  if (type) args.dArgs = {*type};
  return args;
}

TensorDesc QuantizeArgs::spread(const TensorDesc& parameter, const Shape& shape) const {
  TensorDesc view{{parameter.dtype, shape}, Strides(shape.size())};
  if (parameter.length() > 1) view.strides[normalizeAxis(axis, view.rank())] = parameter.strides[0];
  return view;
}

const OpDef quantize_linear::kDef = define(
    "quantize_linear", "x, scale, zero?: x / scale + zero, rounded and saturated. I: axis = 1, block size. D: type",
    inferQuantize, referenceQuantize);
const OpDef dequantize_linear::kDef =
    define("dequantize_linear", "x, scale, zero?: (x - zero) scale. I: axis = 1, block size. D: type", inferDequantize,
           referenceDequantize);

}  // namespace sd::ops
