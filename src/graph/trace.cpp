#include "graph/trace.h"

#include "graph/plan.h"

namespace sd::graph {

void Trace::restart() {
  std::ranges::fill(timings_, Timing{});
  clock_ = {};
}

size_t Trace::rowsOfPlan(const Stage& stage, const Plan& plan, std::span<const NDArray* const> inputs) {
  const auto [entry, isNew] = firstRows_[stage.number].try_emplace(plan.nodes, timings_.size());
  if (!isNew) return entry->second;
  PlanSummary own;
  makePlan(*stage.program, weights_, inputs, &own);
  for (StepSummary& step : own.steps) summary_.steps.emplace_back(std::move(step)).stage = stage.number;
  summary_.arenaBytes = std::max(summary_.arenaBytes, own.arenaBytes);
  summary_.dispatches += own.dispatches;
  summary_.barriers += own.barriers;
  summary_.submits += own.submits;
  timings_.resize(summary_.steps.size());
  return entry->second;
}

size_t Trace::rowOfNode(const Stage& stage, std::span<const NDArray* const> inputs, std::span<const NDArray> results) {
  const auto [entry, isNew] = firstRows_[stage.number].try_emplace({}, timings_.size());
  if (!isNew) return entry->second;
  StepSummary step{.node = stage.node->name,
                   .op = std::string(stage.node->op->name),
                   .kernel = "direct",
                   .stage = stage.number,
                   .isCpuFallback = weights_.device() != nullptr};
  for (const NDArray* input : inputs) {
    if (input != nullptr) step.bytes += step.inputs.emplace_back(input->desc()).bytes();
  }
  for (const NDArray& result : results) step.bytes += step.outputs.emplace_back(result.desc()).bytes();
  summary_.steps.push_back(std::move(step));
  timings_.emplace_back();
  return entry->second;
}

double Trace::record(size_t row, double start, double end) {
  Timing& timing = timings_[row];
  if (timing.calls++ == 0) timing.start = start;
  timing.seconds += end - start;
  return timing.end = end;
}

PlanSummary Trace::summary() const {
  PlanSummary summary = summary_;
  for (size_t row = 0; row < timings_.size(); ++row) summary.steps[row].calls = timings_[row].calls;
  return summary;
}

}  // namespace sd::graph
