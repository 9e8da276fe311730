#include "blas/packed_gemm.h"

namespace sd::blas {
namespace {

// Enough tiles to hide a panel's trip from memory behind the one before.
constexpr int64_t kBlockRows = 96;
// A multiple of every tile height that a full panel uses.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kTasksPerThread = 8;

}  // namespace

template <typename T>
PackedGemm<T>::PackedGemm(const Panels<T>& panels, int64_t rows, int threads) : panels_(panels) {
  // Each thread reads all of one operand and a share of the other, so the smaller operand is the one read by all.
  byColumns_ = panels.elements() > rows * panels.depth() && panels.count() >= threads;
  const int64_t wanted = threads == 1 ? 1 : threads * kTasksPerThread;
  if (byColumns_) {
    // The rows are cut only to keep them in L2, or to give every thread the same number of tasks.
    const int64_t cached =
        std::max(kBlockRows, cacheSizes().l2 / 2 / (std::min(panels.depth(), kMaxPanelDepth) * int64_t{sizeof(T)}));
    int64_t blocks = ceilDiv(rows, 2 * cached);
    if (panels.count() < wanted && panels.count() % threads != 0 && rows >= kRowUnit) blocks = roundUp(blocks, threads);
    rowBlocks_ = Partition(rows, blocks);
    panelGroups_ = Partition(panels.count(), blocks > 1 ? panels.count() : 2 * wanted);
  } else {
    const int64_t blocks = roundUp(ceilDiv(rows, kBlockRows), threads);
    rowBlocks_ = Partition(rows, blocks, rows >= blocks * 3 * kRowUnit && blocks >= wanted ? kRowUnit : 1);
    panelGroups_ = Partition(panels.count(), ceilDiv(wanted, rowBlocks_.count()));
  }
}

template <typename T>
void PackedGemm<T>::runTask(int64_t task, Product<T> product, const T* packed) const {
  const int64_t inner = byColumns_ ? rowBlocks_.count() : panelGroups_.count();
  const Range rows = rowBlocks_[byColumns_ ? task % inner : task / inner];
  const Range panels = panelGroups_[byColumns_ ? task / inner : task % inner];
  product.selectRows(rows.begin, rows.size());
  panels_.multiply(product, packed, panels, byColumns_ ? panels.end : panels.end % panels_.count());
}

template class PackedGemm<float>;
template class PackedGemm<double>;
template class PackedGemm<uint32_t>;
template class PackedGemm<uint64_t>;

}  // namespace sd::blas
