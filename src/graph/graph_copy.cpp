#include "graph/graph_copy.h"

#include <ranges>

namespace sd::graph {

GraphCopy::GraphCopy(const Graph& source, std::span<const ValueId> captured)
    : source_(source), ids_(source.values().size(), kNoValue) {
  graph_.setWeightSource(source.weightSource());
  for (size_t i = 0; i < source.captures().size(); ++i) {
    const ValueId id = source.captures()[i];
    ids_[id] = graph_.capture(captured.empty() ? 0 : captured[i], nameFor(id));
  }
}

// Only a name that the copy has made up can be taken.
std::string GraphCopy::nameFor(ValueId value) const {
  if (value == kNoValue || graph_.find(source_.values()[value].name) != kNoValue) return {};
  return source_.values()[value].name;
}

ValueId GraphCopy::operator[](ValueId value) {
  if (value == kNoValue) return value;
  return ids_[value] != kNoValue ? ids_[value] : addValue(value, source_.values()[value]);
}

std::vector<ValueId> GraphCopy::operator[](std::span<const ValueId> values) {
  std::vector<ValueId> counterparts;
  for (const ValueId value : values) counterparts.push_back((*this)[value]);
  return counterparts;
}

ValueId GraphCopy::addValue(ValueId id, const Value& value) {
  if (value.input) {
    ids_[id] = graph_.addInput(nameFor(id), *value.input, value.constant);
  } else if (value.constant) {
    ids_[id] = graph_.addConstant(*value.constant, nameFor(id));
  } else {
    throw badArgument("'{}' is read before it is computed", value.name);
  }
  if (value.isVariable) graph_.markVariable(ids_[id]);
  return ids_[id];
}

std::vector<ValueId> GraphCopy::addNode(const Node& node, const std::vector<ValueId>& inputs) {
  std::vector<std::string> names;
  names.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) names.push_back(nameFor(output));
  Node changed = node;
  changed.inputs = inputs;
  std::vector<ValueId> outputs = graph_.addCopy(changed, inputs, std::move(names));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] != kNoValue) ids_[node.outputs[i]] = outputs[i];
  }
  return outputs;
}

void GraphCopy::addOutputs(std::span<const ValueId> outputs) {
  for (const ValueId output : outputs) graph_.addOutput((*this)[output], source_.values()[output].declared);
}

std::vector<bool> valuesBehind(const Graph& graph, std::span<const ValueId> outputs) {
  std::vector<bool> needed(graph.values().size());
  for (const ValueId output : outputs) needed[output] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!givesAnyOf(node, needed)) continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) needed[input] = true;
    }
  }
  return needed;
}

bool givesAnyOf(const Node& node, const std::vector<bool>& values) {
  return std::ranges::any_of(node.outputs, [&](ValueId output) { return values[output]; });
}

const NDArray& verifiedConstant(const Graph& graph, ValueId value) {
  const std::optional<NDArray>& constant = graph.values()[value].constant;
  if (!constant) throw badArgument("'{}' is not a constant", graph.values()[value].name);
  if (graph.weightSource()) graph.weightSource()->verify(*constant);
  return *constant;
}

}  // namespace sd::graph
