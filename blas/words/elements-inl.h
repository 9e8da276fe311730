// Moves between vectors of f32 and the elements that words hold.
#if defined(SD_WORDS_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_WORDS_ELEMENTS_INL_H
#undef SD_WORDS_ELEMENTS_INL_H
#else
#define SD_WORDS_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include "blas/int8/words-inl.h"
#include "blas/simd/vector_math-inl.h"
#include "blas/words/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::words::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
namespace int8 = blas::int8::HWY_NAMESPACE;
using int8::kWords;
using int8::Words;

inline constexpr hn::Rebind<uint8_t, FloatTag> kByteLanes;
inline constexpr hn::Rebind<hwy::bfloat16_t, FloatTag> kHalfLanes;

HWY_INLINE uint8_t flipOf(DataType type) { return type == DataType::INT8 ? 0x80 : 0; }

// Where masks are free, a count that the compiler does not know is not worth a branch.
template <typename D>
HWY_INLINE bool isWholeVector(D d, int64_t count) {
  return (HWY_TARGET > HWY_AVX3 || __builtin_constant_p(count)) && count >= int64_t{hn::MaxLanes(d)};
}

template <typename D>
HWY_INLINE hn::Vec<D> loadUpTo(D d, const void* from, int64_t count) {
  const auto* first = static_cast<const hn::TFromD<D>*>(from);
  return isWholeVector(d, count) ? hn::LoadU(d, first) : hn::LoadN(d, first, HWY_MIN(count, 64));
}
template <typename D>
HWY_INLINE void storeUpTo(hn::Vec<D> value, D d, void* to, int64_t count) {
  auto* first = static_cast<hn::TFromD<D>*>(to);
  isWholeVector(d, count) ? hn::StoreU(value, d, first) : hn::StoreN(value, d, first, HWY_MIN(count, 64));
}

/// A byte in each lane.
HWY_INLINE Words loadLevels(const void* from, uint8_t flip, int64_t count) {
  return hn::Xor(hn::PromoteTo(kWords, loadUpTo(kByteLanes, from, count)), hn::Set(kWords, flip));
}

// Highway reaches the bf16 instructions only through a target of their own, which every kernel would be compiled for.
HWY_INLINE hn::Vec<decltype(kHalfLanes)> toHalves(Floats x) {
#if HWY_TARGET == HWY_AVX3_DL
  hn::Vec<decltype(kHalfLanes)> halves;
  asm("vcvtneps2bf16 %1, %0" : "=v"(halves.raw) : "v"(x.raw));
  return halves;
#else
  return hn::DemoteTo(kHalfLanes, x);
#endif
}

/// Rounds to even, adds `zero` and saturates to u8. Only the first `count` bytes are stored. No value may exceed 2^31.
template <int kVectors>
HWY_INLINE void storeLevels(const Floats (&x)[kVectors], int32_t zero, uint8_t flip, std::byte* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX3
  // Highway's narrowing would put the lanes in order after each of the three packs.
  const auto pair = [&](int v) HWY_ATTR {
    const auto whole = [&](int i) HWY_ATTR { return _mm512_cvtps_epi32(x[HWY_MIN(i, kVectors - 1)].raw); };
    return _mm512_adds_epi16(_mm512_packs_epi32(whole(v), whole(v + 1)), _mm512_set1_epi16(static_cast<int16_t>(zero)));
  };
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const Words bytes{_mm512_permutexvar_epi32(order, _mm512_packus_epi16(pair(0), pair(kVectors > 2 ? 2 : 0)))};
  storeUpTo(hn::BitCast(int8::kBytes, hn::Xor(bytes, int8::everyByte(flip))), int8::kBytes, to, count);
#else
  SD_UNROLL for (int v = 0; v < kVectors; ++v) {
    const auto bytes = hn::DemoteTo(kByteLanes, hn::Add(hn::NearestInt(x[v]), hn::Set(kWords, zero)));
    storeUpTo(hn::Xor(bytes, hn::Set(kByteLanes, flip)), kByteLanes, to + v * kLanes, count - v * kLanes);
  }
#endif
}

}  // namespace sd::blas::words::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
