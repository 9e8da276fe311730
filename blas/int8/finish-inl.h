// The end of every 8-bit product: the corrections for its offsets, and the three forms of output.
#if defined(SD_INT8_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_INT8_FINISH_INL_H
#undef SD_INT8_FINISH_INL_H
#else
#define SD_INT8_FINISH_INL_H
#endif

#include "array/shape.h"
#include "blas/int8/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::int8::HWY_NAMESPACE {

inline constexpr int kTileRows = 6;
static_assert(kTileRows >= kFewRows);

/// Rows of A as the kernels read them, with what the corrections need.
struct Rows {
  int64_t first;
  int64_t count;
  const uint8_t* data;
  int64_t stride;
  int32_t offsets[kTileRows];
  /// Needed only where B has offsets.
  int32_t sums[roundUp(kTileRows, kLanes)];
};

/// The sums of a b for some Rows and a range of columns, padded to whole vectors.
struct Sums {
  int64_t firstColumn;
  int64_t columns;
  const int32_t* products;
  int64_t stride;
  const int32_t* ofColumns;
};

/// What is added to the flipped bytes of a row of A.
HWY_INLINE int32_t rowOffset(const Operand& a, int64_t row) {
  const uint8_t zeroPoint = a.zeroPoints != nullptr ? a.zeroPoints[row * a.zeroPointStep] : 0;
  return static_cast<int32_t>(int64_t{a.offset} - (zeroPoint ^ flipToUnsigned(a)));
}

/// The same for up to a vector of B's columns.
HWY_INLINE Words columnOffsets(const Operand& b, int64_t first, int64_t count) {
  const hn::Rebind<uint8_t, WordTag> bytes;
  const Words zeroPoints = b.zeroPointStep == 0 ? hn::Set(kWords, b.zeroPoints != nullptr ? *b.zeroPoints : 0)
                                                : hn::PromoteTo(kWords, hn::LoadN(bytes, b.zeroPoints + first, count));
  const Words flipped = hn::Xor(zeroPoints, hn::Set(kWords, flipToSigned(b)));
  return hn::Sub(hn::Set(kWords, b.offset), hn::ShiftRight<24>(hn::ShiftLeft<24>(flipped)));
}

HWY_INLINE bool hasColumnOffsets(const Operand& b) {
  return b.zeroPointStep != 0 || hn::GetLane(columnOffsets(b, 0, 1)) != 0;
}

// Shifts by one bit too few and then rounds, which cannot overflow as adding 2^(shift - 1) first could.
HWY_INLINE auto requantize(Words sums, const Result& c) {
  const int rounds = c.shift > 0 ? 1 : 0;
  const hn::ScalableTag<int64_t> wide;
  const auto scaled = [&](Words x) HWY_ATTR {
    const auto product =
        hn::Add(hn::MulEven(x, hn::Set(kWords, c.multiplier)), hn::Set(wide, int64_t{c.sumOffset} * c.multiplier));
    // Not ZeroIfNegative(), which gives wrong 64-bit lanes on AVX2 in Highway 1.4.
    return hn::Clamp(hn::ShiftRightSame(product, c.shift - rounds), hn::Zero(wide), hn::Set(wide, 511));
  };
#if HWY_TARGET == HWY_SCALAR
  const Words narrow = hn::DemoteTo(kWords, scaled(sums));
#else
  const Words narrow = hn::BitCast(kWords, hn::Or(scaled(sums), hn::ShiftLeft<32>(scaled(hn::DupOdd(sums)))));
#endif
  return hn::DemoteTo(hn::Rebind<uint8_t, WordTag>(),
                      hn::ShiftRightSame(hn::Add(narrow, hn::Set(kWords, rounds)), rounds));
}

template <typename T>
HWY_NOINLINE void finishAs(const Product& product, const Rows& rows, const Sums& sums) {
  const hn::Rebind<T, WordTag> d;
  // Copies, since the stores could alias anything.
  const Result c = product.c;
  const Sums block = sums;
  const int64_t rowCount = rows.count;
  const Words depth = hn::Set(kWords, static_cast<int32_t>(product.depth));
  T* corner = reinterpret_cast<T*>(c.data) + rows.first * c.rowStride + block.firstColumn * c.columnStride;
  for (int64_t column = 0; column < block.columns; column += kLanes) {
    const int64_t count = HWY_MIN(kLanes, block.columns - column);
    const Words offsets = columnOffsets(product.b, block.firstColumn + column, count);
    const Words columnSums = hn::MulAdd(offsets, depth, hn::LoadU(kWords, block.ofColumns + column));
    const auto forRows = [&](const auto& store) HWY_ATTR {
      for (int64_t row = 0; row < rowCount; ++row) {
        Words s = hn::LoadU(kWords, block.products + row * block.stride + column);
        s = hn::MulAdd(offsets, hn::Set(kWords, rows.sums[row]), s);
        s = hn::MulAdd(columnSums, hn::Set(kWords, rows.offsets[row]), s);
        T* to = corner + row * c.rowStride + column * c.columnStride;
        if constexpr (std::is_same_v<T, int32_t>) store(s, to);
        if constexpr (std::is_same_v<T, float>) store(hn::Mul(hn::ConvertTo(d, s), hn::Set(d, c.scale)), to);
        if constexpr (std::is_same_v<T, uint8_t>) store(requantize(s, c), to);
      }
    };
    if (c.columnStride == 1 && count == kLanes) {
      forRows([&](auto values, T* to) HWY_ATTR { hn::StoreU(values, d, to); });
      continue;
    }
    forRows([&](auto values, T* to) HWY_ATTR {
      if (c.columnStride == 1) return hn::StoreN(values, d, to, count);
      T lanes[kLanes];
      hn::StoreU(values, d, lanes);
      for (int64_t i = 0; i < count; ++i) to[i * c.columnStride] = lanes[i];
    });
  }
}

HWY_INLINE void finish(const Product& product, const Rows& rows, const Sums& sums) {
  if (product.c.type == DataType::INT32) return finishAs<int32_t>(product, rows, sums);
  if (product.c.type == DataType::FLOAT32) return finishAs<float>(product, rows, sums);
  finishAs<uint8_t>(product, rows, sums);
}

}  // namespace sd::blas::int8::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
