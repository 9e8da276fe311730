#include "blas/panels.h"

#include "execution/thread_pool.h"

namespace sd::blas {
namespace {

// An even number of panels can be shared by two threads; the packed form must not depend on the real thread count.
Partition splitColumns(int64_t columns, int64_t widest, int64_t lanes) {
  const int64_t panels = ceilDiv(columns, widest);
  return {columns, panels > 2 && widest > 2 * lanes ? roundUp(panels, 2) : panels, lanes};
}

}  // namespace

template <typename T>
Panels<T>::Panels(const GemmKernel<T>& kernel, int64_t depth, int64_t columns, int64_t vectors)
    : kernel_(&kernel),
      depth_(depth),
      columns_(splitColumns(columns, (vectors > 0 ? vectors : kernel.tileVectors) * kernel.lanes, kernel.lanes)),
      // The block in use and the one being prefetched share half of L2.
      depthBlocks_(Partition::atMost(
          depth, std::min(kMaxPanelDepth, cacheSizes().l2 / 4 / (widest() * int64_t{sizeof(T)})), kernel.lanes)) {}

template <typename T>
void Panels<T>::pack(int64_t panel, const StridedMatrix<T>& from, int64_t rows, T* packed, int64_t first,
                     int64_t step) const {
  const Range range = columns_[panel];
  const int64_t stride = strideOf(range);
  kernel_->pack(from.from(0, range.begin), rows, range.size(), packed + range.begin * depth_ + first * stride,
                step * stride);
}

template <typename T>
void Panels<T>::packAll(const StridedMatrix<T>& from, T* packed, int threads) const {
  parallelFor(count(), threadsFor(4 * elements() / kernel_->lanes, threads),
              [&](int64_t panel, int) { pack(panel, from, depth_, packed); });
}

template <typename T>
Prefetch Panels<T>::block(const T* packed, int64_t panel, int64_t depthBlock) const {
  const Range columns = columns_[panel];
  const Range depths = depthBlocks_[depthBlock];
  return {packed + columns.begin * depth_ + depths.begin * strideOf(columns),
          depths.size() * strideOf(columns) * int64_t{sizeof(T)}};
}

template <typename T>
void Panels<T>::multiply(const Product<T>& product, const T* packed, Range panels, Prefetch next) const {
  forEachBlock(product, packed, panels, next,
               [&](const Product<T>& part, const Panel<T>& weights, int64_t, int64_t, Prefetch ahead) {
                 kernel_->multiply(part, weights, ahead);
               });
}

template class Panels<float>;
template class Panels<double>;
template class Panels<uint32_t>;
template class Panels<uint64_t>;

}  // namespace sd::blas
