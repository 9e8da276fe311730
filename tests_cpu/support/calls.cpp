#include "support/calls.h"

#include "ops/declarable/declarable_op.h"

namespace sd::test {

const NDArray& absent() {
  static const std::byte kMarker{};
  static const NDArray kAbsent = NDArray::borrow(&kMarker, NDArray().desc());
  return kAbsent;
}

NDArray evaluate(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args,
                 const ops::KernelOptions& options) {
  return evaluateAll(op, inputs, args, options)[0];
}

bool isAbsent(const NDArray& array) { return array.isEmpty() && array.buffer() == absent().buffer(); }

Arrays evaluateAll(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args,
                   const ops::KernelOptions& options) {
  ops::DeclarableOp::Inputs pointers;
  for (const NDArray& input : inputs) pointers.push_back(isAbsent(input) ? nullptr : &input);
  return ops::DeclarableOp(op).evaluate(pointers, args, options);
}

NDArray arranged(const NDArray& array, Layout layout) {
  if (array.isEmpty()) return array;
  if (layout == Layout::AsGiven) return guarded(array);
  if (layout == Layout::Scattered) return guarded(scattered(array));
  const int rank = array.rankOf();
  return guarded(
      NDArray::allocate(array.desc(), rank > 2 ? channelsLastOrder(rank) : axisOrder(rank, 'f')).assign(array));
}

}  // namespace sd::test
