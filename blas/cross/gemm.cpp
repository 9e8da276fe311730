#include "blas/cross/gemm.h"

#include <hwy/detect_compiler_arch.h>

#include <utility>

#include "array/memory.h"
#include "execution/thread_pool.h"

namespace sd::blas {
namespace {

// AMD's cores add on two pipes of their own. Intel's add on the ports that also multiply.
bool hasSeparateAdders() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace

// One thread's prepared rows for one depth block, in its scratch memory.
class CrossGemm::Rows {
 public:
  static int64_t bytes(const CrossGemm& gemm) {
    return sparesOffset(gemm) + gemm.tasks_.rowBlocks().longest() * gemm.rowStride_ * int64_t{sizeof(float)};
  }

  Rows(const CrossGemm& gemm, std::byte* memory) : gemm_(gemm), memory_(memory) {}

  void prepare(const Product<float>& product, int64_t smallWeights) const {
    // With this margin, the products that are sure to be large carry a fair part of the sum.
    const int64_t needed = smallWeights + product.depth / 32;
    auto* spare = reinterpret_cast<float*>(memory_ + sparesOffset(gemm_));
    counts() = {};
    for (int32_t i = 0; i < product.rows; ++i) {
      CrossRow row{product.rowStart(i), i};
      const bool plain = gemm_.kernel_->prepareRow(row, product, spare) <= needed;
      const bool copied = row.values == spare;
      if (copied) spare += gemm_.rowStride_;
      const int kind = (plain ? kPlain : 0) | (copied && product.depthOffsets != nullptr ? kGathered : 0);
      rowsOf(kind)[counts()[kind]++] = row;
    }
  }

  void multiply(Product<float> product, const CrossPanel& panel, Prefetch prefetch) const {
    for (int kind = 0; kind < kKinds; ++kind) {
      if (kind == kGathered) product.depthOffsets = nullptr;
      if (counts()[kind] == 0) continue;
      gemm_.kernel_->multiply({rowsOf(kind), counts()[kind]}, (kind & kPlain) == 0, product, panel,
                              std::exchange(prefetch, {}));
    }
  }

 private:
  // Only rows of one kind can share a tile.
  static constexpr int kPlain = 1;
  static constexpr int kGathered = 2;
  static constexpr int kKinds = 4;
  using Counts = std::array<size_t, kKinds>;

  static int64_t sparesOffset(const CrossGemm& gemm) {
    return roundUp(int64_t{sizeof(Counts)} + kKinds * gemm.tasks_.rowBlocks().longest() * int64_t{sizeof(CrossRow)},
                   kCacheLineBytes);
  }
  Counts& counts() const { return *reinterpret_cast<Counts*>(memory_); }
  CrossRow* rowsOf(int kind) const {
    return reinterpret_cast<CrossRow*>(memory_ + sizeof(Counts)) + kind * gemm_.tasks_.rowBlocks().longest();
  }

  const CrossGemm& gemm_;
  std::byte* memory_;
};

bool CrossGemm::pays(Isa isa, int64_t depth, int64_t columns) {
  // Preparing a row costs about as much as 16 columns, and finishing a tile as much as 16 steps of the depth.
  return hasSeparateAdders() && crossKernel(isa) != nullptr && (depth + columns) * 96 <= depth * columns;
}

CrossGemm::CrossGemm(Isa isa, int64_t rows, int64_t depth, int64_t columns, int threads)
    : kernel_(crossKernel(isa)),
      panels_(gemmKernel<float>(isa), depth, columns, CrossKernel::kTileVectors),
      tasks_(panels_, rows, threads),
      // An odd number of cache lines, so that a tile's rows fall in different sets.
      rowStride_(roundUp(panels_.depthBlocks().longest(), 16) | 16) {}

void CrossGemm::pack(FunctionRef<void(int64_t)> fillPanel, float* packed, int threads) const {
  const Partition& blocks = panels_.depthBlocks();
  const auto smallWeights = [&](int64_t block) {
    return std::span(packed + tableOffset(block) + 2 * paddedColumns(), paddedColumns());
  };
  std::fill(packed + tableOffset(0), packed + packedElements(), 0.0F);
  parallelFor(panels_.count(), threadsFor(8 * panels_.elements() / panels_.kernel().lanes, threads),
              [&](int64_t panel, int) {
                fillPanel(panel);
                const Range columns = panels_.columns(panel);
                for (int64_t block = 0; block < blocks.count(); ++block) {
                  float* starts = packed + tableOffset(block) + columns.begin;
                  smallWeights(block)[panel] = static_cast<float>(
                      kernel_->preparePanel(packed + panels_.blockOffset(panel, block), panels_.strideOf(columns),
                                            blocks[block].size(), starts, starts + paddedColumns()));
                }
              });
  for (int64_t block = 0; block < blocks.count(); ++block)
    smallWeights(block)[0] = std::ranges::max(smallWeights(block));
}

int64_t CrossGemm::scratchBytes() const { return panels_.depthBlocks().count() * Rows::bytes(*this); }

void CrossGemm::runTask(int64_t task, Product<float> product, const float* packed, std::byte* scratch,
                        bool fresh) const {
  const auto [rows, panels, next] = tasks_.startTask(task, packed);
  product.selectRows(rows.begin, rows.size());
  const auto rowsOf = [&, bytes = Rows::bytes(*this)](int64_t block) { return Rows(*this, scratch + block * bytes); };
  const Partition& blocks = panels_.depthBlocks();
  for (int64_t block = 0; fresh && block < blocks.count(); ++block) {
    Product<float> piece = product;
    piece.selectDepth(blocks[block].begin, blocks[block].size());
    rowsOf(block).prepare(piece, static_cast<int64_t>(packed[tableOffset(block) + 2 * paddedColumns()]));
  }
  const auto multiply = [&](const Product<float>& piece, const Panel<float>& weights, int64_t column, int64_t block,
                            Prefetch ahead) {
    const float* starts = packed + tableOffset(block) + column;
    rowsOf(block).multiply(piece, {weights, starts, starts + paddedColumns()}, ahead);
  };
  panels_.forEachBlock(product, packed, panels, next, multiply);
}

}  // namespace sd::blas
