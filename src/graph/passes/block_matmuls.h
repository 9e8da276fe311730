#pragma once

#include "graph/rewriter.h"

namespace sd::graph {

/// Turns matmuls of f32 rows by dequantized constants into block_matmul, which keeps the weights as small as they are.
/// Gives each block_matmul the bias, addend and activation that follow it.
void fuseBlockMatmuls(Rewriter& graph);

}  // namespace sd::graph
