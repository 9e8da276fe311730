#include "blas/panels.h"

#include "execution/thread_pool.h"

namespace sd::blas {

template <typename T>
Panels<T>::Panels(const GemmKernel<T>& kernel, int64_t depth, int64_t columns, int64_t vectors)
    : kernel_(&kernel),
      depth_(depth),
      columns_(Partition::atMost(columns, (vectors > 0 ? vectors : kernel.tileVectors) * kernel.lanes, kernel.lanes)),
      // The block in use and the one being prefetched share half of L2.
      depthBlocks_(
          Partition::atMost(depth, std::min(kMaxPanelDepth, cacheSizes().l2 / 4 / (widest() * int64_t{sizeof(T)})))) {}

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
void Panels<T>::multiply(const Product<T>& product, const T* packed, Range panels, int64_t next) const {
  const auto blockOf = [&](Range columns, Range depths) {
    return Panel<T>{packed + columns.begin * depth_ + depths.begin * strideOf(columns), strideOf(columns),
                    columns.size()};
  };
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const Range columns = columns_[panel];
    const int64_t following = panel + 1 < panels.end ? panel + 1 : next;
    for (int64_t block = 0; block < depthBlocks_.count(); ++block) {
      const bool last = block + 1 == depthBlocks_.count();
      Prefetch prefetch;
      if (!last || (following >= 0 && following < count() && following != panel)) {
        const Range depths = depthBlocks_[last ? 0 : block + 1];
        const Panel<T> ahead = blockOf(last ? columns_[following] : columns, depths);
        prefetch = {ahead.data, depths.size() * ahead.stride * int64_t{sizeof(T)}};
      }
      const Range depths = depthBlocks_[block];
      Product<T> part = product;
      part.skipColumns(columns.begin);
      part.selectDepth(depths.begin, depths.size());
      kernel_->multiply(part, blockOf(columns, depths), prefetch);
    }
  }
}

template class Panels<float>;
template class Panels<double>;
template class Panels<uint32_t>;
template class Panels<uint64_t>;

}  // namespace sd::blas
