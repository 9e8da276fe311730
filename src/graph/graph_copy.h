#pragma once

#include "graph/graph.h"

namespace sd::graph {

/// Builds a graph after another, piece by piece, so that any piece can be changed or left out. Values keep their names.
class GraphCopy {
 public:
  /// For a subgraph, `captured` are the outer values that the copy's captures stand for, if it matters.
  explicit GraphCopy(const Graph& source, std::span<const ValueId> captured = {});

  Graph& graph() { return graph_; }
  /// A value's counterpart. Inputs and constants are copied when they are first asked for.
  ValueId operator[](ValueId value);
  std::vector<ValueId> operator[](std::span<const ValueId> values);
  void set(ValueId value, ValueId counterpart) { ids_[value] = counterpart; }

  /// Copies an input or a constant, with this description instead of its own.
  ValueId addValue(ValueId id, const Value& value);
  /// Copies a node that reads and gives values of the source. It may differ from the source's own.
  void addNode(const Node& node) { addNode(node, (*this)[node.inputs]); }
  /// The same with inputs of the copy. An output that is kNoValue gets a fresh name.
  std::vector<ValueId> addNode(const Node& node, const std::vector<ValueId>& inputs);
  void addOutputs(std::span<const ValueId> outputs);

 private:
  std::string nameFor(ValueId value) const;

  const Graph& source_;
  Graph graph_;
  std::vector<ValueId> ids_;
};

/// For each value, whether `outputs` depend on it.
std::vector<bool> valuesBehind(const Graph& graph, std::span<const ValueId> outputs);
bool givesAnyOf(const Node& node, const std::vector<bool>& values);
/// A constant's elements, once its file has vouched for them.
const NDArray& verifiedConstant(const Graph& graph, ValueId value);

}  // namespace sd::graph
