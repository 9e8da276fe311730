// A layer in 8 bits or bf16 as one GEMM for each group, whose rows are the windows.
#include "blas/packed_gemm.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/words/word_weights.h"
#include "helpers/cpu/words/word_windows.h"

namespace sd::cpu {
namespace {

// Finishing a vector of results costs about as much as this many words of depth.
constexpr int64_t kFinishWords = 4;
// Rows are staged, cross between cores in a wider type than the weights', and take a fraction of f32's time.
constexpr blas::PackedGemm<uint32_t>::Costs kCosts{.sharedRow = 16, .mostBlockRows = 432, .tasksPerThread = 3};

bool needsRowSums(const BindContext& context, const LayerLayout& layout) {
  if (!layout.hasBytes()) return false;
  const std::optional<std::vector<int>> zeros = layout.knownWeightZeros(context);
  return !zeros || partsForZeros(*zeros) > 1;
}

class WordGemm {
 public:
  WordGemm(BindContext& context, const LayerLayout& layout)
      : layout_(layout),
        kernel_(&words::kernelFor(layout.isa)),
        groups_(layout.problem.groups),
        panels_(wordPanels(layout.isa, layout.problem.taps() * ceilDiv(layout.problem.inChannels, layout.wordDepth()),
                           layout.problem.outChannels)),
        threads_(blas::threadsFor(groups_ * (layout.rows() + 8) * (panels_.depth() + kFinishWords) *
                                      ceilDiv(layout.problem.outChannels, kernel_->lanes),
                                  context.threads())),
        tasks_(panels_, layout.rows(), groups_ >= 8 * threads_ ? 1 : threads_, kCosts),
        sumsRows_(needsRowSums(context, layout)),
        weights_(packWords(context, layout, panels_, sumsRows_)),
        windows_(layout, tasks_.rowBlocks()),
        slotBytes_(windows_.scratchBytes() +
                   roundUp(tasks_.rowBlocks().longest() * words::kWordBytes, kCacheLineBytes)) {}

  int64_t scratchBytes() const { return weights_.scratchBytes() + threads_ * slotBytes_; }
  int64_t tableBytes() const { return windows_.words() * int64_t{sizeof(int64_t)}; }

  void operator()(const RunContext& run) const {
    const auto* weights = reinterpret_cast<const uint32_t*>(weights_.get(run));
    const int64_t parts = tasks_.tasksPerRowBlock();
    // Groups are innermost, because they share the cache lines of a block of pixels.
    parallelForShared(tasks_.tasks() / parts, parts * groups_, threads_,
                      [&](int64_t block, int64_t part, int slot, bool fresh) {
                        runTask(run, weights, block * parts + part / groups_, part % groups_, fresh,
                                run.scratch + weights_.scratchBytes() + slot * slotBytes_);
                      });
  }

 private:
  void runTask(const RunContext& run, const uint32_t* weights, int64_t task, int64_t group, bool fresh,
               std::byte* scratch) const {
    const uint32_t* packed = weights + group * panels_.elements();
    const auto [rows, panels, next] = tasks_.startTask(task, packed);
    const words::Scaling scaling = layout_.scaling(run);
    if (fresh) windows_.enter(run.inputs[0], scaling.xZero, rows, scratch);
    words::Product product = windows_.operand(run.inputs[0], rows, group, scratch);
    if (sumsRows_) {
      std::byte* sums = scratch + windows_.scratchBytes();
      if (fresh || groups_ > 1) sumRows(product, weights + groups_ * panels_.elements(), sums);
      product.rowTerms = reinterpret_cast<const int32_t*>(sums);
    }
    words::Terms terms;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const blas::Range columns = panels_.columns(panel);
      const int64_t column = group * layout_.problem.outChannels + columns.begin;
      product.c = layout_.result(run).from(rows.begin, column);
      product.addend = layout_.addend(run).from(rows.begin, column);
      kernel_->prepare(scaling, panelAt(panels_, packed, panel), column, columns.size(), terms);
      kernel_->multiply(product, panelAt(panels_, packed, panel), terms,
                        panel + 1 < panels.end ? panels_.block(packed, panel + 1) : next);
    }
  }

  void sumRows(words::Product product, const uint32_t* ones, std::byte* sums) const {
    const auto* panel = reinterpret_cast<const int32_t*>(ones);
    const words::Scaling plain{layout_.isa};
    words::Terms terms;
    product.c = {sums, words::kWordBytes, DataType::INT32};
    kernel_->prepare(plain, panel, 0, 1, terms);
    kernel_->multiply(product, panel, terms, {});
  }

  LayerLayout layout_;
  const words::Kernel* kernel_;
  int64_t groups_;
  blas::Panels<uint32_t> panels_;
  int threads_;
  blas::PackedGemm<uint32_t> tasks_;
  bool sumsRows_;
  PackedInput weights_;
  WordWindows windows_;
  int64_t slotBytes_;
};

}  // namespace

Kernel bindWordGemm(BindContext& context, const LayerLayout& layout) {
  WordGemm gemm(context, layout);
  Kernel kernel{.name = layout.hasBytes() ? "cpu/int8-layer" : "cpu/bf16-layer",
                .scratchBytes = gemm.scratchBytes(),
                .flops = layout.problem.flops(),
                .tableBytes = gemm.tableBytes()};
  kernel.run = std::move(gemm);
  return kernel;
}

}  // namespace sd::cpu
