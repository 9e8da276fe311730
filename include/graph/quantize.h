#pragma once

#include <functional>

#include "graph/model.h"

namespace sd::graph {

/// From the fastest to the most exact.
enum class LayerPrecision : uint8_t { Int8, Bf16, F32 };
std::string_view toString(LayerPrecision precision);

struct QuantizeOptions {
  /// The relative L2 error that each float output may have. Of any other output, that share of elements may differ.
  double maxError = 0.01;
  /// Off for samples that are not like real inputs. Convolutions then stay out of int8, which needs their ranges.
  bool calibrates = true;
  /// bf16 is chosen only if this instruction set multiplies it.
  ops::KernelOptions kernels;
  /// Called with a phase's name, and with how many of its steps are done and planned.
  std::function<void(std::string_view phase, int64_t done, int64_t total)> progress;
  const CancellationToken* cancellation = nullptr;
};

struct QuantizedLayer {
  std::string name;
  LayerPrecision precision;
  /// The outputs' error with this layer alone at its fastest precision.
  double sensitivity;
};

struct QuantizeResult {
  Graph graph;
  /// On the samples that were not calibrated on.
  double error;
  /// Over f32, timed on one sample.
  double speedUp;
  /// The convolutions, and the matmuls by a constant matrix, outside any subgraph.
  std::vector<QuantizedLayer> layers;
};

/// Gives each layer of an f32 graph the fastest precision that keeps the outputs within options.maxError. It calibrates
/// on the first, third and so on of the samples, and judges on the others, so it needs two at least. A row's result
/// does not depend on the other rows of its batch.
QuantizeResult quantize(const Graph& graph, std::span<const NamedArrays> samples, const QuantizeOptions& options = {});

}  // namespace sd::graph
