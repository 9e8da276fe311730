#include "blas/gemm.h"

#include <cstdlib>

namespace sd::blas {
namespace {

// Rows of A that meet every panel of a block of B while they are in cache; whole tiles and whole vectors.
constexpr int64_t kBlockRows = 48;
// With few rows and a B that streams from memory, the prefetcher can follow this many of B's rows together.
constexpr int64_t kStreamingDepth = 64;

// Whether walking down `rows` rows that are `stride` apart is kind to the caches and the TLB.
template <typename T>
bool isCompact(int64_t rows, int64_t stride) {
  const int64_t bytes = std::abs(stride) * int64_t{sizeof(T)};
  return bytes <= 256 || rows * bytes <= (64 << 10);
}

}  // namespace

template <typename T>
Gemm<T>::Gemm(const GemmKernel<T>& kernel, const GemmShape& shape, int threads) : kernel_(&kernel), shape_(shape) {
  if (shape.n == 1) shape_.bColumnStride = 1;
  if (shape.k == 1) shape_.aDepthStride = 1;
  const bool deep = shape.k >= 2 * kernel.lanes && shape_.aDepthStride == 1;
  // Transposing B costs more than the dot products' horizontal sums until it is shared by many rows.
  const bool flat = shape.m <= std::clamp<int64_t>(shape.k / (2 * kernel.lanes), 4, 16) && shape.bDepthStride == 1 &&
                    shape_.bColumnStride != 1;
  if (deep && (flat || dotsPay(kernel, shape.n, shape.k))) {
    planDots(threads);
  } else if (shape.m <= GemmKernel<T>::kSweepRows && shape_.bColumnStride == 1 && shape.n >= 8 * kernel.lanes) {
    method_ = Method::Sweeps;
    rowBlocks_ = Partition(shape.m, 1);
    const int64_t cachedColumns = cacheSizes().l1 / 2 / (shape.m * int64_t{sizeof(T)});
    columnBlocks_ = Partition(shape.n, roundUp(ceilDiv(shape.n, cachedColumns), threads), kernel.lanes);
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
  const int64_t lanes = kernel_->lanes;
  const int64_t width = kernel_->tileVectors * lanes;
  const bool compactB = isCompact<T>(k, bDepthStride);
  const bool inPlace = bColumnStride == 1 && m <= (compactB ? 2 * kBlockRows : kBlockRows / 2);
  method_ = inPlace ? Method::InPlace : Method::Blocked;
  const bool packsA = aDepthStride != 1 && !isCompact<T>(k, aDepthStride) && m > kernel_->tileRows;
  // A shallower block of B is wider, and so shares the packing of A among more panels.
  const int64_t deepest = inPlace && !compactB && n > width ? kStreamingDepth : kMaxPanelDepth / (packsA ? 2 : 1);
  blockDepth_ = std::min(k, Partition::atMost(k, deepest, 16).longest());

  // A thread's share is cut from the longer side, so that it reads, or packs, as little as it can.
  const int64_t cachedColumns =
      inPlace && !compactB ? cacheSizes().l2 / 4 / (m * kSize) : cacheSizes().l2 / 2 / (blockDepth_ * kSize);
  int64_t columnBlocks = ceilDiv(n, std::max(width, cachedColumns / width * width));
  // Columns are shared out in whole vectors, so rows serve better where that is uneven.
  const int64_t vectors = ceilDiv(n, lanes);
  const bool evenColumns = vectors >= 2 * threads && (roundUp(vectors, threads) - vectors) * m < 8 * vectors;
  if ((n >= m && (evenColumns || m < 2 * threads)) || columnBlocks >= threads)
    columnBlocks = roundUp(columnBlocks, threads);
  columnBlocks_ = Partition(n, columnBlocks, lanes);
  rowBlocks_ = Partition(m, columnBlocks_.count() % threads == 0 ? 1 : threads);
  panelWidth_ = Partition::atMost(columnBlocks_.longest(), width, lanes).longest();
  packedB_ = blockDepth_ * (inPlace ? panelWidth_ : columnBlocks_.longest());

  // Rows are taken in blocks only to pack them, or to keep them in cache from one panel to the next.
  const bool onePanel = panelWidth_ == columnBlocks_.longest();
  const bool small = rowBlocks_.longest() * (blockDepth_ + columnBlocks_.longest()) * kSize <= cacheSizes().l2 / 4;
  blockRows_ = !packsA && (onePanel || small) ? m : kBlockRows;
  if (packsA) packedA_ = blockDepth_ * kBlockRows;
  for (int64_t i = 0; aDepthStride != 1 && i < blockDepth_; ++i)
    depthOffsets_.push_back(i * (packsA ? kBlockRows : aDepthStride));
}

template <typename T>
void Gemm<T>::runTask(int64_t task, Product<T>& product, const T* b, T* scratch) const {
  StridedMatrix<T> right{b, shape_.bDepthStride, shape_.bColumnStride};
  Range columns{0, shape_.n};
  if (tasks() > 1) {
    const Range rows = rowBlocks_[task / columnBlocks_.count()];
    columns = columnBlocks_[task % columnBlocks_.count()];
    product.selectRows(rows.begin, rows.size());
    product.skipColumns(columns.begin);
    right = right.from(0, columns.begin);
  }
  if (method_ == Method::Dots) return multiplyByDots(product, right, columns.size(), scratch);
  if (method_ == Method::Sweeps)
    return kernel_->multiplyBySweeps(product, shape_.aDepthStride, right.data, right.rowStride, columns.size());
  if (blockDepth_ == shape_.k) return multiplyBlock(product, right, columns.size(), scratch);
  for (int64_t first = 0; first < shape_.k; first += blockDepth_) {
    Product<T> part = product;
    part.selectDepth(first, std::min(blockDepth_, shape_.k - first));
    part.a = product.a + first * shape_.aDepthStride;
    multiplyBlock(part, right.from(first, 0), columns.size(), scratch);
  }
}

template <typename T>
void Gemm<T>::multiplyByDots(Product<T>& product, StridedMatrix<T> b, int64_t columns, T* scratch) const {
  if (packedB_ > 0) {
    const int64_t stride = roundUp(shape_.k, kernel_->lanes);
    kernel_->pack({b.data, b.columnStride, b.rowStride}, columns, shape_.k, scratch, stride);
    b = {scratch, 1, stride};
  }
  // In blocks, so that all rows meet a part of B while it is in L1.
  constexpr int64_t kBlockColumns = 8;
  const int64_t step = product.rows == 1 || columns < 2 * kBlockColumns ? columns : kBlockColumns;
  for (int64_t first = 0; first < columns; first += step) {
    if (first > 0) product.skipColumns(step);
    kernel_->multiplyByDots(product, b.from(0, first).data, b.columnStride, std::min(step, columns - first));
  }
}

template <typename T>
void Gemm<T>::multiplyBlock(Product<T>& product, const StridedMatrix<T>& b, int64_t columns, T* scratch) const {
  if (!depthOffsets_.empty()) product.depthOffsets = depthOffsets_.data();
  if (product.rows <= blockRows_) return multiplyRows(product, b, columns, scratch, true);
  for (int64_t row = 0; row < product.rows; row += blockRows_) {
    Product<T> block = product;
    block.selectRows(row, std::min(blockRows_, product.rows - row));
    multiplyRows(block, b, columns, scratch, row == 0);
  }
}

// The first rows to meet a block of B pack it.
template <typename T>
void Gemm<T>::multiplyRows(Product<T>& product, const StridedMatrix<T>& b, int64_t columns, T* scratch,
                           bool first) const {
  if (packedA_ > 0) {
    kernel_->pack({product.a, shape_.aDepthStride, shape_.aRowStride}, product.depth, product.rows, scratch + packedB_,
                  kBlockRows);
    product.a = scratch + packedB_;
    product.aRowStride = 1;
  }
  for (int64_t column = 0; column < columns; column += panelWidth_) {
    if (column > 0) product.skipColumns(panelWidth_);
    Panel<T> panel{b.from(0, column).data, b.rowStride, std::min(panelWidth_, columns - column)};
    const int64_t stride = (panel.columns + kernel_->lanes - 1) & -kernel_->lanes;
    // A partial vector at the end of B's rows cannot be read in place.
    if (method_ == Method::Blocked || stride != panel.columns) {
      T* packed = scratch + (method_ == Method::Blocked ? column * product.depth : 0);
      if (first) kernel_->pack(b.from(0, column), product.depth, panel.columns, packed, stride);
      panel = {packed, stride, panel.columns};
    }
    kernel_->multiply(product, panel, {});
  }
}

template class Gemm<float>;
template class Gemm<double>;
template class Gemm<uint32_t>;
template class Gemm<uint64_t>;

}  // namespace sd::blas
