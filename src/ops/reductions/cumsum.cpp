#include <utility>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/reductions.h"

namespace sd::ops {
namespace {

struct CumsumArgs {
  bool exclusive;
  bool reverse;
  uint32_t axes;

  static CumsumArgs from(const OpCall& call) {
    const int rank = numberInput(call, 0).rank();
    const SmallVector<int64_t> axes = inputOrArguments(call, 1, 2);
    return {call.args.i(0, 0) != 0, call.args.i(1, 0) != 0, axes.empty() ? axesFrom(0, rank) : axisMaskOf(axes, rank)};
  }
};

TensorTypes infer(const OpCall& call) {
  CumsumArgs::from(call);
  return {call.input(0)};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const CumsumArgs args = CumsumArgs::from(call);
  const int64_t length = lengthAlong(call.input(0).shape, args.axes);
  visitWideType(call.input(0).dtype, [&]<typename T>(T) {
    std::vector<T> values = valuesOf<T>(withAxesLast(arrays.inputs[0], args.axes));
    for (int64_t row = 0; row < std::ssize(values); row += length) {
      Wrapping<T> sum = 0;
      for (int64_t i = 0; i < length; ++i) {
        T& value = values[row + (args.reverse ? length - 1 - i : i)];
        const Wrapping<T> before = std::exchange(sum, sum + static_cast<Wrapping<T>>(value));
        value = static_cast<T>(args.exclusive ? before : sum);
      }
    }
    storeValues(values, withAxesLast(arrays.outputs[0], args.axes));
  });
}

}  // namespace

const OpDef cumsum::kDef{
    .name = "cumsum",
    .summary = "x, axes?: running sums. I: exclusive, reverse, axes",
    .maxInputs = 2,
    .shapeInputs = 1U << 1,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
