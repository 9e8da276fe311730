#pragma once

#include "helpers/cpu/words/layer_layout.h"

namespace sd::cpu {

/// A layer's windows as the rows of a left operand of words. Unless the input is that already, each thread stages the
/// pixels under its own block of rows: rounded, flipped or quantized, and with the padding written out.
class WordWindows {
 public:
  WordWindows(const LayerLayout& layout, const blas::Partition& blocks);

  int64_t words() const { return std::ssize(depthOffsets_); }
  /// For each thread, in whole cache lines.
  int64_t scratchBytes() const { return copyOffset() + roundUp(planes_ * planeBytes_, kCacheLineBytes); }

  /// Call when a thread comes to a block of rows.
  void enter(std::byte* input, int32_t zero, blas::Range rows, std::byte* scratch) const;
  /// A group's left operand for that block.
  words::Product operand(const std::byte* input, blas::Range rows, int64_t group, std::byte* scratch) const;

 private:
  /// Where the window of a result's pixel starts, in bytes.
  int64_t rowOffset(int64_t row) const;
  void listRowOffsets(blas::Range rows, int64_t* offsets) const;
  /// The padded pixels that these rows read, counted in c order through the whole batch.
  blas::Range pixelsUnder(blas::Range rows) const;
  void stageRow(std::byte* from, blas::Range columns, int32_t zero, std::byte* to) const;
  void stagePixels(std::byte* from, int64_t count, std::byte* to) const;
  /// The scratch memory starts with each row's offset, scale and zero point.
  int64_t copyOffset() const { return roundUp(16 * blockRows_, kCacheLineBytes); }

  const words::Staging* staging_;
  ops::Window window_;
  ops::ImageStrides input_;
  DataType type_;
  int64_t groups_;
  int64_t channels_;
  int64_t wordDepth_;
  int64_t groupBytes_;
  int64_t blockRows_;
  bool quantizesRows_;
  bool isPlanar_;

  /// Of the copy; there are no planes if the input is read in place. A planar one has a plane for each word of
  /// channels.
  std::array<int64_t, 3> size_{};
  int64_t planes_ = 0;
  int64_t planeBytes_ = 0;
  int64_t reach_ = 0;
  /// Of whichever is read.
  ops::ImageStrides source_;
  bool rowsAreEven_;
  std::vector<int64_t> depthOffsets_;
};

}  // namespace sd::cpu
