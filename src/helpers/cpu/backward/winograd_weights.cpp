// The gradient of 3x3 weights by Winograd's F(3x3, 4x4). Tiles of the image are transformed as for the forward
// convolution, and tiles of dy like filters. Each of the 36 points is then a GEMM over the tiles, whose sums are taken
// back to taps at the end. That is a quarter of the direct sum's multiplications.

#include "blas/simd/targets.h"
#include "helpers/cpu/backward/conv_weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/backward/winograd_weights.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/partition.h"
#include "blas/simd/vector_math-inl.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/conv/winograd_kernel.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// A cubic at 0, 1, -1, 2, -2 and infinity.
HWY_INLINE void evaluateCubic(const Floats (&c)[4], Floats (&at)[6]) {
  const Floats evenOne = hn::Add(c[0], c[2]);
  const Floats oddOne = hn::Add(c[1], c[3]);
  const Floats evenTwo = hn::MulAdd(splat(4), c[2], c[0]);
  const Floats oddTwo = hn::MulAdd(splat(4), c[3], c[1]);
  at[0] = c[0];
  at[1] = hn::Add(evenOne, oddOne);
  at[2] = hn::Sub(evenOne, oddOne);
  at[3] = hn::MulAdd(splat(2), oddTwo, evenTwo);
  at[4] = hn::NegMulAdd(splat(2), oddTwo, evenTwo);
  at[5] = c[3];
}

HWY_INLINE void toTaps(const Floats (&m)[6], Floats (&taps)[3]) {
  const Floats ones = hn::Mul(hn::Add(m[1], m[2]), splat(-1.0F / 6));
  const Floats twos = hn::Add(m[3], m[4]);
  taps[0] = hn::MulAdd(m[0], splat(0.25F), hn::MulAdd(twos, splat(1.0F / 24), ones));
  taps[1] = hn::MulAdd(hn::Sub(m[2], m[1]), splat(1.0F / 6), hn::Mul(hn::Sub(m[3], m[4]), splat(1.0F / 12)));
  taps[2] = hn::Add(m[5], hn::MulAdd(twos, splat(1.0F / 6), ones));
}

}  // namespace

// The points lie `pointStride` apart, each with whole vectors of channels.
void transformGradientTile(const WinogradKernel::InputTile& source, int64_t channels, float* to, int64_t pointStride) {
  const WinogradKernel::InputTile tile = source;  // a copy, which the stores cannot alias
  for (int64_t c = 0; c < channels; c += kLanes) {
    Floats columns[4][6];
    SD_UNROLL for (int x = 0; x < 4; ++x) {
      Floats cells[4];
      SD_UNROLL for (int y = 0; y < 4; ++y) {
        const float* cell = tile.image + tile.corner + y * tile.rowStride + x * tile.columnStride + c;
        cells[y] = y < tile.bottom && x < tile.right ? loadFirst(cell, channels - c) : splat(0);
      }
      evaluateCubic(cells, columns[x]);
    }
    SD_UNROLL for (int y = 0; y < 6; ++y) {
      Floats points[6];
      evaluateCubic({columns[0][y], columns[1][y], columns[2][y], columns[3][y]}, points);
      SD_UNROLL for (int x = 0; x < 6; ++x) store(points[x], to + (6 * y + x) * pointStride + c);
    }
  }
}

// Writes one input channel's taps, or adds to them.
void finishTaps(const float* sums, int64_t pointStride, int64_t channels, bool adds, float* to, int64_t tapStride) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    Floats columns[6][3];
    SD_UNROLL for (int x = 0; x < 6; ++x) {
      Floats points[6];
      SD_UNROLL for (int y = 0; y < 6; ++y) points[y] = load(sums + (6 * y + x) * pointStride + c);
      toTaps(points, columns[x]);
    }
    SD_UNROLL for (int y = 0; y < 3; ++y) {
      Floats taps[3];
      toTaps({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]}, taps);
      SD_UNROLL for (int x = 0; x < 3; ++x) {
        float* tap = to + (3 * y + x) * tapStride + c;
        storeFirst(adds ? hn::Add(taps[x], loadFirst(tap, channels - c)) : taps[x], tap, channels - c);
      }
    }
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {
namespace {

// The tiles go in chunks. All threads transform a chunk; then a task takes a block of input channels and a panel of
// output channels through all points.
class WinogradWeightGradient {
 public:
  explicit WinogradWeightGradient(const WeightGradient& gradient)
      : g_(gradient),
        gemm_(&blas::gemmKernel<float>(g_.layout.isa)),
        winograd_(&winogradKernel(g_.layout.isa)),
        transformGradient_(SD_FOR_ISA(g_.layout.isa, transformGradientTile)),
        finishTaps_(SD_FOR_ISA(g_.layout.isa, finishTaps)),
        down_(ceilDiv(problem().window[1].output, kTileSide)),
        across_(ceilDiv(problem().window[2].output, kTileSide)),
        chunks_(blas::Partition::atMost(problem().batch * down_ * across_, kMostTiles, winograd_->groupTiles)),
        panels_(blas::Partition::atMost(problem().outChannels, gemm_->tileVectors * gemm_->lanes, gemm_->lanes)),
        blocks_(problem().inChannels,
                std::max(ceilDiv(problem().inChannels, kMostBlockChannels), ceilDiv(g_.threads, panels_.count())),
                gemm_->lanes) {
    const int64_t lanes = gemm_->lanes;
    const int64_t groupTiles = winograd_->groupTiles;
    // Each stride has an odd number of cache lines more, or its steps would share a few cache sets.
    groupStride_ = kPoints * blocks_.longest() * groupTiles + 5 * kLine;
    gradientStride_ = roundUp(chunks_.longest() * panels_.longest(), kLine) + 5 * kLine;
    sumStride_ = roundUp(blocks_.longest() * panels_.longest(), kLine) + 5 * kLine;
    blockElements_ = roundUp(chunks_.longest() / groupTiles * groupStride_, kLine);
    for (int64_t c = 0; c < blocks_.longest(); ++c)
      channelOffsets_.push_back(c / lanes * kSide * groupTiles * lanes + c % lanes);
    for (int64_t t = 0; t < chunks_.longest(); ++t)
      tileOffsets_.push_back(t / groupTiles * groupStride_ + t % groupTiles * lanes);
  }

  int64_t scratchBytes() const {
    return (blocks_.count() * blockElements_ +
            kPoints * (panels_.count() * gradientStride_ + g_.threads * sumStride_)) *
           kFloatSize;
  }

  void operator()(const RunContext& run) const {
    auto* images = reinterpret_cast<float*>(run.scratch);
    float* gradients = images + blocks_.count() * blockElements_;
    float* sums = gradients + panels_.count() * kPoints * gradientStride_;
    for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
      const blas::Range tiles = chunks_[chunk];
      parallelRanges(tiles.size(), winograd_->groupTiles, g_.threads, [&](int64_t place, int64_t end, int) {
        for (; place < end; ++place) transform(run, tiles.begin + place, place, images, gradients);
      });
      parallelFor(blocks_.count() * panels_.count(), g_.threads, [&](int64_t task, int slot) {
        const int64_t block = task % blocks_.count();
        const int64_t panel = task / blocks_.count();
        float* own = sums + slot * kPoints * sumStride_;
        multiply(images + block * blockElements_, blocks_[block].size(), gradients + panel * kPoints * gradientStride_,
                 panels_[panel].size(), tiles.size(), own);
        const int64_t width = problem().outChannels;
        for (int64_t c = blocks_[block].begin; c < blocks_[block].end; ++c, own += panels_.longest()) {
          finishTaps_(own, sumStride_, panels_[panel].size(), chunk > 0,
                      run.output<float>() + c * width + panels_[panel].begin, problem().inChannels * width);
        }
      });
    }
  }

 private:
  static constexpr int64_t kSide = WinogradKernel::kSide;
  static constexpr int64_t kPoints = WinogradKernel::kPoints;
  static constexpr int64_t kTileSide = WinogradKernel::kOutputSide;
  static constexpr int64_t kLine = kCacheLineBytes / kFloatSize;
  // One point's panel then stays in L1, and a task's sums in L2.
  static constexpr int64_t kMostTiles = 128;
  static constexpr int64_t kMostBlockChannels = 32;

  const ops::ConvProblem& problem() const { return g_.layout.problem; }

  void transform(const RunContext& run, int64_t tile, int64_t place, float* images, float* gradients) const {
    const auto& [depth, height, width] = problem().window;
    const int64_t image = tile / (down_ * across_);
    const int64_t y = tile / across_ % down_ * kTileSide;
    const int64_t x = tile % across_ * kTileSide;
    const int64_t top = y - height.padBefore;
    const int64_t left = x - width.padBefore;
    const ops::ImageStrides& in = g_.layout.input;
    for (int64_t block = 0; block < blocks_.count(); ++block) {
      winograd_->transformInput({run.input<float>(g_.imageInput) + image * in.batch + blocks_[block].begin,
                                 top * in.spatial[1] + left * in.spatial[2], in.spatial[1], in.spatial[2], -top,
                                 height.input - top, -left, width.input - left},
                                blocks_[block].size(), images + block * blockElements_ + tileOffsets_[place]);
    }
    const int64_t channels = problem().outChannels;
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      transformGradient_({run.input<float>(g_.gradientInput) + panels_[panel].begin,
                          ((image * height.output + y) * width.output + x) * channels, width.output * channels,
                          channels, 0, height.output - y, 0, width.output - x},
                         panels_[panel].size(),
                         gradients + panel * kPoints * gradientStride_ + place * panels_.longest(), gradientStride_);
    }
  }

  void multiply(const float* images, int64_t rows, const float* gradients, int64_t columns, int64_t tiles,
                float* sums) const {
    const int64_t pointStep = winograd_->groupTiles * gemm_->lanes;
    const int64_t rowStep = ceilDiv(rows, gemm_->lanes) * kSide * pointStep;
    for (int64_t point = 0; point < kPoints; ++point, gradients += gradientStride_) {
      gemm_->multiply({.a = images + point / kSide * rowStep + point % kSide * pointStep,
                       .rowOffsets = channelOffsets_.data(),
                       .depthOffsets = tileOffsets_.data(),
                       .rows = rows,
                       .depth = tiles,
                       .c = sums + point * sumStride_,
                       .cStride = panels_.longest()},
                      {gradients, panels_.longest(), columns},
                      {gradients + gradientStride_, point + 1 < kPoints ? tiles * panels_.longest() * kFloatSize : 0});
    }
  }

  WeightGradient g_;
  const blas::GemmKernel<float>* gemm_;
  const WinogradKernel* winograd_;
  void (*transformGradient_)(const WinogradKernel::InputTile&, int64_t, float*, int64_t);
  void (*finishTaps_)(const float*, int64_t, int64_t, bool, float*, int64_t);
  int64_t down_;
  int64_t across_;
  blas::Partition chunks_;
  blas::Partition panels_;
  blas::Partition blocks_;
  /// Between groups of the image's tiles, between points of dy, and between points of the sums.
  int64_t groupStride_;
  int64_t gradientStride_;
  int64_t sumStride_;
  int64_t blockElements_;
  std::vector<int64_t> channelOffsets_;
  std::vector<int64_t> tileOffsets_;
};

}  // namespace

Kernel bindWinogradWeightGradient(const WeightGradient& gradient) {
  const WinogradWeightGradient kernel(gradient);
  return {"cpu/winograd-weight-gradient", kernel, kernel.scratchBytes()};
}

}  // namespace sd::cpu
#endif
