#include "helpers/cpu/block_loop.h"

#include "array/memory.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/simd/copy_routines.h"

namespace sd::cpu {
namespace {

// Rows longer than this many elements are cut, so that threads can share even a single one.
constexpr int64_t kPieceElements = 2048;
// Cuts fall on cache lines, and between the widest vectors.
constexpr int64_t kPieceMultiple = 16;

void advance(BlockArrays& arrays, const BlockSteps& steps, int64_t count) {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] += count * steps[i];
}

}  // namespace

struct BlockLoop::Gathering {
  std::array<BlockRoutine*, 4> copies{};
  std::array<BlockLayout, 4> copyLayouts;
};

BlockLoop::BlockLoop(std::span<const TensorDesc* const> arrays) {
  const Shape& shape = arrays[0]->shape;
  std::array<Strides, 4> strides;
  for (size_t i = 0; i < strides.size(); ++i) {
    strides[i].resize(shape.size());
    if (i >= arrays.size()) continue;
    const TensorDesc& array = *arrays[i];
    const int64_t bytes = sizeOf(array.dtype);
    for (size_t own = array.shape.size(), axis = shape.size(); own > 0 && axis > 0;) {
      --axis;
      if (array.shape[--own] > 1) strides[i][axis] = array.strides[own] * bytes;
    }
  }
  const StridedLoop<4> loop(shape, strides);
  axes_ = loop.outerAxes();
  columns_ = loop.row().size;
  layout_.columnSteps = loop.row().strides;
}

bool BlockLoop::turnIntoTransposition(int64_t elementBytes) {
  const Axis* across = std::ranges::find(axes_, elementBytes, [](const Axis& axis) { return axis.strides[1]; });
  const int64_t inputStep = layout_.columnSteps[1];
  // A few repeats of each element are better written as an interleaving than as rows of their own.
  if (across == axes_.end() || layout_.columnSteps[0] != elementBytes || inputStep == elementBytes ||
      (inputStep == 0 && columns_ > 4)) {
    return false;
  }
  layout_.depth = columns_;
  layout_.depthStep = inputStep;
  layout_.columnSteps = across->strides;
  columns_ = across->size;
  axes_.eraseAt(across - axes_.begin());
  return true;
}

bool BlockLoop::hasLongRowsIn(size_t array) const {
  constexpr int64_t kLongRow = 64;
  return columns_ >= kLongRow && std::ranges::all_of(axes_, [&](const Axis& axis) {
           return axis.strides[array] == 0 || std::abs(axis.strides[array]) > std::abs(layout_.columnSteps[array]);
         });
}

void BlockLoop::gather(size_t array, int64_t elementBytes, Isa isa) {
  if (!gathering_) gathering_ = std::make_shared<Gathering>();
  const BlockLayout& copy =
      gathering_->copyLayouts[array] = {.columnSteps = {elementBytes, layout_.columnSteps[array]}};
  gathering_->copies[array] = copyRoutine(isa, elementBytes, copy);
}

void BlockLoop::runBlock(const BlockArrays& arrays, int64_t rows, int64_t columns) const {
  if (!gathering_) return routine_(layout_, arrays, rows, columns);
  constexpr int64_t kGathered = 512;
  alignas(kCacheLineBytes) std::byte buffers[3][kGathered * sizeof(double)];
  BlockLayout contiguous = layout_;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += kGathered) {
      const int64_t count = std::min(kGathered, columns - first);
      BlockArrays piece = arrays;
      advance(piece, layout_.rowSteps, row);
      advance(piece, layout_.columnSteps, first);
      for (size_t i = 1; i < piece.size(); ++i) {
        if (gathering_->copies[i] == nullptr) continue;
        gathering_->copies[i](gathering_->copyLayouts[i], {buffers[i - 1], piece[i]}, 1, count);
        piece[i] = buffers[i - 1];
        contiguous.columnSteps[i] = gathering_->copyLayouts[i].columnSteps[0];
      }
      routine_(contiguous, piece, 1, count);
    }
  }
}

void BlockLoop::schedule(BlockRoutine* routine, int threads, int64_t grain, const Activation& activation) {
  if (axes_.empty()) axes_.push_back({1, {}});
  routine_ = routine;
  threads_ = threads;
  grain_ = grain;
  rows_ = 1;
  for (const Axis& axis : axes_) rows_ *= axis.size;
  layout_.rowSteps = axes_.back().strides;
  layout_.activation = activation;
  isOneBlock_ = !gathering_ && axes_.size() == 1 && (threads == 1 || rows_ * columns_ * layout_.depth < 2 * grain);
}

BlockArrays BlockLoop::startOfRow(BlockArrays arrays, int64_t row) const {
  for (size_t axis = axes_.size() - 1; axis > 0; row /= axes_[axis--].size) {
    advance(arrays, axes_[axis].strides, row % axes_[axis].size);
  }
  advance(arrays, axes_[0].strides, row);
  return arrays;
}

void BlockLoop::runInParts(const BlockArrays& arrays) const {
  const int64_t piece = std::min(columns_, roundUp(ceilDiv(kPieceElements, layout_.depth), kPieceMultiple));
  const int64_t pieces = ceilDiv(columns_, piece);
  const int64_t grain = ceilDiv(grain_ * pieces, columns_ * layout_.depth);
  const int64_t blockRows = axes_.back().size;
  parallelRanges(rows_ * pieces, grain, threads_, [&](int64_t begin, int64_t end, int /*slot*/) {
    while (begin < end) {
      const int64_t row = begin / pieces;
      const int64_t first = begin % pieces;
      BlockArrays start = startOfRow(arrays, row);
      if (first == 0 && end - begin >= pieces) {
        const int64_t rows = std::min(blockRows - row % blockRows, (end - begin) / pieces);
        runBlock(start, rows, columns_);
        begin += rows * pieces;
      } else {
        const int64_t count = std::min(pieces - first, end - begin);
        advance(start, layout_.columnSteps, first * piece);
        runBlock(start, 1, std::min(count * piece, columns_ - first * piece));
        begin += count;
      }
    }
  });
}

BlockLoop copyLoop(const TensorDesc& from, const TensorDesc& to, Isa isa, int threads) {
  const int64_t bytes = sizeOf(to.dtype);
  BlockLoop loop(std::array{&to, &from});
  loop.turnIntoTransposition(bytes);
  loop.schedule(copyRoutine(isa, bytes, loop.layout()), threads);
  return loop;
}

}  // namespace sd::cpu
