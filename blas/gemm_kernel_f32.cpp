#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/gemm_kernel_f32.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/gemm_kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {

// 6 x 4 vectors with 32 registers and 4 x 3 with 16. More than 8 rows would run out of address registers.
const GemmKernel<float>& floatKernel() { return Microkernels < float, simd::kRegisters == 32 ? 4 : 3, 8 > ::table(); }

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas {

template <>
const GemmKernel<float>& gemmKernel(Isa isa) {
  return SD_FOR_ISA(isa, floatKernel)();
}

}  // namespace sd::blas
#endif
