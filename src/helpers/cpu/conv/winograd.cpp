#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_weights.h"
#include "helpers/cpu/conv/winograd_kernel.h"

namespace sd::cpu {
namespace {

constexpr int64_t kOutputSide = WinogradKernel::kOutputSide;
// A longer block saves little more of the weights' transform, and its products would crowd the cache.
constexpr int64_t kMostBlockTiles = 28;
// With fewer tiles each, threads would spend longer fetching all the weights than they save by dividing the tiles.
constexpr int64_t kFewestTilesPerThread = 16;
// With fewer, the stores of the output set the pace, and a tile scatters them.
constexpr int64_t kFewestInputChannels = 8;

int64_t tilesAlong(const ops::WindowAxis& axis) { return ceilDiv(axis.output, kOutputSide); }
int64_t tileCount(const ops::ConvProblem& problem) {
  return problem.batch * tilesAlong(problem.window[1]) * tilesAlong(problem.window[2]);
}

// A task is one block of tiles for some vectors of output channels. A thread transforms a block's input when it first
// meets the block, and keeps it in L2 for the tasks that follow.
class WinogradConv {
 public:
  WinogradConv(BindContext& context, const ConvLayout& layout)
      : layout_(layout),
        kernel_(&winogradKernel(layout.isa)),
        panels_(blas::gemmKernel<float>(layout.isa), 9 * layout.problem.inChannels, layout.problem.outChannels, 1),
        weights_(packConvWeights(context, layout, panels_, DepthOrder::ChannelsThenTaps)),
        paddedChannels_(roundUp(layout.problem.inChannels, kernel_->lanes)) {
    const int64_t tiles = tileCount(layout.problem);
    const int64_t groups = layout.problem.groups;
    threads_ = blas::threadsFor(groups * tiles * 4 * panels_.elements() / kernel_->lanes, context.threads());
    const int64_t tileBytes = WinogradKernel::kPoints * paddedChannels_ * int64_t{sizeof(float)};
    const int64_t cached =
        std::clamp<int64_t>(cacheSizes().l2 * 3 / 5 / tileBytes, kernel_->groupTiles, kMostBlockTiles);
    int64_t blocks = blas::Partition::atMost(tiles, cached, kernel_->groupTiles).count();
    if (tiles >= threads_ * kFewestTilesPerThread) blocks = roundUp(blocks, threads_);
    blocks_ = blas::Partition(tiles, blocks, kernel_->groupTiles);
    panelGroups_ = blas::Partition(panels_.count(), ceilDiv(16 * threads_, groups * blocks_.count()));
    inputElements_ = blocks_.longest() * WinogradKernel::kPoints * paddedChannels_;
    productElements_ = blocks_.longest() * WinogradKernel::kPoints * kernel_->lanes;
    slotElements_ = roundUp(inputElements_ + productElements_ + 3 * paddedChannels_ * kernel_->lanes, 16);
  }

  int64_t scratchBytes() const { return weights_.scratchBytes() + threads_ * slotElements_ * int64_t{sizeof(float)}; }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    const int64_t blocks = layout_.problem.groups * blocks_.count();
    parallelForShared(blocks, panelGroups_.count(), threads_, [&](int64_t block, int64_t part, int slot, bool fresh) {
      float* scratch = weights_.remainingScratch(run) + slot * slotElements_;
      const int64_t group = block / blocks_.count();
      const blas::Range tiles = blocks_[block % blocks_.count()];
      if (fresh) transformInputs(run, group, tiles, scratch);
      const blas::Range panels = panelGroups_[part];
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        computePanel(run, weights + group * panels_.elements(), group, tiles, panel, scratch);
      }
    });
  }

 private:
  // Calls visit(image, y, x, first, offset) with the first output of each tile, the first tile of its group, and its
  // first lane within the group.
  template <typename Visit>
  void forTiles(blas::Range tiles, const Visit& visit) const {
    const int64_t down = tilesAlong(layout_.problem.window[1]);
    const int64_t across = tilesAlong(layout_.problem.window[2]);
    int64_t image = tiles.begin / (down * across);
    int64_t y = tiles.begin / across % down;
    int64_t x = tiles.begin % across;
    for (int64_t first = 0; first < tiles.size(); first += kernel_->groupTiles) {
      for (int64_t i = 0; i < std::min(kernel_->groupTiles, tiles.size() - first); ++i) {
        visit(image, y * kOutputSide, x * kOutputSide, first, i * kernel_->lanes);
        if (++x < across) continue;
        x = 0;
        if (++y < down) continue;
        y = 0;
        ++image;
      }
    }
  }

  void transformInputs(const RunContext& run, int64_t group, blas::Range tiles, float* inputs) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const ops::ImageStrides& strides = layout_.input;
    const int64_t channels = layout_.problem.inChannels;
    const float* source = run.input<float>(ops::ConvArgs::kImage) + group * channels;
    forTiles(tiles, [&](int64_t image, int64_t y, int64_t x, int64_t first, int64_t offset) {
      y -= height.padBefore;
      x -= width.padBefore;
      kernel_->transformInput({source + image * strides.batch, y * strides.spatial[1] + x * strides.spatial[2],
                               strides.spatial[1], strides.spatial[2], -y, height.input - y, -x, width.input - x},
                              channels, inputs + first * WinogradKernel::kPoints * paddedChannels_ + offset);
    });
  }

  void computePanel(const RunContext& run, const float* weights, int64_t group, blas::Range tiles, int64_t panel,
                    float* scratch) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const int64_t panelElements = panels_.depth() * kernel_->lanes;
    float* products = scratch + inputElements_;
    // The panels follow each other, so prefetching runs a fixed distance ahead of the reads.
    const int64_t ahead = std::min<int64_t>(panelElements, 64 * 9 * kernel_->lanes);
    const float* filters = weights + panel * panelElements;
    kernel_->multiply(scratch, tiles.size(), layout_.problem.inChannels, filters, products, products + productElements_,
                      {filters + ahead, panelElements * int64_t{sizeof(float)}});
    const blas::Range columns = panels_.columns(panel);
    const int64_t channel = group * layout_.problem.outChannels + columns.begin;
    forTiles(tiles, [&](int64_t image, int64_t y, int64_t x, int64_t first, int64_t offset) {
      const int64_t pixel = y * width.output + x;
      kernel_->transformOutput(products + first * WinogradKernel::kPoints * kernel_->lanes + offset,
                               {layout_.outputAt(run, image, pixel, channel), layout_.output.pixel, width.output,
                                std::min(kOutputSide, height.output - y), std::min(kOutputSide, width.output - x)},
                               columns.size(), layout_.epilogue(run, image, pixel, channel));
    });
  }

  ConvLayout layout_;
  const WinogradKernel* kernel_;
  blas::Panels<float> panels_;
  PackedInput weights_;
  int64_t paddedChannels_;
  int threads_;
  blas::Partition blocks_;
  blas::Partition panelGroups_;
  int64_t inputElements_;
  int64_t productElements_;
  int64_t slotElements_;
};

}  // namespace

bool winogradApplies(const ops::ConvProblem& problem) {
  const auto fits = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const ops::WindowAxis& depth = problem.window[0];
  return !problem.transposed && depth.kernel == 1 && depth.output == 1 && depth.padBefore == 0 &&
         fits(problem.window[1]) && fits(problem.window[2]);
}

bool winogradPays(const ops::ConvProblem& problem, Isa isa) {
  const WinogradKernel& kernel = winogradKernel(isa);
  const int64_t tiles = tileCount(problem);
  const int64_t inVectors = ceilDiv(problem.inChannels, kernel.lanes);
  const int64_t outVectors = ceilDiv(problem.outChannels, kernel.lanes);
  // In multiply-adds' worth of time. Each group of tiles transforms the weights again.
  const int64_t perFilter = WinogradKernel::kPoints * tiles + 24 * ceilDiv(tiles, kernel.groupTiles) + 36;
  const int64_t winograd = perFilter * problem.inChannels * outVectors + tiles * (200 * inVectors + 200 * outVectors);
  return problem.inChannels >= kFewestInputChannels &&
         winograd < problem.batch * problem.outputPixels() * 9 * problem.inChannels * outVectors;
}

Kernel bindWinogradConv(BindContext& context, ConvLayout layout) {
  layout.requireContiguousChannels(context);
  WinogradConv conv(context, layout);
  const int64_t scratchBytes = conv.scratchBytes();
  return {"cpu/winograd", std::move(conv), scratchBytes, 1U << ops::ConvArgs::kResidual};
}

}  // namespace sd::cpu
