#pragma once

#include "graph/rewriter.h"

namespace sd::graph {

/// Runs the passes below.
void optimize(Rewriter& graph, Device device);

/// Removes nodes that no output depends on.
void removeDeadCode(Rewriter& graph);
/// Computes what depends only on constants and fixed shapes, and records the types and ranks that it finds on the way.
/// It leaves 8-bit weights as they are, for integer kernels.
void foldConstants(Rewriter& graph);
/// The same for the 8-bit weights that no such kernel has taken.
void foldQuantizedWeights(Rewriter& graph);
/// Keeps one of each set of equal small constants and of equal nodes, and drops nodes that change nothing.
void mergeDuplicates(Rewriter& graph);
/// Turns concat(a, b, c) after concat(a, b) into concat(concat(a, b), c), so that the planner can put each part in
/// place.
void nestGrowingConcats(Rewriter& graph);
/// Finds swish, hard swish and both GELUs where they are spelled out.
void fuseGatedActivations(Rewriter& graph);
/// Computes f16 and bf16 in f32, which the CPU's kernels and fusions want. Inputs and outputs keep their types.
void widenHalves(Rewriter& graph);
/// Finds layer normalisation where it is spelled out.
void fuseLayerNorms(Rewriter& graph);
/// Finds matmul, scale, masks, softmax, matmul.
void fuseAttention(Rewriter& graph);
/// Puts the layers of a quantized graph on integer kernels, in the steps of quantized_values.h.
void fuseQuantizedLayers(Rewriter& graph);
/// Moves a permute that follows a matmul past scales and additions, so that those can join the matmul.
void sinkPermutes(Rewriter& graph);
/// Gives a matmul the bias, scale, residual and activation that follow it.
void fuseMatmulEpilogues(Rewriter& graph);
/// Gives a convolution the zero padding before it.
void fuseConvolutionPadding(Rewriter& graph);
/// Gives a convolution the bias, batch norm, scale, residual and activation that follow it.
void fuseConvolutionEpilogues(Rewriter& graph);
/// Joins a depthwise convolution or a max pool with the convolution before it and the pointwise one after it.
void fuseWindowChains(Rewriter& graph);
/// Keeps a value in bf16 where a layer in bf16 makes it and only such layers read it.
void storeHalves(Rewriter& graph);
/// Turns constant tables of decision trees into the form that the CPU's kernel walks.
void packForests(Rewriter& graph);
/// Joins the f32 and f64 elementwise nodes that are left into one pass over memory each.
void fuseElementwiseChains(Rewriter& graph);
/// Gives a large chain, or one such node, the sum, mean or norm that follows it.
void fuseSummedChains(Rewriter& graph);

}  // namespace sd::graph
