#pragma once

#include "blas/int8/kernel.h"
#include "blas/partition.h"

namespace sd::blas::int8 {

/// A plan for an 8-bit product: its method, and a grid of blocks for the threads. Blocks in the same columns share
/// what is packed of B.
class Gemm {
 public:
  /// Reads the sizes and strides of `shape`. With `isPacked`, runBlock() gets all of B from Kernel::pack().
  Gemm(const Kernel& kernel, const Product& shape, bool isPacked, int threads);

  static int64_t packedWords(const Kernel& kernel, int64_t columns, int64_t depth) {
    return roundUp(columns, kernel.lanes) * (ceilDiv(depth, kWordDepth) + 1);
  }

  int64_t rowBlocks() const { return rowBlocks_.count(); }
  int64_t columnBlocks() const { return columnBlocks_.count(); }
  /// For each thread, in whole cache lines.
  int64_t scratchBytes() const { return scratchBytes_; }
  /// `fresh` says that `scratch` has not just served the same columns of the same B.
  void runBlock(int64_t rowBlock, int64_t columnBlock, Product product, const int32_t* packed, int32_t* scratch,
                bool fresh) const;

 private:
  enum class Method { Prepacked, Packing, Dots, Sweeps };

  const Kernel* kernel_;
  Method method_;
  Partition rowBlocks_;
  Partition columnBlocks_;
  int64_t scratchBytes_;
};

}  // namespace sd::blas::int8
