#include "blas/int8/gemm.h"

#include "array/memory.h"

namespace sd::blas::int8 {

Gemm::Gemm(const Kernel& kernel, const Product& shape, bool isPacked, int threads)
    : kernel_(&kernel), method_(isPacked ? Method::Prepacked : Method::Packing) {
  if (!isPacked && shape.rows <= kFewRows) method_ = shape.b.depthStride == 1 ? Method::Dots : Method::Sweeps;
  int64_t words = scratchWords(shape.depth);
  if (method_ == Method::Dots || method_ == Method::Sweeps) {
    rowBlocks_ = Partition(shape.rows, 1);
    columnBlocks_ = Partition(shape.columns, threads, kernel.lanes * (method_ == Method::Dots ? 1 : kWordDepth));
  } else {
    // Each tile of rows meets every panel of a block, so a block must stay in L2.
    const int64_t panelBytes = kernel.panelColumns * roundUp(shape.depth, kWordDepth);
    const int64_t panels = ceilDiv(shape.columns, kernel.panelColumns);
    int64_t blocks = ceilDiv(panels, std::max<int64_t>(cacheSizes().l2 / 2 / panelBytes, 1));
    // Threads share out the longer side, so that they read and pack as little as they can, if it divides fairly.
    const bool fair = shape.columns % (threads * kernel.panelColumns) == 0 || panels >= 8 * threads;
    if ((fair && (shape.columns >= shape.rows || blocks > 1)) || shape.rows < 2 * threads * kernel.tileRows) {
      blocks = roundUp(blocks, threads);
    }
    columnBlocks_ = Partition(shape.columns, blocks, kernel.panelColumns);
    rowBlocks_ = Partition(shape.rows, columnBlocks_.count() % threads == 0 ? 1 : threads, kernel.tileRows);
    if (!isPacked) words += packedWords(kernel, std::min(shape.columns, columnBlocks_.longest()), shape.depth);
  }
  scratchBytes_ = roundUp(words * int64_t{sizeof(int32_t)}, kCacheLineBytes);
}

void Gemm::runBlock(int64_t rowBlock, int64_t columnBlock, Product product, const int32_t* packed, int32_t* scratch,
                    bool fresh) const {
  const Range rows = rowBlocks_[rowBlock];
  const Range columns = columnBlocks_[columnBlock];
  product.rows = rows.size();
  product.columns = columns.size();
  product.a.skipLines(rows.begin);
  product.b.skipLines(columns.begin);
  product.c.data +=
      (rows.begin * product.c.rowStride + columns.begin * product.c.columnStride) * sizeOf(product.c.type);
  switch (method_) {
    case Method::Dots: return kernel_->multiplyByDots(product, scratch);
    case Method::Sweeps: return kernel_->multiplyBySweeps(product, scratch);
    case Method::Prepacked:
      return kernel_->multiplyPacked(product, packed + packedWords(*kernel_, columns.begin, product.depth), scratch);
    case Method::Packing:
      int32_t* block = scratch + scratchWords(product.depth);
      if (fresh) kernel_->pack(product.b, product.columns, product.depth, block);
      return kernel_->multiplyPacked(product, block, scratch);
  }
}

}  // namespace sd::blas::int8
