#include "ops/declarable/context.h"

namespace sd::graph {
namespace {

template <typename Pointer>
void setSlot(SmallVector<Pointer>& slots, int index, Pointer array) {
  if (index < 0 || index >= ops::OpDef::kVariadic) throw badArgument("array index {} is out of range", index);
  if (static_cast<size_t>(index) >= slots.size()) slots.resize(index + 1);
  slots[index] = array;
}

}  // namespace

void Context::setInputArray(int index, const NDArray* array) { setSlot(inputs_, index, array); }
void Context::setOutputArray(int index, NDArray* array) { setSlot(outputs_, index, array); }

const NDArray& Context::outputArray(int index) const {
  const auto slot = static_cast<size_t>(index);
  if (slot < outputs_.size() && outputs_[slot] != nullptr) return *outputs_[slot];
  if (slot < results_.size()) return results_[slot];
  throw badArgument("there is no output {}", index);
}

}  // namespace sd::graph
