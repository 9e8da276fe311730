// Loads and stores of floats, for the bodies of forVectors().

#if defined(SD_BACKWARD_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_BACKWARD_LANES_INL_H
#undef SD_BACKWARD_LANES_INL_H
#else
#define SD_BACKWARD_LANES_INL_H
#endif

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

template <typename Lanes>
HWY_INLINE Floats get(const float* from, Lanes lanes) {
  return loadLanes(kFloats, from, lanes);
}
template <typename Lanes>
HWY_INLINE void put(Floats value, float* to, Lanes lanes) {
  storeLanes(value, kFloats, to, lanes);
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
