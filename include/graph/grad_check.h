#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace sd::graph {

/// Compares a graph's gradients with central differences. All floats are widened to f64 first, and the loss is a sum of
/// the elements of all float outputs, each with a weight of its own.
struct GradCheck {
  double step = 1e-6;
  /// The bound on |gradient - difference| / max(1, |gradient|, |difference|).
  double tolerance = 1e-6;
  /// Of a larger source, only this many elements are tried, spread over it. Each costs two runs.
  int64_t maxElements = 100;

  struct Result {
    bool passed = true;
    int64_t elements = 0;
    /// The element that is furthest off.
    std::string source;
    int64_t index = 0;
    double gradient = 0;
    double difference = 0;
    double error = 0;
  };

  /// `sources` are inputs or constants. None means every float input that is given, and every variable.
  Result run(const Graph& graph, const NamedArrays& inputs, std::vector<std::string> sources = {}) const;
};

std::string toString(const GradCheck::Result& result);

}  // namespace sd::graph
