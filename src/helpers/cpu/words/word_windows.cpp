#include "helpers/cpu/words/word_windows.h"

#include <cstring>

#include "helpers/cpu/conv/padded_image.h"

namespace sd::cpu {

WordWindows::WordWindows(const LayerLayout& layout, const blas::Partition& blocks)
    : staging_(&words::stagingFor(layout.isa)),
      window_(layout.problem.window),
      input_(layout.input),
      type_(layout.xType),
      groups_(layout.problem.groups),
      channels_(layout.problem.inChannels),
      wordDepth_(layout.wordDepth()),
      groupBytes_(ceilDiv(channels_, wordDepth_) * words::kWordBytes),
      blockRows_(blocks.longest()),
      quantizesRows_(layout.quantizesRows()),
      isPlanar_(input_.channel != sizeOf(type_) ||
                (groups_ * channels_ == 1 && input_.spatial[2] == sizeOf(type_) && !quantizesRows_)),
      source_(input_),
      rowsAreEven_(layout.rows() == window_[2].output) {
  const bool isWords = (type_ == DataType::UINT8 || type_ == DataType::BFLOAT16) && channels_ % wordDepth_ == 0;
  const bool isCropped = std::ranges::any_of(window_, [](const ops::WindowAxis& axis) { return axis.padBefore < 0; });
  if (!isWords || isPlanar_ || isCropped || PaddedImage::isNeeded(window_)) {
    planes_ = isPlanar_ ? groupBytes_ / words::kWordBytes : 1;
    source_.batch = isPlanar_ ? words::kWordBytes : groups_ * groupBytes_;
    // Pixels a large power of two apart would put a window's taps in the same few cache sets.
    if (source_.batch % 512 == 0) source_.batch += kCacheLineBytes;
    for (int axis = 0; axis < 3; ++axis)
      size_[axis] = (window_[axis].output - 1) * window_[axis].stride + window_[axis].extent();
    checkShape({layout.problem.batch, size_[0], size_[1], size_[2], source_.batch});
    for (int axis = 2; axis >= 0; source_.batch *= size_[axis--]) {
      source_.spatial[axis] = source_.batch;
      reach_ += (window_[axis].extent() - 1) * source_.spatial[axis] / source_.spatial[2];
    }
    for (int64_t block = 0; block < blocks.count(); ++block) {
      planeBytes_ = std::max(planeBytes_, pixelsUnder(blocks[block]).size() * source_.spatial[2]);
    }
    planeBytes_ += words::Staging::kSlackBytes;
  }
  for (int64_t tap = 0; tap < layout.problem.taps(); ++tap) {
    int64_t offset = 0;
    for (int64_t axis = 2, rest = tap; axis >= 0; rest /= window_[axis--].kernel) {
      offset += rest % window_[axis].kernel * window_[axis].dilation * source_.spatial[axis];
    }
    for (int64_t word = 0; word < groupBytes_ / words::kWordBytes; ++word) {
      depthOffsets_.push_back(offset + word * (isPlanar_ ? planeBytes_ : words::kWordBytes));
    }
  }
}

int64_t WordWindows::rowOffset(int64_t row) const {
  if (rowsAreEven_) return row * window_[2].stride * source_.spatial[2];
  int64_t offset = 0;
  for (int axis = 2; axis >= 0; row /= window_[axis--].output) {
    offset += row % window_[axis].output * window_[axis].stride * source_.spatial[axis];
  }
  return offset + row * source_.batch;
}

void WordWindows::listRowOffsets(blas::Range rows, int64_t* offsets) const {
  const int64_t first = rowOffset(rows.begin);
  const int64_t step = window_[2].stride * source_.spatial[2];
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t end = std::min(rows.end, (row / window_[2].output + 1) * window_[2].output);
    for (int64_t offset = rowOffset(row) - first; row < end; ++row, offset += step) *offsets++ = offset;
  }
}

blas::Range WordWindows::pixelsUnder(blas::Range rows) const {
  return {rowOffset(rows.begin) / source_.spatial[2], rowOffset(rows.end - 1) / source_.spatial[2] + reach_ + 1};
}

void WordWindows::stagePixels(std::byte* from, int64_t count, std::byte* to) const {
  const int64_t stride = source_.spatial[2];
  if (isPlanar_) {
    for (int64_t plane = 0; plane < planes_; ++plane) {
      staging_->joinRuns({from + plane * wordDepth_ * input_.channel, input_.channel, type_},
                         std::min(wordDepth_, channels_ - plane * wordDepth_), count, to + plane * planeBytes_);
    }
  } else if (groups_ == 1 || channels_ % wordDepth_ == 0) {
    const int64_t length = groups_ * channels_;
    const bool isOneRun =
        input_.spatial[2] == length * input_.channel && stride * wordDepth_ == length * words::kWordBytes;
    staging_->copyRuns({from, input_.spatial[2], type_}, isOneRun ? 1 : count, isOneRun ? count * length : length, to,
                       stride);
  } else {
    for (int64_t x = 0; x < count; ++x) {
      staging_->copyRuns({from + x * input_.spatial[2], channels_ * input_.channel, type_}, groups_, channels_,
                         to + x * stride, groupBytes_);
    }
  }
}

// From left to right, since the routines write past their ends. A null `from` is a row of padding.
void WordWindows::stageRow(std::byte* from, blas::Range columns, int32_t zero, std::byte* to) const {
  const ops::WindowAxis& axis = window_[2];
  const auto at = [&](int64_t x) { return to + (x - columns.begin) * source_.spatial[2]; };
  const auto pad = [&](int64_t first, int64_t last) {
    for (int64_t plane = 0; plane < planes_ && first < last; ++plane) {
      std::memset(at(first) + plane * planeBytes_, zero, at(last) - at(first));
    }
  };
  const int64_t begin = from == nullptr ? columns.begin : std::clamp(axis.padBefore, columns.begin, columns.end);
  const int64_t end = from == nullptr ? begin : std::clamp(axis.padBefore + axis.input, begin, columns.end);
  pad(columns.begin, begin);
  if (begin < end) stagePixels(from + (begin - axis.padBefore) * input_.spatial[2], end - begin, at(begin));
  pad(end, columns.end);
}

void WordWindows::enter(std::byte* input, int32_t zero, blas::Range rows, std::byte* scratch) const {
  if (!rowsAreEven_) listRowOffsets(rows, reinterpret_cast<int64_t*>(scratch));
  if (planes_ == 0) return;
  std::byte* to = scratch + copyOffset();
  if (quantizesRows_) {
    return staging_->quantizeRows({input + rows.begin * input_.spatial[2], input_.spatial[2]}, rows.size(), channels_,
                                  to, source_.spatial[2], reinterpret_cast<float*>(scratch + 8 * blockRows_),
                                  reinterpret_cast<int32_t*>(scratch + 12 * blockRows_));
  }
  const blas::Range pixels = pixelsUnder(rows);
  for (int64_t row = pixels.begin / size_[2]; row * size_[2] < pixels.end; ++row) {
    const blas::Range columns{std::max<int64_t>(pixels.begin - row * size_[2], 0),
                              std::min(pixels.end - row * size_[2], size_[2])};
    const int64_t z = row / size_[1] % size_[0] - window_[0].padBefore;
    const int64_t y = row % size_[1] - window_[1].padBefore;
    const bool inside = z >= 0 && z < window_[0].input && y >= 0 && y < window_[1].input;
    const int64_t from = row / (size_[0] * size_[1]) * input_.batch + z * input_.spatial[0] + y * input_.spatial[1];
    stageRow(inside ? input + from : nullptr, columns, zero, to);
    to += columns.size() * source_.spatial[2];
  }
}

words::Product WordWindows::operand(const std::byte* input, blas::Range rows, int64_t group, std::byte* scratch) const {
  return {.a = (planes_ == 0 ? input + rowOffset(rows.begin) : scratch + copyOffset()) + group * groupBytes_,
          .rowOffsets = rowsAreEven_ ? nullptr : reinterpret_cast<const int64_t*>(scratch),
          .aStride = window_[2].stride * source_.spatial[2],
          .depthOffsets = depthOffsets_.data(),
          .words = words(),
          .rows = rows.size(),
          .rowTerms = quantizesRows_ ? reinterpret_cast<const int32_t*>(scratch + 12 * blockRows_) : nullptr,
          .rowScales = quantizesRows_ ? reinterpret_cast<const float*>(scratch + 8 * blockRows_) : nullptr};
}

}  // namespace sd::cpu
