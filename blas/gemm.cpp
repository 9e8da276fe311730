#include "blas/gemm.h"

#include <cstdlib>

namespace sd::blas {
namespace {

// Rows of A that meet every panel of a block of B while they are in cache; whole tiles and whole vectors.
constexpr int64_t kBlockRows = 48;
// With few rows and a B that streams from memory, sweeping this many of B's rows together suits the prefetcher.
constexpr int64_t kStreamingDepth = 16;
// Below this many bytes, an operand stays in cache whatever its strides.
constexpr int64_t kSmallOperandBytes = 64 << 10;

}  // namespace

template <typename T>
Gemm<T>::Gemm(const GemmKernel<T>& kernel, const GemmShape& shape, int threads) : kernel_(&kernel), shape_(shape) {
  if (shape.n == 1) shape_.bColumnStride = 1;
  if (shape.k == 1) shape_.aDepthStride = 1;
  const bool deep = shape.k >= 2 * kernel.lanes && shape_.aDepthStride == 1;
  // A dot product ends in a horizontal sum that costs about as much as 8 steps along the depth.
  const bool narrow = shape.n * (shape.k + 8 * kernel.lanes) < shape.k * roundUp(shape.n, kernel.lanes) * 3 / 4;
  const bool flat = shape.m <= 4 && shape.bDepthStride == 1 && shape_.bColumnStride != 1;
  if (deep && (flat || (narrow && shape.n < kernel.lanes))) {
    planDots(threads);
  } else {
    planPanels(threads);
  }
}

template <typename T>
void Gemm<T>::planDots(int threads) {
  method_ = Method::Dots;
  const bool byRows = shape_.m > shape_.n;
  rowBlocks_ = Partition(shape_.m, byRows ? threads : 1, 4);
  columnBlocks_ = Partition(shape_.n, byRows ? 1 : threads, 4);
  if (shape_.bDepthStride != 1) packedB_ = shape_.n * roundUp(shape_.k, kernel_->lanes);
}

template <typename T>
void Gemm<T>::planPanels(int threads) {
  const auto [m, n, k, aRowStride, aDepthStride, bDepthStride, bColumnStride] = shape_;
  constexpr auto kSize = int64_t{sizeof(T)};
  const int64_t width = kernel_->tileVectors * kernel_->lanes;
  const bool smallB = k * std::abs(bDepthStride) * kSize <= kSmallOperandBytes;
  const bool inPlace = bColumnStride == 1 && (m <= 2 * kernel_->tileRows || (smallB && m <= 2 * kBlockRows));
  method_ = inPlace ? Method::InPlace : Method::Blocked;
  // A shallower block of B is wider, and so shares the packing of A among more panels.
  const int64_t blockDepth = aDepthStride == 1 ? kMaxPanelDepth : kMaxPanelDepth / 2;
  depthBlocks_ = Partition::atMost(k, inPlace && !smallB && n > width ? kStreamingDepth : blockDepth, 16);
  const int64_t depth = std::min(k, depthBlocks_.longest());

  // A thread's share is cut from the longer side, so that it reads, or packs, as little as it can.
  const int64_t cachedColumns = inPlace ? cacheSizes().l1 / 2 / (m * kSize) : cacheSizes().l2 / 2 / (depth * kSize);
  int64_t columnBlocks = ceilDiv(n, std::max(width, cachedColumns / width * width));
  if (n >= m || columnBlocks >= threads) columnBlocks = roundUp(columnBlocks, threads);
  columnBlocks_ = Partition(n, columnBlocks, kernel_->lanes);
  rowBlocks_ = Partition(m, columnBlocks_.count() % threads == 0 ? 1 : threads);
  packedB_ = depth * (inPlace ? width : columnBlocks_.longest());

  if (aDepthStride == 1) return;
  const bool packsA = k * std::abs(aDepthStride) * kSize > kSmallOperandBytes && m > kernel_->tileRows;
  if (packsA) packedA_ = depth * kBlockRows;
  for (int64_t i = 0; i < depth; ++i) depthOffsets_.push_back(i * (packsA ? kBlockRows : aDepthStride));
}

template <typename T>
void Gemm<T>::runTask(int64_t task, Product<T> product, const T* b, T* scratch) const {
  const Range rows = rowBlocks_[task / columnBlocks_.count()];
  const Range columns = columnBlocks_[task % columnBlocks_.count()];
  product.aRowStride = shape_.aRowStride;
  product.depth = shape_.k;
  product.selectRows(rows.begin, rows.size());
  product.skipColumns(columns.begin);
  const StridedMatrix<T> right = StridedMatrix<T>{b, shape_.bDepthStride, shape_.bColumnStride}.from(0, columns.begin);
  if (method_ == Method::Dots) return multiplyByDots(product, right, columns.size(), scratch);
  for (int64_t block = 0; block < depthBlocks_.count(); ++block) {
    const Range depths = depthBlocks_[block];
    Product<T> part = product;
    part.selectDepth(depths.begin, depths.size());
    part.a = product.a + depths.begin * shape_.aDepthStride;
    if (!depthOffsets_.empty()) part.depthOffsets = depthOffsets_.data();
    multiplyBlock(part, right.from(depths.begin, 0), columns.size(), scratch);
  }
}

template <typename T>
void Gemm<T>::multiplyByDots(Product<T> product, StridedMatrix<T> b, int64_t columns, T* scratch) const {
  if (packedB_ > 0) {
    const int64_t stride = roundUp(shape_.k, kernel_->lanes);
    kernel_->pack({b.data, b.columnStride, b.rowStride}, columns, shape_.k, scratch, stride);
    b = {scratch, 1, stride};
  }
  // In blocks, so that a few rows which don't fill a tile still read B from memory only once.
  constexpr int64_t kBlockColumns = 16;
  for (int64_t first = 0; first < columns; first += kBlockColumns) {
    if (first > 0) product.skipColumns(kBlockColumns);
    kernel_->multiplyByDots(product, b.from(0, first).data, b.columnStride, std::min(kBlockColumns, columns - first));
  }
}

template <typename T>
void Gemm<T>::multiplyBlock(const Product<T>& product, const StridedMatrix<T>& b, int64_t columns, T* scratch) const {
  const int64_t lanes = kernel_->lanes;
  const Partition panels = Partition::atMost(columns, kernel_->tileVectors * lanes, lanes);
  const int64_t blockRows = method_ == Method::InPlace && packedA_ == 0 ? product.rows : kBlockRows;
  for (int64_t row = 0; row < product.rows; row += blockRows) {
    Product<T> block = product;
    block.selectRows(row, std::min(blockRows, product.rows - row));
    if (packedA_ > 0) {
      kernel_->pack({block.a, shape_.aDepthStride, shape_.aRowStride}, block.depth, block.rows, scratch + packedB_,
                    kBlockRows);
      block.a = scratch + packedB_;
      block.aRowStride = 1;
    }
    for (int64_t i = 0; i < panels.count(); ++i) {
      const Range range = panels[i];
      const int64_t stride = (range.size() + lanes - 1) & -lanes;
      Panel<T> panel{b.from(0, range.begin).data, b.rowStride, range.size()};
      // A partial vector at the end of B's rows cannot be read in place.
      if (method_ == Method::Blocked || stride != range.size()) {
        T* packed = scratch + (method_ == Method::Blocked ? range.begin * block.depth : 0);
        if (row == 0) kernel_->pack(b.from(0, range.begin), block.depth, range.size(), packed, stride);
        panel = {packed, stride, range.size()};
      }
      kernel_->multiply(block, panel, {});
      block.skipColumns(range.size());
    }
  }
}

template class Gemm<float>;
template class Gemm<double>;
template class Gemm<uint32_t>;
template class Gemm<uint64_t>;

}  // namespace sd::blas
