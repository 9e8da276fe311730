#include "graph/passes/passes.h"

namespace sd::graph {

void optimize(Rewriter& graph, Device device) {
  // Larger patterns go first, because the epilogue passes would take their pieces.
  for (const auto pass : {
           removeDeadCode,
           foldConstants,
           mergeDuplicates,
           removeDeadCode,
           nestGrowingConcats,
           fuseGatedActivations,
           // After that pass, which allows for constants that were rounded to halves.
           device == Device::Cpu ? widenHalves : +[](Rewriter&) {},
           fuseLayerNorms,
           fuseAttention,
           // Only the CPU has integer kernels, and a trip there costs a device more than they save.
           device == Device::Cpu ? fuseQuantizedLayers : foldQuantizedWeights,
           sinkPermutes,
           fuseMatmulEpilogues,
           fuseConvolutionPadding,
           fuseConvolutionEpilogues,
           fuseWindowChains,
           storeHalves,
           packForests,
           fuseElementwiseChains,
           device == Device::Cpu ? fuseSummedChains : +[](Rewriter&) {},
       }) {
    pass(graph);
  }
}

}  // namespace sd::graph
