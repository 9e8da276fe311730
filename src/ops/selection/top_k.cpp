#include <cmath>
#include <numeric>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/selection.h"

namespace sd::ops {
namespace {

TensorTypes infer(const OpCall& call) {
  const TopKArgs args = TopKArgs::from(call);
  TensorType values = call.input(0);
  values.shape[args.axis] = args.k;
  return {values, {DataType::INT64, values.shape}};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const TopKArgs args = TopKArgs::from(call);
  const uint32_t mask = 1U << args.axis;
  std::vector<int64_t> order(call.input(0).shape[args.axis]);
  std::vector<int64_t> positions;
  visitWideType(call.input(0).dtype, [&]<typename T>(T) {
    const std::vector<T> x = valuesOf<T>(withAxesLast(arrays.inputs[0], mask));
    const auto above = [](T a, T b) { return a > b || (std::isnan(a) && !std::isnan(b)); };
    std::vector<T> values;
    for (const T* row = x.data(); row < x.data() + x.size(); row += order.size()) {
      const auto before = [&](int64_t a, int64_t b) {
        if (above(row[a], row[b]) || above(row[b], row[a])) return above(row[a], row[b]) != args.smallest;
        return a < b;
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + args.k, order.end(),
                        [&](int64_t a, int64_t b) { return before(a, b); });
      for (int64_t i = 0; i < args.k; ++i) values.push_back(row[positions.emplace_back(order[i])]);
    }
    storeValues(values, withAxesLast(arrays.outputs[0], mask));
  });
  storeValues(positions, withAxesLast(arrays.outputs[1], mask));
}

}  // namespace

TopKArgs TopKArgs::from(const OpCall& call) {
  const TensorDesc& x = numberInput(call, 0);
  const int axis = normalizeAxis(call.args.i(1, -1), x.rank());
  return {inRange(inputOrArgument(call, 1, call.args.i(0, 1)), 0, x.shape[axis], "k"), axis, call.args.b(1, false)};
}

const OpDef top_k::kDef{
    .name = "top_k",
    .summary = "x, k?: the largest values, and their positions. I: k = 1, axis = -1. B: sorted, smallest",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
