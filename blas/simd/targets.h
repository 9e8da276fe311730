#pragma once

// Include this before any Highway header. A SIMD source file is compiled once per instruction set:
//
//   #include "blas/simd/targets.h"
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "path/of/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
// and under HWY_ONCE, SD_FOR_ISA(isa, function) is the address of that instruction set's copy of `function`.
// The scalar copy has one lane and lacks most shuffles.
// A file that gains from VNNI defines SD_USE_VNNI first; the others are spared that compilation.

#include <initializer_list>
#include <type_traits>

#include "execution/cpu_features.h"

#define SD_UNUSED_TARGETS \
  (HWY_SSE2 | HWY_SSSE3 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | HWY_NEON_BF16 | HWY_ALL_SVE)
#ifdef SD_USE_VNNI
#define HWY_DISABLED_TARGETS SD_UNUSED_TARGETS
#else
#define HWY_DISABLED_TARGETS (SD_UNUSED_TARGETS | HWY_AVX3_DL)
#endif
#define HWY_COMPILE_ALL_ATTAINABLE
// Or Clang's scalar copy would be Highway's emulation, in which 1 / 0 is 0.
#define HWY_BROKEN_EMU128 1

// Weights are packed straight from files, at any alignment, by loads that allow that.
#if defined(__clang__) && defined(__SANITIZE_ADDRESS__)
#pragma clang attribute push(__attribute__((no_sanitize("alignment"))), apply_to = function)
#include <hwy/base.h>
#pragma clang attribute pop
#endif

namespace sd {

/// The copy for `isa`, or for the next one down if that was not compiled.
template <typename Function>
Function* chooseForIsa(Isa isa, Function* scalar, std::initializer_list<std::type_identity_t<Function>*> faster) {
  for (auto i = static_cast<int>(isa); i > 0; --i) {
    if (Function* function = faster.begin()[i - 1]) return function;
  }
  return scalar;
}

}  // namespace sd

#define SD_FOR_ISA(ISA, FUNCTION)                                                                      \
  ::sd::chooseForIsa(ISA, HWY_CHOOSE_FALLBACK(FUNCTION),                                               \
                     {HWY_CHOOSE_SSE4(FUNCTION), HWY_CHOOSE_AVX2(FUNCTION), HWY_CHOOSE_AVX3(FUNCTION), \
                      HWY_CHOOSE_AVX3_DL(FUNCTION), HWY_CHOOSE_NEON_WITHOUT_AES(FUNCTION)})

/// Unrolls the next loop whole, so that the arrays it indexes can live in registers. A sanitizer keeps them in memory.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SD_UNROLL
#else
#define SD_UNROLL _Pragma("GCC unroll 64")
#endif
