#include "helpers/cpu/matmul/block_matmul.h"

#include "blas/partition.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/matmul/block_weights.h"

namespace sd::cpu {
namespace {

using enum ops::BlockMatmulArgs::Input;
using blas::blocks::Strip;
using Product = blas::Product<float>;

// Few rows are multiplied as the levels stream by. More share the cost of unpacking them for the f32 GEMM,
// unless they are rounded to bytes.
class BlockProduct {
 public:
  BlockProduct(BindContext& context, const ops::BlockMatmulProblem& problem)
      : p_(problem),
        layout_(p_, context.isa()),
        weights_(context, p_, layout_),
        gemm_(&blas::gemmKernel<float>(context.isa())),
        stream_(p_.roundsX ? &blas::blocks::byteStream(context.isa(), layout_.bits) : &layout_.kernel->floatStream),
        hasBias_(context.call().has(kBias)),
        hasAddend_(context.call().has(kAddend)),
        threads_(blas::threadsFor((p_.rows + 2) * p_.depth * ceilDiv(p_.columns, gemm_->lanes), context.threads())),
        rowBlocks_(p_.rows, std::max(ceilDiv(p_.rows, kMostBlockRows), threads_ / layout_.strips)),
        panelGroups_((p_.rows <= kMostRowsInL1 ? kL1PanelDepth : kL2PanelDepth) / layout_.groupDepth) {
    const int64_t floats =
        streams() ? rowBlocks_.longest() * stagedLength() : panelGroups_ * layout_.groupDepth * layout_.kernel->width;
    slotBytes_ = roundUp(floats * int64_t{sizeof(float)}, kCacheLineBytes);
  }

  bool streams() const { return p_.roundsX || p_.rows <= 2 * layout_.kernel->streamRows; }
  int64_t scratchBytes() const { return weights_.scratchBytes() + threads_ * slotBytes_; }

  void operator()(const RunContext& run) const {
    const Strip first = weights_.first(run);
    const Product whole{.a = run.input<float>(kX),
                        .aRowStride = p_.depth,
                        .rows = p_.rows,
                        .depth = p_.depth,
                        .c = run.output<float>(),
                        .cStride = p_.columns,
                        .epilogue = {.bias = hasBias_ ? run.input<float>(kBias) : nullptr,
                                     .addend = hasAddend_ ? run.input<float>(kAddend) : nullptr,
                                     .addendRowStride = p_.columns,
                                     .activation = p_.activation}};
    const auto task = [&](int64_t rowBlock, int64_t index, int slot, bool fresh) {
      auto* scratch = reinterpret_cast<float*>(run.scratch + weights_.scratchBytes() + slot * slotBytes_);
      Product product = whole;
      product.skipColumns(index * layout_.kernel->width);
      product.selectRows(rowBlocks_[rowBlock].begin, rowBlocks_[rowBlock].size());
      if (streams()) return stream(product, stripAt(first, index), scratch, fresh);
      multiplyPanels(product, stripAt(first, index), scratch);
    };
    parallelForShared(rowBlocks_.count(), layout_.strips, threads_, task);
  }

 private:
  // Each block of rows unpacks the weights again, at about the cost of 3 rows.
  static constexpr int64_t kMostBlockRows = 216;
  // Shallow panels stay in L1, but each one is another pass over the result.
  static constexpr int64_t kMostRowsInL1 = 48;
  static constexpr int64_t kL1PanelDepth = ops::kLongestGroup;
  static constexpr int64_t kL2PanelDepth = 512;

  int64_t stagedLength() const {
    return layout_.groups * (layout_.groupDepth / stream_->valuesPerFloat + stream_->extraFloats);
  }

  Strip stripAt(Strip strip, int64_t index) const {
    const int64_t width = layout_.kernel->width;
    const int64_t parameters = index * layout_.groups * width;
    strip.levels += index * layout_.groups * layout_.wordsPerGroup();
    strip.scales += parameters;
    if (strip.byteZeros != nullptr) strip.byteZeros += parameters;
    if (strip.floatZeros != nullptr) strip.floatZeros += parameters;
    strip.columns = std::min(width, strip.columns - index * width);
    return strip;
  }

  void stream(const Product& product, const Strip& strip, float* staged, bool fresh) const {
    const blas::blocks::Kernel& kernel = *layout_.kernel;
    const int64_t length = stagedLength();
    for (int64_t row = 0; fresh && row < product.rows; ++row) {
      stream_->stage(product.rowStart(row), p_.depth, layout_.groups, layout_.groupDepth, staged + row * length);
    }
    for (int64_t row = 0; row < product.rows; row += kernel.streamRows) {
      Product part = product;
      part.selectRows(row, std::min(kernel.streamRows, product.rows - row));
      alignas(kCacheLineBytes) float totals[blas::blocks::kMostStreamRows * blas::blocks::kWidestStrip];
      stream_->multiply[part.rows - 1](staged + row * length, length, layout_.groups, strip, totals);
      kernel.finish(part, totals, strip.columns);
    }
  }

  void multiplyPanels(const Product& product, const Strip& strip, float* panel) const {
    for (int64_t group = 0; group < layout_.groups; group += panelGroups_) {
      const int64_t groups = std::min(panelGroups_, layout_.groups - group);
      layout_.kernel->unpack(strip, group, groups, panel);
      const int64_t depth = group * layout_.groupDepth;
      Product part = product;
      part.selectDepth(depth, std::min(groups * layout_.groupDepth, p_.depth - depth));
      const blas::Prefetch next{strip.levels + (group + groups) * layout_.wordsPerGroup(),
                                panelGroups_ * layout_.wordsPerGroup() * int64_t{sizeof(uint32_t)}};
      gemm_->multiply(part, {panel, layout_.kernel->width, strip.columns}, next);
    }
  }

  ops::BlockMatmulProblem p_;
  BlockLayout layout_;
  BlockWeights weights_;
  const blas::GemmKernel<float>* gemm_;
  const blas::blocks::Stream* stream_;
  bool hasBias_;
  bool hasAddend_;
  int threads_;
  blas::Partition rowBlocks_;
  int64_t panelGroups_;
  int64_t slotBytes_;
};

Binding bindBlockMatmul(BindContext& context) {
  const auto problem = ops::BlockMatmulProblem::from(context.call());
  if (problem.blockSize < problem.depth && problem.blockSize % ops::kBlockSizeUnit != 0) {
    return Declined{"the block size is no multiple of 8"};
  }
  for (const size_t i : {kX, kBias, kAddend}) {
    if (context.call().has(i)) context.requireInput(i, denseStrides(context.input(i).shape));
  }
  context.requireOutput(0, denseStrides(problem.resultShape));
  const BlockProduct product(context, problem);
  return Kernel{.name = product.streams() ? "cpu/block-stream" : "cpu/block-gemm",
                .run = product,
                .scratchBytes = product.scratchBytes(),
                .inPlaceInputs = 1U << kAddend,
                .flops = 2 * problem.rows * problem.columns * problem.depth};
}

}  // namespace

void addBlockMatmulKernels(KernelTable& table) { table[&ops::block_matmul::kDef] = bindBlockMatmul; }

}  // namespace sd::cpu
