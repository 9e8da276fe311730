#pragma once

#include <string>
#include <vector>

#include "array/shape.h"

namespace sd::graph {

/// One kernel call of a plan, or a node that is called directly.
struct StepSummary {
  /// For a copy, the node or output that needs it.
  std::string node;
  std::string op;
  std::string kernel;
  /// The ops of the graph's own nodes that were fused into this step.
  std::vector<std::string> fused;
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;
  /// "helper: reason" for each helper that declined.
  std::vector<std::string> refusals;
  int64_t flops = 0;
  /// Read and written, each array counted once.
  int64_t bytes = 0;
  /// The part of `bytes` that constants make up.
  int64_t weightBytes = 0;
  int64_t scratchBytes = 0;
  /// Most models are one stage. Others are cut where a shape depends on data, and around subgraphs.
  int stage = 0;
  /// More than 1 in a loop. The figures above are those of the first call.
  int64_t calls = 1;
  /// The model runs on another device, which has no kernel for this step.
  bool isCpuFallback = false;
};

/// What a model runs for one input signature. Views, and values known before the run, are no steps.
struct PlanSummary {
  std::vector<StepSummary> steps;
  int64_t arenaBytes = 0;
  /// What one run asks of a GPU.
  int64_t dispatches = 0;
  int64_t barriers = 0;
  int64_t submits = 0;
};

}  // namespace sd::graph
