#include "helpers/cpu/simd/reduction_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/reduction_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

template <Fold kFold>
HWY_FLATTEN void reduceRows(const float* from, int64_t rows, int64_t length, float scale, float* to) {
  for (int64_t row = 0; row < rows; ++row) to[row] = scale * foldRow<kFold>(from + row * length, length);
}

template <Fold kFold>
HWY_FLATTEN void reduceColumns(const float* from, int64_t columns, int64_t length, int64_t stride, float scale,
                               float* to) {
  const auto emit = [&](Floats total, int64_t column, auto count)
                        HWY_ATTR { storeLanes(hn::Mul(total, splat(scale)), kFloats, to + column, count); };
  foldColumns<kFold>(from, columns, emit, Taps{length, stride});
}

template <Fold kFold>
constexpr ReductionRoutines kRoutines{reduceRows<kFold>, reduceColumns<kFold>};

}  // namespace

ReductionRoutines chooseReduction(Fold fold) {
  using enum Fold;
  constexpr ReductionRoutines kAll[] = {kRoutines<Sum>,     kRoutines<AbsoluteSum>, kRoutines<SquareSum>,
                                        kRoutines<Product>, kRoutines<Max>,         kRoutines<Min>};
  return kAll[static_cast<int>(fold)];
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

ReductionRoutines reductionRoutines(Isa isa, Fold fold) { return SD_FOR_ISA(isa, chooseReduction)(fold); }

}  // namespace sd::cpu
#endif
