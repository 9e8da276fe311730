#include "helpers/cpu/simd/copy_routines.h"

#include <algorithm>
#include <cstring>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/copy_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/transpose-inl.h"
#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

// From here on, the C library's copy repays its call.
constexpr int64_t kLongRowBytes = 2048;
// A transposition works through squares of this side, whose cache lines and pages stay at hand.
constexpr int64_t kSquareSide = 64;

template <typename T>
HWY_INLINE T* as(std::byte* address) {
  return reinterpret_cast<T*>(address);
}

template <typename T>
void copyRows(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const int64_t bytes = columns * sizeof(T);
  if (bytes < kLongRowBytes || layout.columnSteps[1] == 0) {
    return mapBlock<T, T>(layout, arrays, rows, columns, [](auto x) HWY_ATTR { return x; });
  }
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR { std::memcpy(row[0], row[1], bytes); });
}

template <typename T>
HWY_INLINE void copyEach(std::byte* to, int64_t toStep, const std::byte* from, int64_t fromStep, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i, to += toStep, from += fromStep) std::memcpy(to, from, sizeof(T));
}

template <typename T>
void copyElements(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    copyEach<T>(row[0], layout.columnSteps[0], row[1], layout.columnSteps[1], columns);
  });
}

// Into contiguous rows, from rows that run backwards or that take every other element.
template <typename T, int kStep>
void copyStepping(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kCount = hn::MaxLanes(d);
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    T* to = as<T>(row[0]);
    T* from = as<T>(row[1]);
    int64_t i = 0;
    // The gap after the last element may not be there to read.
    for (; i + kCount < columns; i += kCount) {
      hn::Vec<decltype(d)> taken;
      hn::Vec<decltype(d)> skipped;
      // A caller that works between short copies would otherwise leave memory idle.
      for (int line = 0; line < kStep; ++line) __builtin_prefetch(row[1] + 2 * i * sizeof(T) + 4096 + 64 * line);
      if constexpr (kStep == 2) hn::LoadInterleaved2(d, from + 2 * i, taken, skipped);
      if constexpr (kStep == -1) taken = hn::Reverse(d, hn::LoadU(d, from - i - (kCount - 1)));
      hn::StoreU(taken, d, to + i);
    }
    copyEach<T>(row[0] + i * sizeof(T), sizeof(T), row[1] + i * kStep * int64_t{sizeof(T)}, kStep * int64_t{sizeof(T)},
                columns - i);
  });
}

// Transposes up to a vector's worth of columns and of depth.
template <typename D>
HWY_INLINE void transposeTile(D d, std::byte* from, int64_t fromStep, std::byte* to, int64_t toStep, int64_t columns,
                              int64_t depth) {
  using T = hn::TFromD<D>;
  constexpr int64_t kSide = hn::MaxLanes(d);
  hn::Vec<D> tile[kSide];
  SD_UNROLL
  for (int64_t i = 0; i < kSide; ++i) {
    tile[i] = i < depth ? hn::LoadN(d, as<T>(from + i * fromStep), columns) : hn::Zero(d);
  }
  transposeSquare(d, tile);
  SD_UNROLL
  for (int64_t i = 0; i < kSide; ++i) {
    if (i < columns) hn::StoreN(tile[i], d, as<T>(to + i * toStep), depth);
  }
}

template <typename T>
void transposeSquares(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  // A tile must fit the registers.
  const hn::CappedTag<T, (HWY_TARGET <= HWY_AVX3 ? 16 : 8)> d;
  constexpr int64_t kSide = hn::MaxLanes(d);
  const int64_t depth = layout.depth;
  const int64_t fromStep = layout.depthStep;
  const int64_t toStep = layout.columnSteps[0];
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    for (int64_t left = 0; left < columns; left += kSquareSide) {
      for (int64_t top = 0; top < depth; top += kSquareSide) {
        for (int64_t column = left; column < std::min(columns, left + kSquareSide); column += kSide) {
          for (int64_t i = top; i < std::min(depth, top + kSquareSide); i += kSide) {
            std::byte* from = row[1] + i * fromStep + column * sizeof(T);
            std::byte* to = row[0] + column * toStep + i * sizeof(T);
            if (column + kSide <= columns && i + kSide <= depth) {
              transposeTile(d, from, fromStep, to, toStep, kSide, kSide);
            } else {
              transposeTile(d, from, fromStep, to, toStep, std::min(kSide, columns - column),
                            std::min(kSide, depth - i));
            }
          }
        }
      }
    }
  });
}

// Calls visit(first) for vectors that cover `length` elements, which must fill one; the last may overlap the others.
template <int64_t kStep, typename Visit>
HWY_INLINE void forOverlappingVectors(int64_t length, const Visit& visit) {
  for (int64_t i = 0; i < length - kStep; i += kStep) visit(i);
  visit(length - kStep);
}

// A transposition with a depth of kWays and no gaps in the output: a channel shuffle, or planes into pixels.
template <typename T, int kWays>
void interleave(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  if (columns < int64_t{hn::MaxLanes(d)}) return transposeSquares<T>(layout, arrays, rows, columns);
  const int64_t step = layout.depthStep;
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    forOverlappingVectors<hn::MaxLanes(d)>(columns, [&](int64_t i) HWY_ATTR {
      const auto way = [&](int k) HWY_ATTR { return hn::LoadU(d, as<T>(row[1] + k * step) + i); };
      T* to = as<T>(row[0]) + i * kWays;
      if constexpr (kWays == 2) hn::StoreInterleaved2(way(0), way(1), d, to);
      if constexpr (kWays == 3) hn::StoreInterleaved3(way(0), way(1), way(2), d, to);
      if constexpr (kWays == 4) hn::StoreInterleaved4(way(0), way(1), way(2), way(3), d, to);
    });
  });
}

// The reverse: up to kWays columns and no gaps in the input.
template <typename T, int kWays>
void deinterleave(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  const int64_t depth = layout.depth;
  if (columns != kWays || depth < int64_t{hn::MaxLanes(d)}) return transposeSquares<T>(layout, arrays, rows, columns);
  const int64_t step = layout.columnSteps[0];
  forRows<2>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    forOverlappingVectors<hn::MaxLanes(d)>(depth, [&](int64_t i) HWY_ATTR {
      hn::Vec<decltype(d)> ways[kWays];
      const T* from = as<T>(row[1]) + i * kWays;
      if constexpr (kWays == 2) hn::LoadInterleaved2(d, from, ways[0], ways[1]);
      if constexpr (kWays == 3) hn::LoadInterleaved3(d, from, ways[0], ways[1], ways[2]);
      if constexpr (kWays == 4) hn::LoadInterleaved4(d, from, ways[0], ways[1], ways[2], ways[3]);
      SD_UNROLL
      for (int k = 0; k < kWays; ++k) hn::StoreU(ways[k], d, as<T>(row[0] + k * step) + i);
    });
  });
}

template <typename T>
BlockRoutine* chooseForSize(const BlockLayout& layout) {
  constexpr int64_t kBytes = sizeof(T);
  const int64_t toStep = layout.columnSteps[0];
  const int64_t fromStep = layout.columnSteps[1];
  if (layout.depth == 1) {
    if (toStep != kBytes) return copyElements<T>;
    if (fromStep == kBytes || fromStep == 0) return copyRows<T>;
    return fromStep == -kBytes ? copyStepping<T, -1> : fromStep == 2 * kBytes ? copyStepping<T, 2> : copyElements<T>;
  }
  if (layout.depth == 2 && toStep == 2 * kBytes) return interleave<T, 2>;
  // Images and feature maps hold bytes or floats; other sizes are spared the compilation.
  if constexpr (kBytes == 1 || kBytes == 4) {
    constexpr BlockRoutine* kInterleave[] = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
    constexpr BlockRoutine* kDeinterleave[] = {deinterleave<T, 2>, deinterleave<T, 3>, deinterleave<T, 4>};
    if (layout.depth <= 4 && toStep == layout.depth * kBytes) return kInterleave[layout.depth - 2];
    const int64_t ways = layout.depthStep / kBytes;
    if (ways >= 2 && ways <= 4) return kDeinterleave[ways - 2];
  }
  return transposeSquares<T>;
}

}  // namespace

BlockRoutine* chooseCopy(int64_t elementBytes, const BlockLayout& layout) {
  switch (elementBytes) {
    case 1: return chooseForSize<uint8_t>(layout);
    case 2: return chooseForSize<uint16_t>(layout);
    case 4: return chooseForSize<uint32_t>(layout);
    default: return chooseForSize<uint64_t>(layout);
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* copyRoutine(Isa isa, int64_t elementBytes, const BlockLayout& layout) {
  return SD_FOR_ISA(isa, chooseCopy)(elementBytes, layout);
}

}  // namespace sd::cpu
#endif
