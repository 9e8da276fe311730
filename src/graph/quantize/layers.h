#pragma once

#include "graph/quantize.h"
#include "ops/declarable/quantized_layer.h"

namespace sd::graph {

/// The same computation with constants folded, and with batch norms and scales inside the convolutions' weights. It has
/// no fused nodes, so it can be saved.
Graph foldedForQuantizing(const Graph& graph, const ops::KernelOptions& options);
/// A copy without the nodes and constants that no output depends on.
Graph liveCopy(const Graph& graph);

/// What the samples showed of each channel of an image.
struct ChannelRanges {
  std::vector<double> low, high, mean;
};

/// A node that could run in a lower precision.
struct Layer {
  const Node* node;
  /// For the first sample, and the weights dense in c order.
  ops::LayerProblem problem;
  /// Of a convolution's input, if it was calibrated and is finite.
  std::optional<ChannelRanges> ranges;
};

/// Finds the layers of a folded graph, which must outlive them, and runs the samples to learn their inputs.
std::vector<Layer> calibrate(const Graph& graph, std::span<const NamedArrays* const> samples,
                             const QuantizeOptions& options);

/// The graph with each layer in its precision.
Graph lowerLayers(const Graph& graph, std::span<const Layer> layers, std::span<const LayerPrecision> precisions);

/// Reports progress, and throws once the work is cancelled.
void reportStep(const QuantizeOptions& options, std::string_view phase, int64_t done, int64_t total);

}  // namespace sd::graph
