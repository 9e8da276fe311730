// Depthwise convolution in 8 bits. Four rows of the image are joined into words, so that one dot product takes a whole
// column of a 3x3 window.
#include <cstring>

#include "execution/thread_pool.h"
#include "helpers/cpu/words/word_weights.h"

namespace sd::cpu {
namespace {

// A task is a band of output rows for one panel of channels. It joins and multiplies as many rows at a time as fit in
// L1.
class ByteDepthwise {
 public:
  ByteDepthwise(BindContext& context, const LayerLayout& layout, const std::vector<int>& zeros)
      : layout_(layout),
        kernel_(&words::kernelFor(layout.isa)),
        staging_(&words::stagingFor(layout.isa)),
        width_(layout.problem.window[2]),
        fours_(ceilDiv(layout.problem.taps() / width_.kernel, 4)),
        paddedWidth_((width_.output - 1) * width_.stride + width_.extent()),
        panels_(wordPanels(layout.isa, partsForZeros(zeros) * fours_ * width_.kernel, layout.problem.groups)),
        weights_(packDepthwiseWords(context, layout, panels_, zeros)) {
    checkShape({fours_, paddedWidth_, panels_.widest(), words::kWordBytes});
    const int64_t rows = layout.rows() / width_.output;
    const int64_t rowBytes = fours_ * paddedWidth_ * panels_.widest() * words::kWordBytes;
    chunkRows_ = std::clamp<int64_t>(cacheSizes().l1 / rowBytes, 1, rows);
    slotBytes_ = roundUp(chunkRows_ * rowBytes, kCacheLineBytes);
    threads_ = blas::threadsFor(layout.rows() * (panels_.depth() + 8) * ceilDiv(layout.problem.groups, kernel_->lanes),
                                context.threads());
    constexpr int64_t kBandPixels = 512;
    // From here on, the layers before and after divide the pixels among the threads too.
    constexpr int64_t kPixelsPerThread = 48;
    const int64_t bands = ceilDiv(layout.rows(), kBandPixels);
    bands_ = blas::Partition(rows, layout.rows() >= kPixelsPerThread * threads_ || panels_.count() < threads_
                                       ? roundUp(bands, threads_)
                                       : 1);
    for (int64_t vectors = 1; vectors <= kernel_->tileVectors; ++vectors) tables_.push_back(tablesFor(vectors));
  }

  int64_t scratchBytes() const { return weights_.scratchBytes() + threads_ * slotBytes_; }
  int64_t tableBytes() const { return std::ssize(tables_) * chunkRows_ * width_.output * int64_t{sizeof(int64_t)}; }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    parallelFor(bands_.count() * panels_.count(), threads_, [&](int64_t task, int slot) {
      runTask(run, weights, bands_[task / panels_.count()], task % panels_.count(),
              run.scratch + weights_.scratchBytes() + slot * slotBytes_);
    });
  }

 private:
  struct Tables {
    std::vector<int64_t> rowOffsets;
    std::vector<int64_t> depthOffsets;
  };

  // The joined rows are laid out as [output row][four rows of the window][padded width][word of a channel].
  Tables tablesFor(int64_t vectors) const {
    const int64_t pixel = vectors * kernel_->lanes * words::kWordBytes;
    Tables tables;
    for (int64_t row = 0; row < chunkRows_; ++row) {
      for (int64_t x = 0; x < width_.output; ++x) {
        tables.rowOffsets.push_back((row * fours_ * paddedWidth_ + x * width_.stride) * pixel);
      }
    }
    for (int64_t word = 0; word + 1 < panels_.depth(); ++word) {
      const int64_t four = word / width_.kernel % fours_;
      tables.depthOffsets.push_back((four * paddedWidth_ + word % width_.kernel * width_.dilation) * pixel);
    }
    return tables;
  }

  // Joins the image's columns [begin, end) of the padded width for one output row.
  void joinRow(const RunContext& run, int64_t row, blas::Range inside, blas::Range channels, const words::Rows& padding,
               std::byte* to) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const ops::ImageStrides& input = layout_.input;
    const int64_t pixel = panels_.strideOf(channels) * words::kWordBytes;
    const int64_t slice = row / height.output;
    std::byte* image = run.inputs[0] + slice / depth.output * input.batch + channels.begin +
                       (inside.begin - width.padBefore) * input.spatial[2];
    words::Rows sources[4] = {padding, padding, padding, padding};
    int count = 0;
    for (int64_t i = 0; i < depth.kernel; ++i) {
      const int64_t z = depth.source(slice % depth.output, i);
      for (int64_t j = 0; j < height.kernel; ++j) {
        const int64_t y = height.source(row - slice * height.output, j);
        const bool isCell = z >= 0 && z < depth.input && y >= 0 && y < height.input;
        sources[count++] =
            !isCell ? padding
                    : words::Rows{image + z * input.spatial[0] + y * input.spatial[1], input.spatial[2], layout_.xType};
        if (count < 4 && (i + 1 < depth.kernel || j + 1 < height.kernel)) continue;
        staging_->joinPixels(sources, inside.size(), channels.size(), to + inside.begin * pixel);
        to += paddedWidth_ * pixel;
        count = 0;
      }
    }
  }

  void runTask(const RunContext& run, const float* weights, blas::Range band, int64_t panel, std::byte* scratch) const {
    words::Scaling scaling = layout_.scaling(run);
    // The packed weights are centred already.
    scaling.wZero = {};
    scaling.wFlip = 0;
    const blas::Range channels = panels_.columns(panel);
    words::Terms terms;
    kernel_->prepare(scaling, panelAt(panels_, weights, panel), channels.begin, channels.size(), terms);

    std::byte zeros[words::kMostPanelColumns];
    std::memset(zeros, scaling.xZero ^ (layout_.xType == DataType::INT8 ? 0x80 : 0), sizeof(zeros));
    const int64_t pixel = panels_.strideOf(channels) * words::kWordBytes;
    const int64_t begin = std::clamp<int64_t>(width_.padBefore, 0, paddedWidth_);
    const blas::Range inside{begin, std::clamp(width_.padBefore + width_.input, begin, paddedWidth_)};
    for (int64_t line = 0; line < std::min(chunkRows_, band.size()) * fours_; ++line) {
      std::byte* start = scratch + line * paddedWidth_ * pixel;
      std::memset(start, scaling.xZero, inside.begin * pixel);
      std::memset(start + inside.end * pixel, scaling.xZero, (paddedWidth_ - inside.end) * pixel);
    }
    const Tables& tables = tables_[panels_.strideOf(channels) / kernel_->lanes - 1];
    for (int64_t first = band.begin; first < band.end; first += chunkRows_) {
      const int64_t rows = std::min(chunkRows_, band.end - first);
      for (int64_t row = 0; row < rows; ++row) {
        joinRow(run, first + row, inside, channels, {zeros, 0, layout_.xType},
                scratch + row * fours_ * paddedWidth_ * pixel);
      }
      kernel_->multiply({.a = scratch,
                         .rowOffsets = tables.rowOffsets.data(),
                         .depthOffsets = tables.depthOffsets.data(),
                         .words = std::ssize(tables.depthOffsets),
                         .rows = rows * width_.output,
                         .c = layout_.result(run).from(first * width_.output, channels.begin),
                         .addend = layout_.addend(run).from(first * width_.output, channels.begin)},
                        panelAt(panels_, weights, panel), terms, {});
    }
  }

  LayerLayout layout_;
  const words::Kernel* kernel_;
  const words::Staging* staging_;
  ops::WindowAxis width_;
  int64_t fours_;
  int64_t paddedWidth_;
  blas::Panels<uint32_t> panels_;
  PackedInput weights_;
  int64_t chunkRows_;
  int64_t slotBytes_;
  int threads_;
  blas::Partition bands_;
  /// By the panel's number of vectors, less one.
  std::vector<Tables> tables_;
};

}  // namespace

Kernel bindByteDepthwise(BindContext& context, LayerLayout layout, const std::vector<int>& weightZeros) {
  layout.factors = words::Factors::BytesByColumn;
  ByteDepthwise conv(context, layout, weightZeros);
  Kernel kernel{.name = "cpu/int8-depthwise",
                .scratchBytes = conv.scratchBytes(),
                .flops = layout.problem.flops(),
                .tableBytes = conv.tableBytes()};
  kernel.run = std::move(conv);
  return kernel;
}

}  // namespace sd::cpu
