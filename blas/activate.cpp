#include "blas/activate.h"

#include <utility>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/activate.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

void activate(const Activation& activation, const float* from, int64_t fromStride, float* to, int64_t toStride,
              int64_t rows, int64_t columns) {
  if (fromStride == columns && toStride == columns) columns *= std::exchange(rows, 1);
  withActivation(activation, [&](const auto& function) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      const float* in = from + row * fromStride;
      float* out = to + row * toStride;
      int64_t i = 0;
      for (; i + kLanes <= columns; i += kLanes) store(function(load(in + i)), out + i);
      if (i < columns) hn::StoreN(function(hn::LoadN(kFloats, in + i, columns - i)), kFloats, out + i, columns - i);
    }
  });
}

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas {

ActivateKernel* activateKernel(Isa isa) { return SD_FOR_ISA(isa, activate); }

}  // namespace sd::blas
#endif
