#pragma once

#include <vector>

#include "blas/gemm_kernel.h"
#include "blas/partition.h"

namespace sd::blas {

/// A[m,k] B[k,n] with any strides. The rows of the result are contiguous.
struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t aRowStride;
  int64_t aDepthStride;
  int64_t bDepthStride;
  int64_t bColumnStride;
};

/// A plan for a product whose operands both change from run to run. It packs cache-sized blocks where that pays.
template <typename T>
class Gemm {
 public:
  Gemm(const GemmKernel<T>& kernel, const GemmShape& shape, int threads);

  int64_t tasks() const { return rowBlocks_.count() * columnBlocks_.count(); }
  /// For each thread.
  int64_t scratchElements() const { return packedB_ + packedA_; }
  /// `product` is the whole one, with no offset tables. It is used up.
  void runTask(int64_t task, Product<T>& product, const T* b, T* scratch) const;

 private:
  enum class Method {
    Dots,     ///< a side too short to fill vectors, beside operands that run along the depth
    Sweeps,   ///< so few rows that only the streaming of B counts
    InPlace,  ///< B is read where it lies, because it is compact or too few rows would share the cost of packing it
    Blocked,  ///< B is packed block by block
  };

  void planDots(int threads);
  void planPanels(int threads);
  void multiplyByDots(Product<T>& product, StridedMatrix<T> b, int64_t columns, T* scratch) const;
  void multiplyBlock(Product<T>& product, const StridedMatrix<T>& b, int64_t columns, T* scratch) const;
  void multiplyRows(Product<T>& product, const StridedMatrix<T>& b, int64_t columns, T* scratch, bool first) const;

  const GemmKernel<T>* kernel_;
  GemmShape shape_;
  Method method_;
  Partition rowBlocks_;
  Partition columnBlocks_;
  int64_t blockRows_ = 0;
  int64_t blockDepth_ = 0;
  int64_t panelWidth_ = 0;
  /// Empty if A's depth is contiguous.
  std::vector<int64_t> depthOffsets_;
  int64_t packedA_ = 0;
  int64_t packedB_ = 0;
};

}  // namespace sd::blas
