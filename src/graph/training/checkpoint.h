#pragma once

#include "graph/trainer.h"

namespace sd::graph {

/// What a checkpoint holds besides the variables and the moments. The kernels' options stay out of it.
struct TrainingState {
  TrainerOptions options;
  int64_t steps = 0;
  int64_t epochs = 0;
  /// Of the epoch under way.
  int64_t rowsDone = 0;
  double lossSum = 0;

  void endEpoch() {
    ++epochs;
    rowsDone = 0;
    lossSum = 0;
  }

  void addTo(Graph& graph) const;
  static TrainingState readFrom(const Graph& graph);
};

/// One of a checkpoint's constants. Throws if it is missing or of another type.
NDArray savedArray(const Graph& checkpoint, const std::string& name, const TensorType& type);

}  // namespace sd::graph
