// 3x3 convolution in bf16 as 16 GEMMs, one for each point of Winograd's F(2x2, 3x3).
#include "blas/weight_trail.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_layout.h"
#include "helpers/cpu/words/half_winograd_kernel.h"
#include "helpers/cpu/words/layer.h"
#include "helpers/cpu/words/word_weights.h"

namespace sd::cpu {
namespace {

constexpr int64_t kSide = HalfWinogradKernel::kSide;
constexpr int64_t kPoints = HalfWinogradKernel::kPoints;
constexpr int64_t kOutputSide = HalfWinogradKernel::kOutputSide;
// A multiple of the register tile's height.
constexpr int64_t kTileUnit = 6;

int64_t tilesAlong(const ops::WindowAxis& axis) { return ceilDiv(axis.output, kOutputSide); }
// So that the points of one tile fall into different cache sets.
int64_t oddLines(int64_t bytes) { return (ceilDiv(bytes, kCacheLineBytes) | 1) * kCacheLineBytes; }

// A task is one block of tiles for some panels. A thread transforms a block's input when it first meets the block.
class HalfWinograd {
 public:
  HalfWinograd(BindContext& context, const LayerLayout& layout)
      : layout_(layout),
        kernel_(&words::kernelFor(layout.isa)),
        transforms_(&halfWinogradKernel(layout.isa)),
        down_(tilesAlong(layout.problem.window[1])),
        across_(tilesAlong(layout.problem.window[2])),
        depthOffsets_(ceilDiv(layout.problem.inChannels, 2)),
        panels_(wordPanels(layout.isa, kPoints * std::ssize(depthOffsets_), layout.problem.outChannels)),
        weights_(packWinogradWords(context, layout, panels_)),
        padding_(layout.problem.inChannels),
        tileBytes_(2 * roundUp(layout.problem.inChannels, 16)) {
    for (int64_t i = 0; i < std::ssize(depthOffsets_); ++i) depthOffsets_[i] = i * words::kWordBytes;
    if (tileBytes_ % 512 == 0) tileBytes_ += kCacheLineBytes;
    const int64_t tiles = layout.problem.batch * down_ * across_;
    threads_ = blas::threadsFor(tiles * panels_.elements() / kernel_->lanes, context.threads());
    // Where the weights stay in L2, short blocks keep the products near L1. Otherwise long ones fetch them less often.
    const bool streams = panels_.bytes() > cacheSizes().l2 * 3 / 5;
    const int64_t longest = std::clamp<int64_t>(cacheSizes().l2 / 2 / (kPoints * tileBytes_), 2 * kTileUnit,
                                                streams ? 9 * kTileUnit : 6 * kTileUnit);
    int64_t blocks = ceilDiv(tiles, longest);
    if (blocks > 1 || panels_.count() < threads_) blocks = roundUp(blocks, threads_);
    blocks_ = blas::Partition(tiles, blocks, blocks >= 4 * threads_ ? kTileUnit : 1);
    panelGroups_ = blas::Partition(panels_.count(), ceilDiv(4 * threads_, blocks_.count()));
    inputStride_ = oddLines(blocks_.longest() * tileBytes_);
    productStride_ = oddLines(blocks_.longest() * panels_.widest() * words::kWordBytes);
    slotBytes_ = kPoints * inputStride_ + (kPoints + kOutputSide * kOutputSide) * productStride_;
  }

  int64_t scratchBytes() const { return weights_.scratchBytes() + threads_ * slotBytes_; }

  void operator()(const RunContext& run) const {
    const auto* weights = reinterpret_cast<const uint32_t*>(weights_.get(run));
    const int64_t tasks = blocks_.count() * panelGroups_.count();
    parallelForShared(
        blocks_.count(), panelGroups_.count(), threads_, [&](int64_t block, int64_t part, int slot, bool fresh) {
          std::byte* scratch = run.scratch + weights_.scratchBytes() + slot * slotBytes_;
          const blas::Range panels = panelGroups_[part];
          const blas::Prefetch nextLayer = blas::WeightTrail::visit(weights, pointWeights(weights, panels.begin, 0));
          const bool isLast = blas::endsShare(block * panelGroups_.count() + part, tasks, threads_);
          if (fresh) transformInputs(run, blocks_[block], scratch);
          for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
            multiply(weights, panel, blocks_[block].size(), scratch,
                     isLast && panel + 1 == panels.end ? nextLayer
                                                       : pointWeights(weights, (panel + 1) % panels_.count(), 0));
            finish(run, blocks_[block], panels_.columns(panel), scratch + kPoints * inputStride_);
          }
        });
  }

 private:
  // Calls visit(image, y, x, first, count) for each run of tiles side by side, with its first output pixel.
  template <typename Visit>
  void forRuns(blas::Range tiles, const Visit& visit) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t row = tile / across_;
      const int64_t count = std::min(tiles.end, (row + 1) * across_) - tile;
      visit(row / down_, row % down_ * kOutputSide, (tile - row * across_) * kOutputSide, tile - tiles.begin, count);
      tile += count;
    }
  }

  void transformInputs(const RunContext& run, blas::Range tiles, std::byte* to) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const ops::ImageStrides& input = layout_.input;
    const auto* zeros = reinterpret_cast<const std::byte*>(padding_.data());
    forRuns(tiles, [&](int64_t image, int64_t top, int64_t left, int64_t first, int64_t count) {
      const std::byte* rows[kSide];
      for (int64_t i = 0, y = top - height.padBefore; i < kSide; ++i, ++y) {
        rows[i] = y >= 0 && y < height.input ? run.inputs[0] + image * input.batch + y * input.spatial[1] : nullptr;
      }
      for (int64_t tile = 0; tile < count; ++tile) {
        const std::byte* cells[kPoints];
        for (int64_t j = 0, x = left + tile * kOutputSide - width.padBefore; j < kSide; ++j, ++x) {
          const bool isInside = x >= 0 && x < width.input;
          for (int64_t i = 0; i < kSide; ++i) {
            cells[i * kSide + j] = isInside && rows[i] != nullptr ? rows[i] + x * input.spatial[2] : zeros;
          }
        }
        transforms_->transformInput(cells, layout_.xType, layout_.problem.inChannels, to + (first + tile) * tileBytes_,
                                    inputStride_);
      }
    });
  }

  // They start with the row before the point's, which takes the place of a panel's sums.
  blas::Prefetch pointWeights(const uint32_t* weights, int64_t panel, int64_t point) const {
    const int64_t stride = panels_.strideOf(panels_.columns(panel));
    return {panelAt(panels_, weights, panel) + point * std::ssize(depthOffsets_) * stride,
            (std::ssize(depthOffsets_) + 1) * stride * words::kWordBytes};
  }

  void multiply(const uint32_t* weights, int64_t panel, int64_t tiles, std::byte* scratch, blas::Prefetch next) const {
    const int64_t width = panels_.strideOf(panels_.columns(panel));
    const words::Scaling plain{layout_.isa, words::Factors::Halves};
    words::Terms terms;
    kernel_->prepare(plain, nullptr, 0, width, terms);
    blas::Prefetch current = pointWeights(weights, panel, 0);
    for (int64_t point = 0; point < kPoints; ++point) {
      const blas::Prefetch ahead = point + 1 < kPoints ? pointWeights(weights, panel, point + 1) : next;
      kernel_->multiply({.a = scratch + point * inputStride_,
                         .aStride = tileBytes_,
                         .depthOffsets = depthOffsets_.data(),
                         .words = std::ssize(depthOffsets_),
                         .rows = tiles,
                         .c = {scratch + kPoints * inputStride_ + point * productStride_, width * words::kWordBytes}},
                        static_cast<const int32_t*>(current.start), terms, ahead);
      current = ahead;
    }
  }

  void finish(const RunContext& run, blas::Range tiles, blas::Range columns, std::byte* products) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const int64_t stride = panels_.strideOf(columns);
    const words::Scaling scaling = layout_.scaling(run);
    words::Terms terms;
    kernel_->prepare(scaling, nullptr, columns.begin, columns.size(), terms);
    const words::Product result{.c = layout_.result(run).from(0, columns.begin),
                                .addend = layout_.addend(run).from(0, columns.begin)};
    auto* sums = reinterpret_cast<float*>(products + kPoints * productStride_);
    forRuns(tiles, [&](int64_t image, int64_t y, int64_t x, int64_t first, int64_t count) {
      transforms_->transformOutput(reinterpret_cast<const float*>(products) + first * stride,
                                   productStride_ / words::kWordBytes, count, stride, sums);
      for (int64_t i = 0; i < std::min(kOutputSide, height.output - y); ++i) {
        kernel_->finish(result, terms, sums + i * kOutputSide * count * stride,
                        (image * height.output + y + i) * width.output + x,
                        std::min(kOutputSide * count, width.output - x));
      }
    });
  }

  LayerLayout layout_;
  const words::Kernel* kernel_;
  const HalfWinogradKernel* transforms_;
  int64_t down_;
  int64_t across_;
  std::vector<int64_t> depthOffsets_;
  blas::Panels<uint32_t> panels_;
  PackedInput weights_;
  std::vector<float> padding_;
  int64_t tileBytes_;
  int threads_;
  blas::Partition blocks_;
  blas::Partition panelGroups_;
  /// From one point to the next, in bytes.
  int64_t inputStride_;
  int64_t productStride_;
  int64_t slotBytes_;
};

}  // namespace

bool halfWinogradPays(const ops::ConvProblem& problem) {
  // With fewer channels the transforms take longer than the products save, and with fewer pixels the larger weights do.
  constexpr int64_t kFewestChannels = 32;
  constexpr int64_t kFewestPixels = 36;
  const int64_t products = kPoints * tilesAlong(problem.window[1]) * tilesAlong(problem.window[2]);
  return winogradApplies(problem) && problem.groups == 1 && problem.algorithm == ops::ConvAlgorithm::Auto &&
         std::min(problem.inChannels, problem.outChannels) >= kFewestChannels &&
         problem.outputPixels() >= kFewestPixels && 3 * products < 2 * 9 * problem.outputPixels();
}

Kernel bindHalfWinograd(BindContext& context, const LayerLayout& layout) {
  HalfWinograd conv(context, layout);
  Kernel kernel{.name = "cpu/bf16-winograd", .scratchBytes = conv.scratchBytes(), .flops = layout.problem.flops()};
  kernel.run = std::move(conv);
  return kernel;
}

}  // namespace sd::cpu
