#include "blas/int8/kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "array/shape.h"

#define SD_USE_VNNI
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/int8/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/int8/finish-inl.h"

#undef SD_WIDENS
#define SD_WIDENS (HWY_TARGET != HWY_SCALAR && HWY_TARGET > HWY_AVX3_DL)

HWY_BEFORE_NAMESPACE();
namespace sd::blas::int8::HWY_NAMESPACE {
namespace {

// 6 x 4 vectors with 32 registers, and 6 x 2 with 16.
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_TARGET_IS_NEON ? 4 : 2;
constexpr int64_t kPanelColumns = kTileVectors * kLanes;

// As a number, because the address may lie outside the array.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

enum class RowForm {
  Words,    ///< whole words of bytes, where they lie if possible
  Vectors,  ///< whole vectors of bytes
  Pairs,    ///< for each word, its even and then its odd bytes, widened
};

template <RowForm kForm>
HWY_INLINE void prepareRows(const Product& product, int64_t first, int64_t count, int32_t* scratch, Rows& rows) {
  const Operand a = product.a;
  const int64_t depth = product.depth;
  const uint8_t* data = a.data + first * a.lineStride;
  rows.first = first;
  rows.count = count;
  rows.data = data;
  rows.stride = a.lineStride;
  for (int64_t row = 0; row < count; ++row) rows.offsets[row] = rowOffset(a, first + row);
  // In place, the last word of a row takes in the next row's first bytes, which meet the zeros that pad B.
  const bool overruns =
      depth % kWordDepth != 0 && (a.lineStride != depth || depth < kWordDepth || first + count == product.rows);
  const bool copies = kForm != RowForm::Words || a.isSigned || overruns;
  if (!copies && !hasColumnOffsets(product.b)) return;

  // An odd number of cache lines, so that the rows don't compete for one set.
  const int64_t words = (roundUp(depth, 64) | 64) / kWordDepth * (kForm == RowForm::Pairs ? 2 : 1);
  const Words flip = everyByte(flipToUnsigned(a));
  Words sums[roundUp(kTileRows, kLanes)];
  SD_UNROLL
  for (Words& sum : sums) sum = hn::Zero(kWords);
  const auto step = [&](int64_t i, int64_t length) HWY_ATTR __attribute__((always_inline)) {
    SD_UNROLL
    for (int64_t row = 0; row < kTileRows; ++row) {
      if (row >= count) break;
      const Words bytes = loadBytes(data + row * a.lineStride + i, flip, length);
      if constexpr (kForm == RowForm::Pairs) {
#if SD_WIDENS
        hn::StoreInterleaved2(widenUnsigned(bytes, 0), widenUnsigned(bytes, 1), kWords, scratch + row * words + i / 2);
#endif
      } else if (copies) {
        hn::Store(bytes, kWords, scratch + row * words + i / kWordDepth);
      }
      sums[row] = dot(sums[row], bytes, everyByte(1));
    }
  };
  int64_t i = 0;
  for (; i + kVectorBytes <= depth; i += kVectorBytes) step(i, kVectorBytes);
  if (i < depth) step(i, depth - i);
  SD_UNROLL
  for (int64_t row = 0; row < kTileRows; row += kLanes) hn::StoreU(sumEach(sums + row), kWords, rows.sums + row);
  if (copies) {
    rows.data = reinterpret_cast<const uint8_t*>(scratch);
    rows.stride = words * kWordDepth;
  }
}

// Where a column lies among the panels.
struct PanelPlace {
  int64_t offset;
  int64_t stride;

  PanelPlace(int64_t column, int64_t columns, int64_t words) {
    const int64_t first = column & -kPanelColumns;
    offset = first * (words + 1) + column - first;
    stride = std::min(kPanelColumns, roundUp(columns, kLanes) - first);
  }
};

// B's depth is contiguous, so its words exist already, and squares of them are transposed.
void packColumns(const Operand& b, int64_t columns, int64_t depth, int32_t* packed) {
  const int64_t words = ceilDiv(depth, kWordDepth);
  const int64_t stride = b.lineStride;
  const Words flip = everyByte(flipToSigned(b));
  for (int64_t column = 0; column < columns; column += kLanes) {
    const PanelPlace place(column, columns, words);
    const uint8_t* from = b.data + column * stride;
    int32_t* to = packed + place.offset;
    Words sum = hn::Zero(kWords);
    const auto square = [&](int64_t i, int64_t lines, int64_t bytes) HWY_ATTR __attribute__((always_inline)) {
      Words tile[kLanes];
      SD_UNROLL
      for (int64_t j = 0; j < kLanes; ++j) {
        prefetch(reinterpret_cast<uintptr_t>(from) + (j + kLanes) * stride + i);
        tile[j] = j < lines ? loadBytes(from + j * stride + i, flip, bytes) : hn::Zero(kWords);
      }
      simd::HWY_NAMESPACE::transposeSquare(kWords, tile);
      Words part = hn::Zero(kWords);
      SD_UNROLL
      for (int64_t j = 0; j < kLanes; ++j) {
        if (j * kWordDepth >= bytes) break;
        hn::Store(tile[j], kWords, to);
        to += place.stride;
        part = dot(part, everyByte(1), tile[j]);
      }
      sum = hn::Add(sum, part);
    };
    int64_t i = 0;
    for (; column + kLanes <= columns && i + kVectorBytes <= depth; i += kVectorBytes) square(i, kLanes, kVectorBytes);
    for (; i < depth; i += kVectorBytes) square(i, columns - column, depth - i);
    hn::Store(sum, kWords, to);
  }
}

// Calls use(word, vectors) for `count` rows of a B whose rows are contiguous, and up to kVectorBytes of its columns.
template <typename Use>
HWY_INLINE void forWordsOfRows(const uint8_t* from, int64_t stride, Words flip, int64_t count, int64_t columns,
                               const Use& use) {
  Words vectors[kWordDepth];
  int64_t row = 0;
  for (; columns >= kVectorBytes && row + kWordDepth <= count; row += kWordDepth) {
    SD_UNROLL
    for (int i = 0; i < kWordDepth; ++i) vectors[i] = loadBytes(from + (row + i) * stride, flip);
    interleaveRows(vectors);
    use(row / kWordDepth, vectors);
  }
  for (; row < count; row += kWordDepth) {
    SD_UNROLL
    for (int i = 0; i < kWordDepth; ++i) {
      vectors[i] = row + i < count ? loadBytes(from + (row + i) * stride, flip, columns) : hn::Zero(kWords);
    }
    interleaveRows(vectors);
    use(row / kWordDepth, vectors);
  }
}

// This many of B's rows are read side by side, which the prefetcher can follow.
constexpr int64_t kSweepDepth = 16;

void packRows(const Operand& b, int64_t columns, int64_t depth, int32_t* packed) {
  const int64_t words = ceilDiv(depth, kWordDepth);
  const Words flip = everyByte(flipToSigned(b));
  for (int64_t top = 0; top < depth; top += kSweepDepth) {
    for (int64_t column = 0; column < columns; column += kVectorBytes) {
      const int64_t left = columns - column;
      Words sums[kWordDepth];
      int32_t* places[kWordDepth] = {};
      int64_t strides[kWordDepth] = {};
      SD_UNROLL
      for (int v = 0; v < kWordDepth; ++v) {
        sums[v] = hn::Zero(kWords);
        if (v * kLanes >= left) continue;
        const PanelPlace place(column + v * kLanes, columns, words);
        places[v] = packed + place.offset;
        strides[v] = place.stride;
        if (top > 0) sums[v] = hn::Load(kWords, places[v] + words * strides[v]);
      }
      forWordsOfRows(b.data + top * b.depthStride + column, b.depthStride, flip, std::min(kSweepDepth, depth - top),
                     left, [&](int64_t word, const Words(&vectors)[kWordDepth]) HWY_ATTR {
                       SD_UNROLL
                       for (int v = 0; v < kWordDepth; ++v) {
                         if (v * kLanes >= left) break;
                         hn::Store(vectors[v], kWords, places[v] + (top / kWordDepth + word) * strides[v]);
                         sums[v] = dot(sums[v], everyByte(1), vectors[v]);
                       }
                     });
      SD_UNROLL
      for (int v = 0; v < kWordDepth; ++v) {
        if (v * kLanes < left) hn::Store(sums[v], kWords, places[v] + words * strides[v]);
      }
    }
  }
}

void pack(const Operand& b, int64_t columns, int64_t depth, int32_t* packed) {
  (b.depthStride == 1 ? packColumns : packRows)(b, columns, depth, packed);
}

// A tile's operands. Its sums start at rowTerms[row] + columnFactor * the sum of the panel's column.
struct Tile {
  const uint8_t* a;
  int64_t aStride;
  const int32_t* panel;
  int64_t words;
  const int32_t* rowTerms;
  int32_t columnFactor;
  int32_t* c;
  int64_t cStride;
  /// The address to prefetch moves on by `aheadStep` with each word.
  uintptr_t ahead;
  int64_t aheadStep;
};

// The whole depth is summed in registers, so a result is written once.
template <int kRows, int kVectors>
void multiplyTile(const Tile& tile) {
  auto [a, stride, panel, words, rowTerms, columnFactor, c, cStride, ahead, aheadStep] = tile;
  const int32_t* end = panel + words * kVectors * kLanes;
  Words sums[kRows * kVectors];
  SD_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Words columnTerms = hn::Mul(hn::Load(kWords, end + v * kLanes), hn::Set(kWords, columnFactor));
    SD_UNROLL
    for (int row = 0; row < kRows; ++row)
      sums[row * kVectors + v] = hn::Add(columnTerms, hn::Set(kWords, rowTerms[row]));
  }
  do {
    if constexpr (kRows == kTileRows) prefetch(ahead);
    ahead += aheadStep;
    SD_UNROLL
    for (int half = 0; half < (SD_WIDENS ? 2 : 1); ++half, a += kWordDepth) {
      Words b[kVectors];
      SD_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        b[v] = hn::Load(kWords, panel + v * kLanes);
#if SD_WIDENS
        b[v] = widenSigned(b[v], half);
#endif
      }
      SD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Words word = broadcastWord(a + row * stride);
        SD_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Words& sum = sums[row * kVectors + v];
#if SD_WIDENS
          sum = dotPairs(sum, word, b[v]);
#else
          sum = dot(sum, word, b[v]);
#endif
        }
      }
    }
    panel += kVectors * kLanes;
  } while (panel != end);
  SD_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], kWords, c + i / kVectors * cStride + i % kVectors * kLanes);
  }
}

template <size_t... kIndex>
constexpr auto tileTable(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{multiplyTile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

void multiplyPacked(const Product& product, const int32_t* packed, int32_t* scratch) {
  static constexpr auto kTiles = tileTable(std::make_index_sequence<kTileRows * kTileVectors>());
  const int64_t words = ceilDiv(product.depth, kWordDepth);
  // With one offset for each side, the corrections are a term per row and a term per column. The tiles then start from
  // those, and store whole vectors of i32 themselves.
  const bool direct = product.a.zeroPointStep == 0 && product.b.zeroPointStep == 0 &&
                      product.c.type == DataType::INT32 && product.c.columnStride == 1;
  const int64_t directColumns = direct ? product.columns : 0;
  const int32_t aOffset = rowOffset(product.a, 0);
  const auto bOffset = static_cast<uint32_t>(hn::GetLane(columnOffsets(product.b, 0, 1)));
  const uint32_t allOffsets = static_cast<uint32_t>(aOffset) * static_cast<uint32_t>(product.depth);
  // While a tile of rows meets the panels, the next one is fetched.
  const int64_t aheadStep = ceilDiv(kTileRows * product.depth, words * ceilDiv(product.columns, kPanelColumns));
  static constexpr int32_t kNoTerms[kTileRows] = {};
  HWY_ALIGN int32_t products[kTileRows * kPanelColumns];
  int32_t rowTerms[kTileRows];
  Rows rows{};
  for (int64_t row = 0; row < product.rows; row += rows.count) {
    // The last two tiles share their rows, since a low tile is slow.
    const int64_t left = product.rows - row;
    const int64_t count = left <= kTileRows ? left : std::min<int64_t>(kTileRows, (left + 1) / 2);
    prepareRows<SD_WIDENS ? RowForm::Pairs : RowForm::Words>(product, row, count, scratch, rows);
    for (int i = 0; i < kTileRows; ++i) rowTerms[i] = static_cast<int32_t>(bOffset * (rows.sums[i] + allOffsets));
    uintptr_t ahead = reinterpret_cast<uintptr_t>(product.a.data) + (row + count) * product.a.lineStride;
    for (int64_t column = 0; column < product.columns; column += kPanelColumns, ahead += words * aheadStep) {
      const PanelPlace place(column, product.columns, words);
      const int32_t* panel = packed + place.offset;
      const auto multiply = kTiles[(count - 1) * kTileVectors + place.stride / kLanes - 1];
      if (column + place.stride <= directColumns) {
        int32_t* c = reinterpret_cast<int32_t*>(product.c.data) + row * product.c.rowStride + column;
        multiply({rows.data, rows.stride, panel, words, rowTerms, aOffset, c, product.c.rowStride, ahead, aheadStep});
        continue;
      }
      multiply({rows.data, rows.stride, panel, words, kNoTerms, 0, products, kPanelColumns, ahead, aheadStep});
      finish(product, rows,
             {column, std::min(kPanelColumns, product.columns - column), products, kPanelColumns,
              panel + words * place.stride});
    }
  }
}

// Dot products of one row with up to a vector's worth of columns, and the row's offset times the columns' sums.
template <bool kHasOffset>
Words dotColumns(const uint8_t* a, int32_t offset, const Operand& b, int64_t first, int64_t count, int64_t depth) {
  constexpr int64_t kTogether = HWY_MIN(kLanes, 4);
  const Words flip = everyByte(flipToSigned(b));
  Words results[kLanes];
  for (int64_t column = 0; column < kLanes; column += kTogether) {
    const uint8_t* from[kTogether];
    Words products[kTogether];
    Words sums[kTogether];
    SD_UNROLL
    for (int64_t j = 0; j < kTogether; ++j) {
      from[j] = b.data + (first + std::min(column + j, count - 1)) * b.lineStride;
      products[j] = sums[j] = hn::Zero(kWords);
    }
    const auto step = [&](int64_t i, int64_t bytes) HWY_ATTR __attribute__((always_inline)) {
      const Words row = loadBytes(a + i, hn::Zero(kWords));
      SD_UNROLL
      for (int64_t j = 0; j < kTogether; ++j) {
        prefetch(reinterpret_cast<uintptr_t>(from[j]) + i + kTogether * b.lineStride);
        const Words values = loadBytes(from[j] + i, flip, bytes);
        products[j] = dot(products[j], row, values);
        if constexpr (kHasOffset) sums[j] = dot(sums[j], everyByte(1), values);
      }
    };
    if (column < count) {
      int64_t i = 0;
      for (; i + kVectorBytes <= depth; i += kVectorBytes) step(i, kVectorBytes);
      if (i < depth) step(i, depth - i);
    }
    SD_UNROLL
    for (int64_t j = 0; j < kTogether; ++j) {
      results[column + j] = kHasOffset ? hn::MulAdd(sums[j], hn::Set(kWords, offset), products[j]) : products[j];
    }
  }
  return sumEach(results);
}

void multiplyByDots(const Product& product, int32_t* scratch) {
  static constexpr int32_t kCountedAlready[kPanelColumns] = {};
  Rows rows{};
  prepareRows<RowForm::Vectors>(product, 0, product.rows, scratch, rows);
  HWY_ALIGN int32_t products[kFewRows * kPanelColumns];
  for (int64_t first = 0; first < product.columns; first += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, product.columns - first);
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t row = 0; row < rows.count; ++row) {
        const Words sums = (rows.offsets[row] != 0
                                ? dotColumns<true>
                                : dotColumns<false>)(rows.data + row * rows.stride, rows.offsets[row], product.b,
                                                     first + column, std::min(kLanes, columns - column), product.depth);
        hn::Store(sums, kWords, products + row * kPanelColumns + column);
      }
    }
    finish(product, rows, {first, columns, products, kPanelColumns, kCountedAlready});
  }
}

// Adds to kRows rows of `totals`, and to the sums of the columns in the row after them.
template <int kRows>
void sweep(const Rows& rows, const Operand& b, int64_t columns, int64_t depth, int32_t* totals) {
  const Words flip = everyByte(flipToSigned(b));
  for (int64_t top = 0; top < depth; top += kSweepDepth) {
    for (int64_t column = 0; column < columns; column += kVectorBytes) {
      const auto place = [&](int i) {
        return totals + i / kWordDepth * kSweepColumns + column + i % kWordDepth * kLanes;
      };
      Words sums[(kRows + 1) * kWordDepth];
      SD_UNROLL
      for (int i = 0; i < (kRows + 1) * kWordDepth; ++i)
        sums[i] = top > 0 ? hn::Load(kWords, place(i)) : hn::Zero(kWords);
      forWordsOfRows(b.data + top * b.depthStride + column, b.depthStride, flip, std::min(kSweepDepth, depth - top),
                     columns - column,
                     [&](int64_t word, const Words(&vectors)[kWordDepth]) HWY_ATTR __attribute__((always_inline)) {
                       SD_UNROLL
                       for (int row = 0; row <= kRows; ++row) {
                         const Words a = row < kRows
                                             ? broadcastWord(rows.data + row * rows.stride + top + word * kWordDepth)
                                             : everyByte(1);
                         SD_UNROLL
                         for (int v = 0; v < kWordDepth; ++v) {
                           sums[row * kWordDepth + v] = dot(sums[row * kWordDepth + v], a, vectors[v]);
                         }
                       }
                     });
      SD_UNROLL
      for (int i = 0; i < (kRows + 1) * kWordDepth; ++i) hn::Store(sums[i], kWords, place(i));
    }
  }
}

void multiplyBySweeps(const Product& product, int32_t* scratch) {
  constexpr std::array<decltype(&sweep<1>), kFewRows> kSweeps{sweep<1>, sweep<2>, sweep<3>, sweep<4>};
  Rows rows{};
  prepareRows<RowForm::Words>(product, 0, product.rows, scratch + (kFewRows + 1) * kSweepColumns, rows);
  for (int64_t first = 0; first < product.columns; first += kSweepColumns) {
    const int64_t columns = std::min(kSweepColumns, product.columns - first);
    Operand b = product.b;
    b.skipLines(first);
    kSweeps[rows.count - 1](rows, b, columns, product.depth, scratch);
    finish(product, rows, {first, columns, scratch, kSweepColumns, scratch + rows.count * kSweepColumns});
  }
}

}  // namespace

const Kernel& routines() {
  static constexpr Kernel kKernel{kLanes,         kTileRows,      kPanelColumns,   pack,
                                  multiplyPacked, multiplyByDots, multiplyBySweeps};
  return kKernel;
}

}  // namespace sd::blas::int8::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas::int8 {

const Kernel& kernelFor(Isa isa) { return SD_FOR_ISA(isa, routines)(); }

}  // namespace sd::blas::int8
#endif
