// Vectors of 32-bit words that each hold four bytes: loads, and exact dot products.
#if defined(SD_INT8_WORDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_INT8_WORDS_INL_H
#undef SD_INT8_WORDS_INL_H
#else
#define SD_INT8_WORDS_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

#include "blas/int8/kernel.h"
#include "blas/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::int8::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::ScalableTag<int32_t>;
using Words = hn::Vec<WordTag>;
inline constexpr WordTag kWords;
inline constexpr int64_t kLanes = hn::MaxLanes(kWords);
inline constexpr int64_t kVectorBytes = kLanes * kWordDepth;

/// The top bits that turn an operand's bytes into A's u8, or into B's s8.
HWY_INLINE uint8_t flipToUnsigned(const Operand& x) { return x.isSigned ? 0x80 : 0; }
HWY_INLINE uint8_t flipToSigned(const Operand& x) { return x.isSigned ? 0 : 0x80; }
HWY_INLINE Words everyByte(uint8_t byte) { return hn::Set(kWords, static_cast<int32_t>(byte * 0x01010101U)); }

HWY_INLINE Words broadcastWord(const uint8_t* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return hn::Set(kWords, word);
}

// loadBytes() gives a vector's worth of bytes, flipped; or only `count` of them, and then zeros.
#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Words loadBytes(const uint8_t* from, Words flip) { return hn::Xor(broadcastWord(from), flip); }
HWY_INLINE Words loadBytes(const uint8_t* from, Words flip, int64_t count) {
  uint8_t bytes[kWordDepth] = {};
  for (int64_t i = 0; i < HWY_MIN(count, kWordDepth); ++i) bytes[i] = from[i] ^ static_cast<uint8_t>(hn::GetLane(flip));
  return broadcastWord(bytes);
}
#else
inline constexpr hn::Repartition<uint8_t, WordTag> kBytes;
inline constexpr hn::Repartition<uint16_t, WordTag> kUnsignedPairs;
inline constexpr hn::Repartition<int16_t, WordTag> kPairs;

HWY_INLINE Words loadBytes(const uint8_t* from, Words flip) {
  return hn::Xor(hn::BitCast(kWords, hn::LoadU(kBytes, from)), flip);
}
HWY_INLINE Words loadBytes(const uint8_t* from, Words flip, int64_t count) {
  if (count >= kVectorBytes) return loadBytes(from, flip);
  return hn::Xor(hn::BitCast(kWords, hn::LoadNOr(hn::BitCast(kBytes, flip), kBytes, from, count)), flip);
}
#endif

// dot() adds the four products of each word's u8 in `a` and s8 in `b`.
#if HWY_TARGET == HWY_SCALAR
HWY_INLINE Words dot(Words sum, Words a, Words b) {
  int32_t products = 0;
  SD_UNROLL
  for (int bit = 0; bit < 32; bit += 8) {
    products += static_cast<uint8_t>(hn::GetLane(a) >> bit) * static_cast<int8_t>(hn::GetLane(b) >> bit);
  }
  return hn::Add(sum, hn::Set(kWords, products));
}
#elif HWY_TARGET <= HWY_AVX3_DL
HWY_INLINE Words dot(Words sum, Words a, Words b) {
  // Around the intrinsic, GCC copies each sum twice and spills it, on every step.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}
#else
// The byte multiply-add of these instruction sets saturates at 16 bits. So the even (0) and the odd (1) bytes of each
// word are widened, and multiplied as pairs.
HWY_INLINE Words widenUnsigned(Words x, int half) {
  const auto pairs = hn::BitCast(kUnsignedPairs, x);
  return hn::BitCast(kWords, half == 0 ? hn::And(pairs, hn::Set(kUnsignedPairs, 0xff)) : hn::ShiftRight<8>(pairs));
}
HWY_INLINE Words widenSigned(Words x, int half) {
  const auto pairs = hn::BitCast(kPairs, x);
  return hn::BitCast(kWords, hn::ShiftRight<8>(half == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
}
HWY_INLINE Words dotPairs(Words sum, Words a, Words b) {
  sum = hn::Add(sum, hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kPairs, a), hn::BitCast(kPairs, b)));
#if HWY_ARCH_X86 && HWY_COMPILER_GCC_ACTUAL
  // Or GCC does a tile's multiplications first, and runs out of registers.
  asm volatile("" : "+v"(sum.raw));
#endif
  return sum;
}
HWY_INLINE Words dot(Words sum, Words a, Words b) {
  return dotPairs(dotPairs(sum, widenUnsigned(a, 0), widenSigned(b, 0)), widenUnsigned(a, 1), widenSigned(b, 1));
}
#endif

/// Turns four rows of bytes into a word per column, in the columns' order.
HWY_INLINE void interleaveRows(Words (&rows)[kWordDepth]) {
#if HWY_TARGET == HWY_SCALAR
  uint32_t words[kWordDepth] = {};
  for (int row = 0; row < kWordDepth; ++row) {
    const auto bytes = static_cast<uint32_t>(hn::GetLane(rows[row]));
    for (int column = 0; column < kWordDepth; ++column) words[column] |= ((bytes >> 8 * column) & 0xff) << 8 * row;
  }
  for (int i = 0; i < kWordDepth; ++i) rows[i] = hn::Set(kWords, static_cast<int32_t>(words[i]));
#else
  // The byte shuffles stay within 128-bit blocks, so block b first gets the words that belong in block b of a result.
  if constexpr (kLanes > 4) {
    const Words lane = hn::Iota(kWords, 0);
    const auto order = hn::IndicesFromVec(
        kWords,
        hn::Add(hn::Mul(hn::And(lane, hn::Set(kWords, 3)), hn::Set(kWords, kLanes / 4)), hn::ShiftRight<2>(lane)));
    SD_UNROLL
    for (Words& row : rows) row = hn::TableLookupLanes(row, order);
  }
  simd::HWY_NAMESPACE::shuffleWithinBlocks<1>(kWords, rows);
  simd::HWY_NAMESPACE::shuffleWithinBlocks<1>(kWords, rows);
#endif
}

/// Lane i of the result is the sum of the lanes of vectors[i], of which kLanes are overwritten.
HWY_INLINE Words sumEach(Words* vectors) {
#if HWY_TARGET != HWY_SCALAR
  SD_UNROLL
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
    SD_UNROLL
    for (int64_t i = 0; i < count; ++i) {
      vectors[i] = hn::Add(hn::ConcatEven(kWords, vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(kWords, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
#endif
  return vectors[0];
}

}  // namespace sd::blas::int8::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
