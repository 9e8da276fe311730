#include "blas/words/staging.h"

#include <array>
#include <cmath>

#define SD_USE_VNNI
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/words/staging.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/words/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::words::HWY_NAMESPACE {
namespace {

using int8::kVectorBytes;

HWY_INLINE const uint8_t* asBytes(const std::byte* data) { return reinterpret_cast<const uint8_t*>(data); }
HWY_INLINE void storeWords(Words x, std::byte* to) { storeUpTo(hn::BitCast(kFloats, x), kFloats, to, kLanes); }

// Two vectors' worth, or `count` values and then zeros.
HWY_INLINE void roundPair(const float* from, int64_t count, std::byte* to) {
  const Floats low = loadFirst(from, count);
  const Floats high = count > kLanes ? loadFirst(from + kLanes, count - kLanes) : hn::Zero(kFloats);
#if HWY_TARGET == HWY_AVX3_DL
  Words halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves.raw) : "v"(low.raw), "v"(high.raw));
  storeWords(halves, to);
#else
  storeUpTo(toHalves(low), kHalfLanes, to, kLanes);
  storeUpTo(toHalves(high), kHalfLanes, to + 2 * kLanes, kLanes);
#endif
}

void copyRuns(const Rows& rows, int64_t count, int64_t length, std::byte* to, int64_t toStride) {
  const Rows from = rows;
  const int64_t bytes = length * sizeOf(from.type);
  const Words flip = int8::everyByte(flipOf(from.type));
  for (int64_t run = 0; run < count; ++run, to += toStride) {
    const std::byte* in = from.data + run * from.stride;
    int64_t i = 0;
    if (from.type == DataType::FLOAT32) {
      const auto* values = reinterpret_cast<const float*>(in);
      for (; i + 2 * kLanes <= length; i += 2 * kLanes) roundPair(values + i, 2 * kLanes, to + 2 * i);
      if (i < length) roundPair(values + i, length - i, to + 2 * i);
    } else {
      for (; i + kVectorBytes <= bytes; i += kVectorBytes) storeWords(int8::loadBytes(asBytes(in + i), flip), to + i);
      if (i < bytes) storeWords(int8::loadBytes(asBytes(in + i), flip, bytes - i), to + i);
    }
  }
}

void joinRuns(const Rows& rows, int64_t count, int64_t length, std::byte* to) {
  const Rows from = rows;
  const hn::RebindToUnsigned<decltype(kHalfLanes)> bits;
  const int64_t size = sizeOf(from.type);
  for (int64_t i = 0; i < length; i += kLanes) {
    Words words = hn::Zero(kWords);
    for (int64_t run = count; run-- > 0;) {
      const std::byte* in = from.data + run * from.stride + i * size;
      if (size == 1) {
        words = hn::Or(hn::ShiftLeft<8>(words), loadLevels(in, flipOf(from.type), length - i));
      } else {
        const auto halves =
            size == 2 ? loadUpTo(bits, in, length - i) : hn::BitCast(bits, toHalves(loadUpTo(kFloats, in, length - i)));
        words = hn::Or(hn::ShiftLeft<16>(words), hn::PromoteTo(kWords, halves));
      }
    }
    storeWords(words, to + i * kWordBytes);
  }
}

template <int kVectors>
void joinVectors(const Rows (&sources)[kWordBytes], int64_t pixels, int64_t columns, std::byte* to) {
  Rows from[] = {sources[0], sources[1], sources[2], sources[3]};
  const Words flip = int8::everyByte(flipOf(from[0].type));
  for (int64_t x = 0; x < pixels; ++x) {
    Words words[kWordBytes];
    SD_UNROLL for (int i = 0; i < kWordBytes; ++i) {
#if HWY_TARGET <= HWY_AVX3
      words[i] = hn::Xor(hn::BitCast(kWords, loadUpTo(int8::kBytes, from[i].data, columns)), flip);
#else
      words[i] = int8::loadBytes(asBytes(from[i].data), flip, columns);
#endif
      from[i].data += from[i].stride;
    }
    int8::interleaveRows(words);
    SD_UNROLL for (int v = 0; v < kVectors; ++v, to += kVectorBytes) storeWords(words[v], to);
  }
}

void joinPixels(const Rows (&sources)[kWordBytes], int64_t pixels, int64_t columns, std::byte* to) {
  static constexpr std::array kJoins{joinVectors<1>, joinVectors<2>, joinVectors<3>, joinVectors<4>};
  kJoins[(columns - 1) / kLanes](sources, pixels, columns, to);
}

// In two passes over a few rows, so that one row's horizontal reductions overlap with the next row's work.
void quantizeRows(const Rows& from, int64_t count, int64_t length, std::byte* to, int64_t toStride, float* scales,
                  int32_t* zeros) {
  constexpr int64_t kRowsTogether = 4;
  const auto rowAt = [&](int64_t row) { return reinterpret_cast<const float*>(from.data + row * from.stride); };
  for (int64_t first = 0; first < count; first += kRowsTogether) {
    const int64_t end = HWY_MIN(first + kRowsTogether, count);
    for (int64_t row = first; row < end; ++row) {
      const float* values = rowAt(row);
      Floats low = hn::Zero(kFloats);
      Floats high = low;
      Floats nans = low;
      for (int64_t i = 0; i < length; i += 2 * kLanes) {
        const Floats a = loadFirst(values + i, length - i);
        const Floats b = i + kLanes < length ? loadFirst(values + i + kLanes, length - i - kLanes) : a;
        low = hn::Min(low, hn::Min(a, b));
        high = hn::Max(high, hn::Max(a, b));
        nans = hn::Or(nans, hn::VecFromMask(kFloats, hn::IsEitherNaN(a, b)));
      }
      const float least = hn::ReduceMin(kFloats, low);
      const float range = hn::AllFalse(kFloats, hn::IsNaN(nans)) ? hn::ReduceMax(kFloats, high) - least : NAN;
      scales[row] = range < 1e-30F ? 1 : range / 255;
      zeros[row] = std::isfinite(range) ? hn::GetLane(hn::NearestInt(splat(-least / scales[row]))) : 0;
    }
    for (int64_t row = first; row < end; ++row) {
      const float* values = rowAt(row);
      const Floats inverse = splat(1 / scales[row]);
      const int32_t zero = zeros[row];
      std::byte* out = to + row * toStride;
      int64_t i = 0;
      for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
        Floats x[4];
        SD_UNROLL for (int v = 0; v < 4; ++v) x[v] = hn::Mul(load(values + i + v * kLanes), inverse);
        storeLevels(x, zero, 0, out + i, 4 * kLanes);
      }
      for (; i < length; i += kLanes) {
        storeLevels({hn::Mul(loadFirst(values + i, length - i), inverse)}, zero, 0, out + i, kLanes);
      }
    }
  }
}

}  // namespace

const Staging& stagingRoutines() {
  static constexpr Staging kStaging{copyRuns, joinRuns, joinPixels, quantizeRows};
  return kStaging;
}

}  // namespace sd::blas::words::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas::words {

const Staging& stagingFor(Isa isa) { return SD_FOR_ISA(isa, stagingRoutines)(); }

}  // namespace sd::blas::words
#endif
