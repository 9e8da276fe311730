#include <utility>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/reductions.h"

namespace sd::ops {
namespace {

TensorTypes infer(const OpCall& call) {
  CumulativeArgs::from(call);
  return {call.input(0)};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const CumulativeArgs args = CumulativeArgs::from(call);
  const bool multiplies = &call.def == &cumprod::kDef;
  const int64_t length = lengthAlong(call.input(0).shape, args.axes);
  visitWideType(call.input(0).dtype, [&]<typename T>(T) {
    std::vector<T> values = valuesOf<T>(withAxesLast(arrays.inputs[0], args.axes));
    for (int64_t row = 0; row < std::ssize(values); row += length) {
      Wrapping<T> total = multiplies ? 1 : 0;
      for (int64_t i = 0; i < length; ++i) {
        T& value = values[row + (args.reverse ? length - 1 - i : i)];
        const auto term = static_cast<Wrapping<T>>(value);
        const Wrapping<T> before = std::exchange(total, multiplies ? total * term : total + term);
        value = static_cast<T>(args.exclusive ? before : total);
      }
    }
    storeValues(values, withAxesLast(arrays.outputs[0], args.axes));
  });
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .maxInputs = 2,
          .shapeInputs = 0b10,
          .infer = infer,
          .reference = reference,
          .outputOrder = orderOfFirstInput};
}

}  // namespace

CumulativeArgs CumulativeArgs::from(const OpCall& call) {
  const int rank = numberInput(call, 0).rank();
  const SmallVector<int64_t> axes = inputOrArguments(call, 1, 2);
  return {call.args.i(0, 0) != 0, call.args.i(1, 0) != 0, axes.empty() ? axesFrom(0, rank) : axisMaskOf(axes, rank)};
}

const OpDef cumsum::kDef = define("cumsum", "x, axes?: running sums. I: exclusive, reverse, axes");
const OpDef cumprod::kDef = define("cumprod", "x, axes?: running products. I: exclusive, reverse, axes");

}  // namespace sd::ops
