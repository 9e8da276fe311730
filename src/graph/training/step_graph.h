#pragma once

#include "graph/trainer.h"

namespace sd::graph {

/// A constant that changes from step to step.
struct Slot {
  std::string name;
  /// It is kept with its axes in this order, which suits the kernels that read it.
  AxisOrder order;
  /// Rather than a running statistic.
  bool isTrained = false;

  /// Takes the kept axes back to the graph's.
  AxisOrder inverseOrder() const;
};

/// Forward and back. The inputs are the slots, the step's random key, and then the user's inputs that the loss needs.
/// The outputs are each slot's gradient or, for a statistic, its next value, and then the loss.
struct StepGraph {
  Graph graph;
  std::vector<Slot> slots;
};
StepGraph makeStepGraph(const Graph& graph, const TrainerOptions& options);

}  // namespace sd::graph
