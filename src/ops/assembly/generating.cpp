#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/assembly.h"

namespace sd::ops {
namespace {

Shape reportedSizes(const OpCall& call) {
  const ShapeOfArgs args = ShapeOfArgs::from(call.args);
  const TensorDesc& x = call.input(0);
  const auto position = [&](int64_t axis) {
    return x.shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  return {position(args.start), std::max(position(args.start), position(args.end))};
}

// The type of values that come from the arguments.
DataType argumentType(const OpArgs& args) {
  if (args.tArgs.empty() && args.iArgs.empty()) throw badArgument("no input or argument gives a value");
  return args.d(0, args.tArgs.empty() ? DataType::INT64 : DataType::FLOAT32);
}

TensorTypes inferFill(const OpCall& call) {
  if (call.has(1)) checkOneElement(call, 1);
  return {{call.has(1) ? call.input(1).dtype : argumentType(call.args), call.integers(0)}};
}

void referenceFill(const OpCall& call, const ReferenceArrays& arrays) {
  NDArray& result = arrays.outputs[0];
  if (call.has(1)) {
    result.assign(arrays.inputs[1].reshape({}));
  } else if (call.args.tArgs.empty()) {
    result.assign(NDArray::borrow(call.args.iArgs.data(), TensorDesc::dense({DataType::INT64, {}})));
  } else {
    result.assign(call.args.t(0));
  }
}

DataType rangeType(const OpCall& call) {
  return call.inputs.empty() ? argumentType(call.args) : numberInput(call, 0).dtype;
}

template <typename T>
struct Range {
  T start = 0;
  T limit = 0;
  T step = 1;

  explicit Range(const OpCall& call) {
    SmallVector<T> values;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      inputOfType(call, i, call.input(0).dtype);
      checkOneElement(call, i);
      values.push_back(call.value(i).e<T>(0));
    }
    if (values.empty()) {
      for (const double value : call.args.tArgs) values.push_back(convertElement<T>(value));
    }
    if (values.empty()) values.append(call.args.iArgs.begin(), call.args.iArgs.end());
    inRange(std::ssize(values), 1, 3, "the number of values");
    limit = values[values.size() == 1 ? 0 : 1];
    if (values.size() > 1) start = values[0];
    if (values.size() > 2) step = values[2];
    if (step == 0) throw badArgument("the step cannot be 0");
  }

  int64_t length() const {
    if (step > 0 ? limit <= start : limit >= start) return 0;
    using W = Wrapping<T>;
    const W distance = step > 0 ? W(limit) - W(start) : W(start) - W(limit);
    const W stride = step > 0 ? W(step) : -W(step);
    const W count = std::is_integral_v<T> ? (distance - 1) / stride + 1 : W(std::ceil(distance / stride));
    if (count <= kMaxElements) return static_cast<int64_t>(count);
    throw badArgument("the range from {} to {} by {} is past the limit of 2^48 elements", start, limit, step);
  }
};

TensorTypes inferRange(const OpCall& call) {
  TensorType result{rangeType(call)};
  visitWideType(result.dtype, [&]<typename T>(T) { result.shape = {Range<T>(call).length()}; });
  return {result};
}

void referenceRange(const OpCall& call, const ReferenceArrays& arrays) {
  visitWideType(rangeType(call), [&]<typename T>(T) {
    using W = Wrapping<T>;
    const Range<T> steps(call);
    std::vector<T> values(arrays.outputs[0].lengthOf());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(W(steps.start) + W(i) * W(steps.step));
    storeValues(values, arrays.outputs[0]);
  });
}

}  // namespace

const OpDef shape_of::kDef{
    .name = "shape_of",
    .summary = "x: its sizes. I: type = i64, first axis, end axis",
    .ignoresContents = true,
    .infer =
        [](const OpCall& call) {
          return TensorTypes{{ShapeOfArgs::from(call.args).type, {std::ssize(reportedSizes(call))}}};
        },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          const Shape sizes = reportedSizes(call);
          arrays.outputs[0].assign(NDArray::borrow(sizes.data(), {{DataType::INT64, {std::ssize(sizes)}}, {1}}));
        },
};

const OpDef size::kDef{
    .name = "size",
    .summary = "x: its number of elements",
    .ignoresContents = true,
    .infer = [](const OpCall&) { return TensorTypes{{DataType::INT64, {}}}; },
    .reference = [](const OpCall& call,
                    const ReferenceArrays& arrays) { arrays.outputs[0].p(0, call.input(0).length()); },
};

const OpDef fill::kDef{
    .name = "fill",
    .summary = "shape, value?: one value throughout. T or I: value. D: type",
    .maxInputs = 2,
    .shapeInputs = 0b1,
    .infer = inferFill,
    .reference = referenceFill,
    .elements = ElementUse::Moves,
};

const OpDef range::kDef{
    .name = "range",
    .summary = "start?, limit?, step?: start, start + step and so on, before the limit. T or I: the same. D: type",
    .minInputs = 0,
    .maxInputs = 3,
    .shapeInputs = 0b111,
    .infer = inferRange,
    .reference = referenceRange,
};

}  // namespace sd::ops
