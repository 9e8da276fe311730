// In-register transposition of a square of vectors.
#if defined(SD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_TRANSPOSE_INL_H
#undef SD_TRANSPOSE_INL_H
#else
#define SD_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sd::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Lane j of rows[i] trades places with lane i of rows[j]. It takes log2(N) perfect shuffles.
template <typename D, size_t N>
HWY_INLINE void transposeSquare([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> (&rows)[N]) {
  static_assert(N == hn::MaxLanes(D()));
#if HWY_TARGET != HWY_SCALAR
  SD_UNROLL
  for (size_t round = 1; round < N; round *= 2) {
    hn::Vec<D> shuffled[N];
    SD_UNROLL
    for (size_t i = 0; i < N / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(d, rows[i], rows[i + N / 2]);
      shuffled[2 * i + 1] = hn::InterleaveWholeUpper(d, rows[i], rows[i + N / 2]);
    }
    SD_UNROLL
    for (size_t i = 0; i < N; ++i) rows[i] = shuffled[i];
  }
#endif
}

#if HWY_TARGET != HWY_SCALAR
/// One perfect shuffle of the units, of kUnitBytes each, that N vectors hold in the same 128-bit block. It rotates the
/// bits of a unit's index (vector, then place in the block) left by one.
template <size_t kUnitBytes, typename D, size_t N>
HWY_INLINE void shuffleWithinBlocks(D d, hn::Vec<D> (&rows)[N]) {
  const hn::Repartition<hwy::UnsignedFromSize<kUnitBytes>, D> units;
  hn::Vec<D> shuffled[N];
  SD_UNROLL
  for (size_t i = 0; i < N / 2; ++i) {
    const auto first = hn::BitCast(units, rows[i]);
    const auto second = hn::BitCast(units, rows[i + N / 2]);
    shuffled[2 * i] = hn::BitCast(d, hn::InterleaveLower(units, first, second));
    shuffled[2 * i + 1] = hn::BitCast(d, hn::InterleaveUpper(units, first, second));
  }
  SD_UNROLL
  for (size_t i = 0; i < N; ++i) rows[i] = shuffled[i];
}
#endif

}  // namespace sd::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
