#include <algorithm>
#include <ranges>

#include "formats/samediff/dataflow.h"

// A FlatGraph names no outputs, and a model's file holds its loss as well.
namespace sd::formats::samediff {
namespace {

using Marks = std::vector<bool>;

bool anyMarked(const Marks& marks, const ValueIndices& values) {
  return std::ranges::any_of(values, [&](ValueIndex value) { return marks[value]; });
}

void mark(Marks& marks, const ValueIndices& values) {
  for (const ValueIndex value : values) marks[value] = true;
}

Marks downstream(const Dataflow& flow, Marks marks) {
  for (const Unit& unit : flow.units) {
    if (anyMarked(marks, unit.inputs)) mark(marks, unit.outputs);
  }
  return marks;
}

Marks upstream(const Dataflow& flow, Marks marks) {
  for (const Unit& unit : std::views::reverse(flow.units)) {
    if (anyMarked(marks, unit.outputs)) mark(marks, unit.inputs);
  }
  return marks;
}

// The labels, the losses and all that follows from them. Labels are the placeholders that reach only a loss's labels.
Marks trainingValues(const FlatGraph& graph, const Dataflow& flow) {
  Marks training(graph.values.size());
  Marks predictions = training;
  Marks targets = training;
  mark(training, graph.labels);
  for (const Unit& unit : flow.units) {
    const std::string& op = unit.node->op;
    if (op.find("_loss") == std::string::npos) continue;
    mark(training, unit.outputs);
    const size_t predicted = op.starts_with("sparse") ? 1 : 0;
    for (size_t i = 0; i < unit.inputs.size(); ++i) (i == predicted ? predictions : targets)[unit.inputs[i]] = true;
  }
  predictions = upstream(flow, predictions);
  targets = upstream(flow, targets);
  for (size_t i = 0; i < training.size(); ++i) {
    if (graph.values[i].kind == FlatValue::Kind::Placeholder && targets[i] && !predictions[i]) training[i] = true;
  }
  return downstream(flow, training);
}

bool givesAResult(const Unit& unit) {
  constexpr std::string_view kOnlyEffects[] = {
      "noop",        "Assert", "switch", "create_list", "tensorarrayv3", "tensorarrayclosev3", "tensorarraywritev3",
      "scatter_list"};
  return unit.guards.empty() && std::ranges::count(kOnlyEffects, unit.node->op) == 0;
}

ValueIndices lastValues(const FlatGraph& graph, const Dataflow& flow, const Marks& ignored) {
  Marks fed(ignored.size());
  for (size_t i = 0; i < fed.size(); ++i) fed[i] = graph.values[i].kind == FlatValue::Kind::Placeholder;
  fed = downstream(flow, fed);
  Marks used(ignored.size());
  for (const Unit& unit : flow.units) {
    const bool counts = !anyMarked(ignored, unit.outputs);
    // What only the loss reads is a prediction, unless it follows from weights alone, as a penalty does.
    for (const ValueIndex value : unit.inputs) used[value] = used[value] || counts || !fed[value];
    if (counts) mark(used, unit.after);
  }
  ValueIndices values;
  for (const Unit& unit : flow.units) {
    if (!givesAResult(unit) || anyMarked(ignored, unit.outputs)) continue;
    if (unit.kind != Unit::Kind::Loop && anyMarked(used, unit.outputs)) continue;
    std::ranges::copy_if(unit.outputs, std::back_inserter(values), [&](ValueIndex value) { return !used[value]; });
  }
  return values;
}

}  // namespace

ValueIndices defaultOutputs(const FlatGraph& graph, const Dataflow& flow) {
  if (!graph.outputs.empty()) return graph.outputs;
  const ValueIndices predictions = lastValues(graph, flow, trainingValues(graph, flow));
  return predictions.empty() ? lastValues(graph, flow, Marks(graph.values.size())) : predictions;
}

}  // namespace sd::formats::samediff
