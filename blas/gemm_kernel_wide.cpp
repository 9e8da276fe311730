#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/gemm_kernel_wide.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/gemm_kernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {

// Smaller tiles than f32's: these still keep the multipliers busy, and compile in a third of the time.
const GemmKernel<double>& doubleKernel() { return Microkernels<double, simd::kRegisters / 8, 4>::table(); }
const GemmKernel<uint32_t>& int32Kernel() { return Microkernels<uint32_t, 2, 4>::table(); }
const GemmKernel<uint64_t>& int64Kernel() { return Microkernels<uint64_t, 1, 4>::table(); }

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas {

template <>
const GemmKernel<double>& gemmKernel(Isa isa) {
  return SD_FOR_ISA(isa, doubleKernel)();
}
template <>
const GemmKernel<uint32_t>& gemmKernel(Isa isa) {
  return SD_FOR_ISA(isa, int32Kernel)();
}
template <>
const GemmKernel<uint64_t>& gemmKernel(Isa isa) {
  return SD_FOR_ISA(isa, int64Kernel)();
}

}  // namespace sd::blas
#endif
