#include "helpers/cpu/conv/winograd_kernel.h"

#include <array>
#include <utility>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/conv/winograd_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
namespace {

constexpr int kSide = WinogradKernel::kSide;
constexpr int kOutputSide = WinogradKernel::kOutputSide;
constexpr int kGroupTiles = 4;
// With 16 registers, a row of points takes two passes.
constexpr int kPassPoints = kRegisters == 32 ? kSide : kSide / 2;
// The floats of one point of a group, and of one row of points.
constexpr int64_t kPoint = kGroupTiles * kLanes;
constexpr int64_t kPointRow = kSide * kPoint;

HWY_INLINE int64_t vectorsFor(int64_t channels) { return (channels + kLanes - 1) / kLanes; }

HWY_INLINE void transformInputLine(Floats (&d)[kSide]) {
  const Floats evenOne = hn::NegMulAdd(splat(4), d[2], d[4]);
  const Floats oddOne = hn::NegMulAdd(splat(4), d[1], d[3]);
  const Floats evenTwo = hn::Sub(d[4], d[2]);
  const Floats oddTwo = hn::Sub(d[3], d[1]);
  d[0] = hn::MulAdd(splat(4), hn::Sub(d[0], d[2]), evenTwo);
  d[5] = hn::NegMulAdd(splat(4), oddTwo, hn::Sub(d[5], d[3]));
  d[1] = hn::Add(evenOne, oddOne);
  d[2] = hn::Sub(evenOne, oddOne);
  d[3] = hn::MulAdd(splat(2), oddTwo, evenTwo);
  d[4] = hn::NegMulAdd(splat(2), oddTwo, evenTwo);
}

template <bool kWhole>
HWY_INLINE void transformInputVector(const WinogradKernel::InputTile& tile, int64_t channel, int64_t lanes, float* to,
                                     int64_t toRowStride) {
  Floats columns[kSide][kSide];
  SD_UNROLL for (int x = 0; x < kSide; ++x) {
    const float* in = tile.image + tile.corner + x * tile.columnStride + channel;
    SD_UNROLL for (int y = 0; y < kSide; ++y) {
      const bool inside = kWhole || (x >= tile.left && x < tile.right && y >= tile.top && y < tile.bottom);
      columns[x][y] = inside ? loadFirst(in + y * tile.rowStride, lanes) : hn::Zero(kFloats);
    }
    transformInputLine(columns[x]);
  }
  SD_UNROLL for (int y = 0; y < kSide; ++y, to += toRowStride) {
    Floats row[kSide];
    SD_UNROLL for (int x = 0; x < kSide; ++x) row[x] = columns[x][y];
    transformInputLine(row);
    SD_UNROLL for (int x = 0; x < kSide; ++x) store(row[x], to + x * kPoint);
  }
}

void transformInput(const WinogradKernel::InputTile& source, int64_t channels, float* to) {
  const WinogradKernel::InputTile tile = source;  // a copy, which the stores cannot alias
  const int64_t rowStride = vectorsFor(channels) * kPointRow;
  int64_t channel = 0;
  if (tile.top <= 0 && tile.left <= 0 && tile.bottom >= kSide && tile.right >= kSide) {
    for (; channel + kLanes <= channels; channel += kLanes, to += kPointRow) {
      transformInputVector<true>(tile, channel, kLanes, to, rowStride);
    }
  }
  for (; channel + kLanes <= channels; channel += kLanes, to += kPointRow) {
    transformInputVector<false>(tile, channel, kLanes, to, rowStride);
  }
  if (channel < channels) transformInputVector<false>(tile, channel, channels - channel, to, rowStride);
}

// One row of points for one group of tiles.
struct RowPass {
  const float* inputs;
  int64_t channels;
  /// Three vectors per channel, or the whole filters if the pass blends them.
  const float* weights;
  int64_t weightStride;
  /// Where the filters' rows are interpolated, and where the result is kept for the other groups.
  float point;
  float* blended;
  float* products;
  /// Whether the products already hold the sums over earlier channels.
  bool continues;
  const char* prefetch;
  int64_t prefetchStep;
};

// A filter is evaluated at each point as a polynomial; the usual scale factors are left to the output transform.
template <int kTiles, bool kBlends, int kFirst>
HWY_INLINE void multiplyPoints(RowPass& pass) {
  Floats sums[kPassPoints][kTiles];
  float* const products = pass.products + kFirst * kPoint;
  const auto productAt = [=](int i) { return products + i / kTiles * kPoint + i % kTiles * kLanes; };
  if (pass.continues) {
    SD_UNROLL for (int i = 0; i < kPassPoints * kTiles; ++i) sums[i / kTiles][i % kTiles] = load(productAt(i));
  } else {
    SD_UNROLL for (int i = 0; i < kPassPoints * kTiles; ++i) sums[i / kTiles][i % kTiles] = hn::Zero(kFloats);
  }
  const float* weights = pass.weights;
  const int64_t weightStride = kBlends ? 9 * kLanes : pass.weightStride;
  float* blended = pass.blended;
  const char* prefetch = pass.prefetch;
  const int64_t prefetchStep = pass.prefetchStep;
  const Floats point = splat(pass.point);
  const float* block = pass.inputs;
  for (int64_t left = pass.channels; left > 0; left -= kLanes, block += kPointRow) {
    const float* const end = block + HWY_MIN(left, kLanes);
    for (const float* in = block; in != end; ++in, weights += weightStride) {
      if constexpr (kBlends) {
        __builtin_prefetch(prefetch, 0, 2);
        __builtin_prefetch(prefetch + prefetchStep, 0, 2);
      }
      if constexpr (kFirst == 0) {
        __builtin_prefetch(prefetch + (kBlends ? 2 * prefetchStep : 0), 0, 2);
        prefetch += (kBlends ? 3 : 1) * prefetchStep;
      }
      Floats g[3];
      SD_UNROLL for (int x = 0; x < 3; ++x) {
        g[x] = load(weights + x * kLanes);
        if constexpr (kBlends) {
          g[x] = hn::MulAdd(hn::MulAdd(load(weights + (6 + x) * kLanes), point, load(weights + (3 + x) * kLanes)),
                            point, g[x]);
          store(g[x], blended);
          blended += kLanes;
        }
      }
      const auto accumulate = [&](int column, Floats filter) HWY_ATTR {
        if (column < kFirst || column >= kFirst + kPassPoints) return;
        SD_UNROLL for (int t = 0; t < kTiles; ++t) {
          Floats& sum = sums[column - kFirst][t];
          sum = hn::MulAdd(splat(in[column * kPoint + t * kLanes]), filter, sum);
        }
      };
      accumulate(0, g[0]);
      accumulate(5, g[2]);
      // Additions where they can be, since some cores have adders beside their FMA units.
      const Floats evenOne = hn::Add(g[0], g[2]);
      const Floats evenTwo = hn::MulAdd(splat(4), g[2], g[0]);
      accumulate(1, hn::Add(evenOne, g[1]));
      accumulate(2, hn::Sub(evenOne, g[1]));
      const Floats oddTwo = hn::Add(g[1], g[1]);
      accumulate(3, hn::Add(evenTwo, oddTwo));
      accumulate(4, hn::Sub(evenTwo, oddTwo));
    }
  }
  SD_UNROLL for (int i = 0; i < kPassPoints * kTiles; ++i) store(sums[i / kTiles][i % kTiles], productAt(i));
  pass.prefetch = prefetch;
}

template <int kTiles, bool kBlends>
void multiplyRow(RowPass& pass) {
  multiplyPoints<kTiles, kBlends, 0>(pass);
  if constexpr (kPassPoints < kSide) {
    if constexpr (kBlends) pass.weights = pass.blended;
    multiplyPoints<kTiles, false, kPassPoints>(pass);
  }
}

template <int... kIndex>
constexpr auto rowKernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiplyRow<kIndex / 2 + 1, kIndex % 2 == 1>...};
}

void multiply(const float* inputs, int64_t tiles, int64_t channels, const float* weights, float* products,
              float* scratch, blas::Prefetch prefetch) {
  static constexpr auto kKernels = rowKernels(std::make_integer_sequence<int, 2 * kGroupTiles>());
  constexpr float kPoints[kSide] = {0, 1, -1, 2, -2, 0};
  const int64_t vectors = vectorsFor(channels);
  const int64_t groups = (tiles + kGroupTiles - 1) / kGroupTiles;
  // A step prefetches once, or three times in the four passes that blend.
  const int64_t prefetches = (kSide * groups + 8) * channels;
  RowPass pass{.prefetch = static_cast<const char*>(prefetch.start),
               .prefetchStep = (prefetch.bytes + prefetches - 1) / prefetches};
  pass.blended = scratch;
  // Blocks of filters stay in L1 for all six rows. More groups bear longer blocks, which reload the sums less often.
  const int64_t blockChannels = 32 * groups;
  for (int64_t first = 0; first < channels; first += blockChannels) {
    const float* filters = weights + first * 9 * kLanes;
    pass.channels = HWY_MIN(blockChannels, channels - first);
    pass.continues = first > 0;
    for (int row = 0; row < kSide; ++row) {
      // At 0 and infinity, the polynomial is just a filter's first or last row.
      const bool plain = row == 0 || row == kSide - 1;
      pass.point = kPoints[row];
      pass.weightStride = (plain ? 9 : 3) * kLanes;
      for (int64_t group = 0; group < groups; ++group) {
        const bool blends = !plain && group == 0;
        pass.weights = plain || blends ? filters + (row == kSide - 1 ? 6 * kLanes : 0) : scratch;
        pass.inputs = inputs + ((group * kSide + row) * vectors + first / kLanes) * kPointRow;
        pass.products = products + (group * kSide + row) * kPointRow;
        kKernels[2 * (HWY_MIN(kGroupTiles, tiles - group * kGroupTiles) - 1) + (blends ? 1 : 0)](pass);
      }
    }
  }
}

// With the weights' scale factors, 1/4, -1/6, -1/6, 1/24, 1/24 and 1, times 24; the caller divides that out.
HWY_INLINE void transformOutputLine(const Floats (&m)[kSide], Floats (&out)[kOutputSide]) {
  const Floats evenOne = hn::Add(m[1], m[2]);
  const Floats oddOne = hn::Sub(m[1], m[2]);
  const Floats evenTwo = hn::Add(m[3], m[4]);
  const Floats oddTwo = hn::Sub(m[3], m[4]);
  out[0] = hn::MulAdd(splat(6), m[0], hn::NegMulAdd(splat(4), evenOne, evenTwo));
  out[1] = hn::NegMulAdd(splat(4), oddOne, hn::Add(oddTwo, oddTwo));
  out[2] = hn::Mul(splat(4), hn::Sub(evenTwo, evenOne));
  out[3] = hn::MulAdd(splat(24), m[5], hn::Mul(splat(4), hn::Sub(hn::Add(oddTwo, oddTwo), oddOne)));
}

template <bool kWhole>
HWY_INLINE void transformOutputTile(const float* products, const WinogradKernel::OutputTile tile, int64_t lanes,
                                    const blas::Epilogue<float>& epilogue) {
  Floats columns[kSide][kOutputSide];
  SD_UNROLL for (int x = 0; x < kSide; ++x) {
    Floats column[kSide];
    SD_UNROLL for (int y = 0; y < kSide; ++y) column[y] = load(products + y * kPointRow + x * kPoint);
    transformOutputLine(column, columns[x]);
  }
  const Floats bias = epilogue.bias != nullptr ? loadFirst(epilogue.bias, lanes) : hn::Zero(kFloats);
  const float* const addend = epilogue.addend;
  const int64_t addendStride = epilogue.addendRowStride;
  const Activation activation = epilogue.activation;
  SD_UNROLL for (int y = 0; y < kOutputSide; ++y) {
    if (!kWhole && y >= tile.rows) break;
    Floats row[kSide];
    SD_UNROLL for (int x = 0; x < kSide; ++x) row[x] = columns[x][y];
    Floats results[kOutputSide];
    transformOutputLine(row, results);
    SD_UNROLL for (int x = 0; x < kOutputSide; ++x) {
      if (!kWhole && x >= tile.columns) break;
      const int64_t pixel = y * tile.imageWidth + x;
      Floats value = hn::MulAdd(results[x], splat(1.0F / (24 * 24)), bias);
      if (addend != nullptr) value = hn::Add(value, loadFirst(addend + pixel * addendStride, lanes));
      if (activation.kind == Activation::Kind::Clamp)
        value = clamp(value, splat(activation.alpha), splat(activation.beta));
      storeFirst(value, tile.corner + pixel * tile.pixelStride, lanes);
    }
  }
}

void transformOutput(const float* products, const WinogradKernel::OutputTile& tile, int64_t channels,
                     const blas::Epilogue<float>& epilogue) {
  if (channels == kLanes && tile.rows == kOutputSide && tile.columns == kOutputSide) {
    transformOutputTile<true>(products, tile, kLanes, epilogue);
  } else {
    transformOutputTile<false>(products, tile, channels, epilogue);
  }
  for (int64_t y = 0; epilogue.activation.kind > Activation::Kind::Clamp && y < tile.rows; ++y) {
    float* row = tile.corner + y * tile.imageWidth * tile.pixelStride;
    blas::HWY_NAMESPACE::activate(epilogue.activation, row, tile.pixelStride, row, tile.pixelStride, tile.columns,
                                  channels);
  }
}

}  // namespace

const WinogradKernel& winogradTable() {
  static constexpr WinogradKernel kTable{kLanes, kGroupTiles, transformInput, multiply, transformOutput};
  return kTable;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

const WinogradKernel& winogradKernel(Isa isa) { return SD_FOR_ISA(isa, winogradTable)(); }

}  // namespace sd::cpu
#endif
