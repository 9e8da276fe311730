#include "blas/packed_gemm.h"

#include "blas/weight_trail.h"

namespace sd::blas {
namespace {

// Enough tiles to hide a panel's trip from memory behind the one before.
constexpr int64_t kBlockRows = 192;
// A multiple of every tile height that a full panel uses.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kTasksPerThread = 8;

}  // namespace

template <typename T>
PackedGemm<T>::PackedGemm(const Panels<T>& panels, int64_t rows, int threads) : panels_(panels), threads_(threads) {
  // Each thread reads all of one operand and a share of the other, so the smaller operand is the one read by all,
  // unless only the other side can be shared evenly.
  const int64_t firstShare = panels.columns(ceilDiv(panels.count(), threads) - 1).end;
  const bool evenColumns = 100 * firstShare * threads * panels.depth() <= 103 * panels.elements();
  byColumns_ = panels.elements() > 1 * rows * panels.depth() && (evenColumns || rows < threads * kRowUnit / 2);
  const int64_t wanted = threads == 1 ? 1 : threads * kTasksPerThread;
  if (byColumns_) {
    // The rows are cut only to keep them in L2, or to let a thread that is ahead take over the end of a long panel.
    const int64_t rowBytes = std::min(panels.depth(), kMaxPanelDepth) * int64_t{sizeof(T)};
    const int64_t cached = std::max(kBlockRows, cacheSizes().l2 / rowBytes);
    rowBlocks_ =
        Partition(rows, std::max(ceilDiv(rows, cached), std::min<int64_t>(wanted / panels.count(), rows / 48)));
    panelGroups_ = Partition(panels.count(), rowBlocks_.count() > 1 ? panels.count() : 2 * wanted);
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
  const Prefetch nextLayer = WeightTrail::visit(packed, panels_.block(packed, panels.begin));
  const bool lastOfPanel = !byColumns_ || task % inner == inner - 1;
  const Prefetch next = endsShare(task, tasks(), threads_) && 1
                            ? nextLayer
                            : panels_.block(packed, lastOfPanel ? panels.end % panels_.count() : panels.begin);
  panels_.multiply(product, packed, panels, next);
}

template class PackedGemm<float>;
template class PackedGemm<double>;
template class PackedGemm<uint32_t>;
template class PackedGemm<uint64_t>;

}  // namespace sd::blas
