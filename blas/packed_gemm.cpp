#include "blas/packed_gemm.h"

#include "blas/weight_trail.h"

namespace sd::blas {
namespace {

// Enough tiles to hide a panel's trip from memory behind the one before.
constexpr int64_t kFewestBlockRows = 48;
// A multiple of every tile height.
constexpr int64_t kRowUnit = 24;

// Each thread reads all of one operand and a share of the other, so the smaller operand is the one read by all, unless
// only the other side can be shared evenly.
template <typename T>
bool sharesColumns(const Panels<T>& panels, int64_t rows, int threads, int64_t rowCost) {
  const int64_t columns = panels.elements() / panels.depth();
  const int64_t firstShare = panels.columns(ceilDiv(panels.count(), threads) - 1).end;
  const bool even = 100 * firstShare * threads <= 103 * columns;
  return columns > rows * (rows < threads * kFewestBlockRows ? 1 : rowCost) && (even || rows < threads * kRowUnit / 2);
}

}  // namespace

template <typename T>
PackedGemm<T>::PackedGemm(const Panels<T>& panels, int64_t rows, int threads, const Costs& costs)
    : panels_(panels), threads_(threads) {
  const int64_t cachedRows = cacheSizes().l2 / 3 / (panels.depth() * int64_t{sizeof(T)});
  int64_t blocks = ceilDiv(rows, std::clamp<int64_t>(cachedRows, kFewestBlockRows, costs.mostBlockRows));
  const int64_t strips =
      sharesColumns(panels, rows, threads, costs.sharedRow) ? std::min<int64_t>(threads, panels.count()) : 1;
  const int64_t wanted = threads == 1 ? 1 : threads * costs.tasksPerThread;
  if (strips == 1) {
    blocks = roundUp(blocks, threads);
  } else {
    blocks = std::max(blocks, std::min(wanted / panels.count(), rows / kFewestBlockRows));
  }
  rowBlocks_ = Partition(rows, blocks, rows >= blocks * 3 * kRowUnit && blocks >= wanted ? kRowUnit : 1);
  groupsPerStrip_ = std::min(ceilDiv(wanted, strips * rowBlocks_.count()), panels.count() / strips);
  panelGroups_ = Partition(panels.count(), strips * groupsPerStrip_);
}

template <typename T>
PackedGemm<T>::Task PackedGemm<T>::startTask(int64_t task, const T* packed) const {
  const auto panelsOf = [&](int64_t i) {
    return panelGroups_[i / (groupsPerStrip_ * rowBlocks_.count()) * groupsPerStrip_ + i % groupsPerStrip_];
  };
  const Range rows = rowBlocks_[task / groupsPerStrip_ % rowBlocks_.count()];
  const Range panels = panelsOf(task);
  const Prefetch nextLayer = WeightTrail::visit(packed, panels_.block(packed, panels.begin));
  return {rows, panels,
          endsShare(task, tasks(), threads_) ? nextLayer : panels_.block(packed, panelsOf(task + 1).begin)};
}

template <typename T>
void PackedGemm<T>::runTask(int64_t task, Product<T> product, const T* packed) const {
  const auto [rows, panels, next] = startTask(task, packed);
  product.selectRows(rows.begin, rows.size());
  panels_.multiply(product, packed, panels, next);
}

template class PackedGemm<float>;
template class PackedGemm<double>;
template class PackedGemm<uint32_t>;
template class PackedGemm<uint64_t>;

}  // namespace sd::blas
