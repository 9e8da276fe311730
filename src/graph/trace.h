#pragma once

#include <map>

#include "graph/stages.h"
#include "graph/stopwatch.h"

namespace sd::graph {

struct Plan;

/// The steps that runs take, and how long each took in the latest run. A step that a loop repeats has one row.
class Trace {
 public:
  struct Timing {
    int64_t calls = 0;
    /// Of all calls together.
    double seconds = 0;
    /// Of the first call, and of the last.
    double start = 0;
    double end = 0;
  };

  explicit Trace(WeightStore& weights) : weights_(weights) {}

  /// Starts the clock for another run.
  void restart();
  double now() const { return clock_.seconds(); }

  /// The row of the plan's first step; the others follow it.
  size_t rowsOfPlan(const Stage& stage, const Plan& plan, std::span<const NDArray* const> inputs);
  size_t rowOfNode(const Stage& stage, std::span<const NDArray* const> inputs, std::span<const NDArray> results);
  /// Gives `end`.
  double record(size_t row, double start, double end);

  const std::vector<Timing>& timings() const { return timings_; }
  PlanSummary summary() const;

 private:
  WeightStore& weights_;
  Stopwatch clock_;
  PlanSummary summary_;
  std::vector<Timing> timings_;
  /// By stage, and by the nodes of a plan's steps.
  std::map<int, std::map<std::vector<const Node*>, size_t>> firstRows_;
};

}  // namespace sd::graph
