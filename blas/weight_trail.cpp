#include "blas/weight_trail.h"

namespace sd::blas {

Prefetch WeightTrail::visit(const void* layer, Prefetch first) {
  constexpr int kBits = 9;
  struct Entry {
    const void* layer;
    Prefetch next;
  };
  thread_local struct {
    Entry entries[1 << kBits];
    uint64_t current;
  } trail;
  if (trail.entries[trail.current].layer != layer) {
    trail.entries[trail.current].next = first;
    trail.current = (reinterpret_cast<uintptr_t>(layer) * 0x9e3779b97f4a7c15) >> (64 - kBits);
    if (trail.entries[trail.current].layer != layer) trail.entries[trail.current] = {layer, {}};
  }
  return trail.entries[trail.current].next;
}

}  // namespace sd::blas
