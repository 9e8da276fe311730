#pragma once

#include "blas/gemm_kernel.h"
#include "blas/partition.h"

namespace sd::blas {

/// The packed form of a right operand: strips of columns, one after another, each stored depth by depth.
template <typename T>
class Panels {
 public:
  /// `vectors` caps a panel's width; 0 means the kernel's register tile.
  Panels(const GemmKernel<T>& kernel, int64_t depth, int64_t columns, int64_t vectors = 0);

  const GemmKernel<T>& kernel() const { return *kernel_; }
  int64_t count() const { return columns_.count(); }
  int64_t depth() const { return depth_; }
  Range columns(int64_t panel) const { return columns_[panel]; }
  int64_t widest() const { return columns_.longest(); }
  int64_t elements() const { return depth_ * roundUp(columns_.length(), kernel_->lanes); }
  int64_t bytes() const { return elements() * int64_t{sizeof(T)}; }

  /// Fills one panel's depths first, first + step and so on from successive rows of `from`, which has all the columns.
  void pack(int64_t panel, const StridedMatrix<T>& from, int64_t rows, T* packed, int64_t first = 0,
            int64_t step = 1) const;
  void packAll(const StridedMatrix<T>& from, T* packed, int threads) const;

  /// Computes the columns under `panels` on this thread, prefetching each panel during the one before, and `next`
  /// during the last. `product` starts at column 0.
  void multiply(const Product<T>& product, const T* packed, Range panels, Prefetch next = {}) const;
  /// The part of a panel that multiply() reads in one go.
  Prefetch block(const T* packed, int64_t panel, int64_t depthBlock = 0) const;
  const Partition& depthBlocks() const { return depthBlocks_; }
  int64_t blockOffset(int64_t panel, int64_t depthBlock) const {
    return columns_[panel].begin * depth_ + depthBlocks_[depthBlock].begin * strideOf(columns_[panel]);
  }
  int64_t strideOf(Range columns) const { return (columns.size() + kernel_->lanes - 1) & -kernel_->lanes; }

  /// multiply() with another kernel: body(part of the product, its weights, first column, depth block, prefetch).
  template <typename Body>
  void forEachBlock(const Product<T>& product, const T* packed, Range panels, Prefetch next, const Body& body) const {
    Prefetch current = block(packed, panels.begin);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns = columns_[panel];
      for (int64_t i = 0; i < depthBlocks_.count(); ++i) {
        Prefetch ahead = next;
        if (i + 1 < depthBlocks_.count()) {
          ahead = block(packed, panel, i + 1);
        } else if (panel + 1 < panels.end) {
          ahead = block(packed, panel + 1);
        }
        const Range depths = depthBlocks_[i];
        Product<T> part = product;
        part.skipColumns(columns.begin);
        part.selectDepth(depths.begin, depths.size());
        body(part, Panel<T>{static_cast<const T*>(current.start), strideOf(columns), columns.size()}, columns.begin, i,
             ahead);
        current = ahead;
      }
    }
  }

 private:
  const GemmKernel<T>* kernel_;
  int64_t depth_;
  Partition columns_;
  Partition depthBlocks_;
};

}  // namespace sd::blas
