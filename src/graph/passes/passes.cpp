#include "graph/passes/passes.h"

namespace sd::graph {

void optimize(Rewriter& graph) {
  // Larger patterns go first, because the epilogue passes would take their pieces.
  for (const auto pass : {
           removeDeadCode,
           foldConstants,
           mergeDuplicates,
           removeDeadCode,
           nestGrowingConcats,
           fuseGatedActivations,
           fuseLayerNorms,
           fuseAttention,
           fuseQuantizedLayers,
           sinkPermutes,
           fuseMatmulEpilogues,
           fuseConvolutionPadding,
           fuseConvolutionEpilogues,
           fuseWindowChains,
           storeHalves,
           fuseElementwiseChains,
       }) {
    pass(graph);
  }
}

}  // namespace sd::graph
