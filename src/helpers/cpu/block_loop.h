#pragma once

#include <memory>
#include <span>

#include "array/strided_loop.h"
#include "execution/cpu_features.h"
#include "helpers/cpu/simd/block.h"

namespace sd::cpu {

/// Elements per thread from which cheap and costly (transcendental) work gains from being shared. A fork and join
/// takes about 0.3 us, but the inputs are often in the other core's cache already.
inline constexpr int64_t kCheapGrain = 8192;
inline constexpr int64_t kCostlyGrain = 2048;

/// Runs a BlockRoutine over whole arrays, in the output's memory order, on several threads.
class BlockLoop {
 public:
  /// With strides in bytes.
  using Axis = StridedLoop<4>::Axis;

  /// The output comes first, and the inputs broadcast to it.
  explicit BlockLoop(std::span<const TensorDesc* const> arrays);

  const BlockLayout& layout() const { return layout_; }
  /// If input 0 is contiguous along another axis than the output, makes that axis the columns and the present columns
  /// the depth.
  bool turnIntoTransposition(int64_t elementBytes);
  /// Whether the rows are worth a call each, and an array has them along its closest axis.
  bool hasLongRowsIn(size_t array) const;
  /// Has the routine read an array's rows from a contiguous copy, which is made a piece at a time.
  void gather(size_t array, int64_t elementBytes, Isa isa);
  /// Must precede run().
  void schedule(BlockRoutine* routine, int threads, int64_t grain = kCheapGrain, const Activation& activation = {});

  void run(const BlockArrays& arrays) const {
    isOneBlock_ ? routine_(layout_, arrays, rows_, columns_) : runInParts(arrays);
  }

 private:
  struct Gathering;

  void runBlock(const BlockArrays& arrays, int64_t rows, int64_t columns) const;
  void runInParts(const BlockArrays& arrays) const;
  BlockArrays startOfRow(BlockArrays arrays, int64_t row) const;

  BlockRoutine* routine_ = nullptr;
  bool isOneBlock_ = false;
  int threads_ = 1;
  int64_t grain_ = kCheapGrain;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  BlockLayout layout_;
  /// All axes but the columns, outermost first. The last is the blocks' rows.
  SmallVector<Axis, 4> axes_;
  /// Null unless an array is gathered.
  std::shared_ptr<Gathering> gathering_;
};

/// A scheduled loop that copies between two layouts of one type. `from` broadcasts to `to`.
BlockLoop copyLoop(const TensorDesc& from, const TensorDesc& to, Isa isa, int threads);

}  // namespace sd::cpu
