#include "helpers/cpu/conv/conv_windows.h"

#include "execution/thread_pool.h"

namespace sd::cpu {
namespace {

using Offsets = std::vector<int64_t>;

// Every sum of one multiple per axis, the last axis running fastest.
Offsets gridOffsets(const Shape& counts, const Strides& steps) {
  Offsets offsets(elementCount(counts));
  int64_t filled = 1;
  for (size_t axis = counts.size(); axis-- > 0; filled *= counts[axis]) {
    for (int64_t i = filled; i < filled * counts[axis]; ++i) offsets[i] = offsets[i - filled] + steps[axis];
  }
  return offsets;
}

// The one step between all successive offsets, if there is one.
std::optional<int64_t> evenStep(const Shape& counts, const Strides& steps) {
  const auto flat = TensorDesc{{DataType::FLOAT32, counts}, steps}.reshaped({elementCount(counts)});
  return flat ? std::optional(flat->strides[0]) : std::nullopt;
}

}  // namespace

ConvWindows::ConvWindows(const ConvLayout& layout, DepthOrder order, int64_t images, const blas::Partition& blocks,
                         int threads)
    : threads_(threads), source_(layout.input) {
  const ops::Window& window = layout.problem.window;
  if (PaddedImage::isNeeded(window)) source_ = padded_.emplace(layout).strides(0);
  Shape pixels{images};
  Strides pixelSteps{source_.batch};
  Shape taps;
  Strides tapSteps;
  for (int axis = 0; axis < 3; ++axis) {
    pixels.push_back(window[axis].output);
    pixelSteps.push_back(window[axis].stride * source_.spatial[axis]);
    taps.push_back(window[axis].kernel);
    tapSteps.push_back(window[axis].dilation * source_.spatial[axis]);
    if (!padded_) origin_ -= window[axis].padBefore * source_.spatial[axis];
  }
  const std::optional<int64_t> rowStride = evenStep(pixels, pixelSteps);
  rowStride_ = rowStride.value_or(0);
  if (!rowStride) rowOffsets_ = gridOffsets(pixels, pixelSteps);
  if (padded_) planPadding(*padded_, window, layout.problem.batch / images, blocks);

  const bool channelsFirst = order == DepthOrder::ChannelsThenTaps;
  taps.insertAt(channelsFirst ? 0 : 3, layout.problem.inChannels);
  tapSteps.insertAt(channelsFirst ? 0 : 3, source_.channel);
  if (evenStep(taps, tapSteps) != 1) depthOffsets_ = gridOffsets(taps, tapSteps);
}

void ConvWindows::planPadding(const PaddedImage& padded, const ops::Window& window, int64_t products,
                              const blas::Partition& blocks) {
  // Blocks overlap, by whole slices in a volume. Past this, one copy for all threads is cheaper.
  constexpr int64_t kMostCopiesPerPixel = 4;
  for (int axis = 0; axis < 3; ++axis)
    reach_ += (window[axis].extent() - 1) * source_.spatial[axis] / source_.spatial[2];
  int64_t copied = 0;
  for (int64_t block = 0; block < blocks.count(); ++block) {
    const int64_t pixels = pixelsUnder(blocks[block]).size();
    capacity_ = std::max(capacity_, pixels);
    copied += pixels;
  }
  const bool overflowsCache = padded.elements(padded.pixels()) * int64_t{sizeof(float)} > cacheSizes().l2;
  padsBlocks_ = overflowsCache && products * blocks.count() >= 2 * threads_ &&
                products * copied <= kMostCopiesPerPixel * padded.pixels();
  if (!padsBlocks_) capacity_ = padded.pixels();
  source_ = padded.strides(capacity_);
  copyElements_ = roundUp(padded.elements(capacity_), kCacheLineBytes / int64_t{sizeof(float)});
}

blas::Range ConvWindows::pixelsUnder(blas::Range rows) const {
  return {rowOffset(rows.begin) / source_.spatial[2], rowOffset(rows.end - 1) / source_.spatial[2] + reach_ + 1};
}

void ConvWindows::begin(const float* input, float* scratch) const {
  if (!padded_ || padsBlocks_) return;
  constexpr int64_t kFloatsPerTask = 8192;
  parallelRanges(capacity_, ceilDiv(kFloatsPerTask, padded_->elements(1)), threads_,
                 [&](int64_t begin, int64_t end, int) {
                   padded_->fill(input, {begin, end}, capacity_, scratch + begin * source_.spatial[2]);
                 });
}

void ConvWindows::enter(const float* input, float* scratch, int slot, int64_t image, blas::Range rows) const {
  if (!padded_ || !padsBlocks_) return;
  const int64_t first = image * source_.batch / source_.spatial[2];
  const blas::Range pixels = pixelsUnder(rows);
  padded_->fill(input, {first + pixels.begin, first + pixels.end}, capacity_, scratch + slot * copyElements_);
}

blas::Product<float> ConvWindows::operand(const float* input, const float* scratch, int slot, int64_t image,
                                          blas::Range rows, int64_t channel) const {
  const int64_t start = padsBlocks_ ? slot * copyElements_ - rowOffset(rows.begin) : origin_ + image * source_.batch;
  return {.a = (padded_ ? scratch : input) + start + channel * source_.channel,
          .rowOffsets = rowOffsets_.empty() ? nullptr : rowOffsets_.data(),
          .aRowStride = rowStride_,
          .depthOffsets = depthOffsets_.empty() ? nullptr : depthOffsets_.data()};
}

}  // namespace sd::cpu
