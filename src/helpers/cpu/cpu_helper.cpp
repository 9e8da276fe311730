#include "helpers/cpu_helper.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/matmul/block_matmul.h"

namespace sd::cpu {
namespace {

class CpuHelper final : public ops::Helper {
 public:
  CpuHelper() {
    addBackwardKernels(table_);
    addBlockMatmulKernels(table_);
    addColumnKernels(table_);
    addNormalizationKernels(table_);
    addPoolingKernels(table_);
    addReductionKernels(table_);
    addDataMovementKernels(table_);
    addScatterKernels(table_);
    addForestKernels(table_);
    addFourierKernels(table_);
    addIndexingKernels(table_);
    addRandomKernels(table_);
    addRecurrentKernels(table_);
    addSamplingKernels(table_);
    addScanKernels(table_);
    addTopKKernels(table_);
    addTransformerKernels(table_);
    addElementwiseKernels(table_);
    addElementwiseChainKernels(table_);
    addAttentionKernels(table_);
    addConvolutionKernels(table_);
    addLayerKernels(table_);
    addMatmulKernels(table_);
    addPackingKernels(table_);
    addQuantizedKernels(table_);
    addWindowChainKernels(table_);
  }

  std::string_view name() const override { return "cpu"; }

  std::string describe() const override {
    return formatText("{}, {} threads, {} KiB of L1 and {} KiB of L2 per core", bestIsa(),
                      ThreadPool::instance().size(), cacheSizes().l1 >> 10, cacheSizes().l2 >> 10);
  }

  Binding bind(BindContext& context) const override {
    const auto found = table_.find(&context.call().def);
    if (found == table_.end()) return Declined{"no kernel for this op"};
    return found->second(context);
  }

 private:
  KernelTable table_;
};

}  // namespace

const ops::Helper& helper() {
  static const CpuHelper instance;
  return instance;
}

}  // namespace sd::cpu
