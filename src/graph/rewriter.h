#pragma once

#include <list>
#include <span>

#include "array/function_ref.h"
#include "graph/graph.h"
#include "ops/declarable/kernel_options.h"

namespace sd::graph {

/// Constants that stand for their array times a factor that broadcasts to it. The product is made only while it is
/// being packed, so folding a scale into large weights keeps no second copy of them.
using ConstantFactors = std::unordered_map<ValueId, NDArray>;

/// A graph in the form that passes edit. Every edit keeps the nodes in running order, and costs no more than the size
/// of the nodes that it touches.
class Rewriter {
 public:
  Rewriter(Graph graph, std::vector<ValueId> outputs, const ops::KernelOptions& options);

  struct Result {
    Graph graph;
    ConstantFactors factors;
  };
  Result finish() &&;

  const ops::KernelOptions& options() const { return options_; }

  /// In running order. `visit` may edit or remove its node and earlier ones.
  void forEachNode(FunctionRef<void(Node&)> visit);
  /// From last to first. `visit` may remove only its own node.
  void forEachNodeBackwards(FunctionRef<void(Node&)> visit);

  size_t valueCount() const { return facts_.size(); }
  const Value& value(ValueId id) const { return graph_.values_[id]; }
  const std::string& nameOf(ValueId value) const { return graph_.values_[value].name; }
  /// Null for inputs, constants and kNoValue.
  Node* producer(ValueId value) const;
  /// The producer, if it is an `op` and nothing but one node input reads the value.
  Node* soleUseOf(const ops::OpDef& op, ValueId value) const;
  /// The node behind the value's only use; null if there are more, or the value is an output.
  Node* soleConsumer(ValueId value) const;
  /// False for an output, too.
  bool hasExactlyUses(ValueId value, int count) const { return facts_[value].uses == count && !facts_[value].pinned; }
  bool isUsed(ValueId value) const { return facts_[value].uses > 0 || facts_[value].pinned; }

  /// A constant's description, without touching its elements; null for any other value.
  const TensorDesc* constantDesc(ValueId value) const;
  /// A constant, with its elements verified; null for any other value, and for a scaled constant.
  const NDArray* constant(ValueId value) const;
  /// The same without verifying, for making views.
  const NDArray* unreadConstant(ValueId value) const;

  /// Known for constants, and after constant folding for whatever follows from inputs of fixed shape. Else null.
  const TensorType* typeOf(ValueId value) const;
  void setType(ValueId value, const TensorType& type);
  /// -1 if it is not known.
  int rankOf(ValueId value) const { return facts_[value].rank; }
  void setRank(ValueId value, int rank) { facts_[value].rank = rank; }

  /// Packed weights are stored in files under a constant's name, so `name` must determine the contents.
  ValueId addConstant(NDArray value, const std::string& name);
  /// The constant `weights` times `factor`; see ConstantFactors. Only for inputs that kernels pack or read as they run.
  ValueId addScaledConstant(ValueId weights, const NDArray& factor, const std::string& name);
  /// Adds a node with one output.
  ValueId insertBefore(const Node& position, const ops::OpDef& op, std::vector<ValueId> inputs,
                       const ops::OpArgs& args);
  /// Makes `node` compute the same outputs in another way, which must hold for every shape.
  void change(Node& node, const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args);
  /// Removes a node whose outputs are unused, replaced or constant.
  void remove(Node& node);
  void makeConstant(ValueId value, NDArray array);
  /// Later nodes read `replacement` instead, from their next visit by forEachNode() on.
  void replaceUses(ValueId value, ValueId replacement);

  /// Puts the nodes of one of a node's subgraphs in its place, and visits them as forEachNode() would.
  void inlineSubgraph(Node& node, size_t index, FunctionRef<void(Node&)> visit);

  /// Whether nothing outside `parts` reads a value that they make, apart from the last one's outputs.
  bool isSelfContained(std::span<Node* const> parts) const;
  /// If `parts`, in running order, are self-contained, replaces them with one node at the last one's place, and keeps
  /// them as its Node::unfused. Returns that node, or null.
  Node* fuse(const std::vector<Node*>& parts, const ops::OpDef& op, std::vector<ValueId> inputs,
             const ops::OpArgs& args);

 private:
  using Position = std::list<Node>::iterator;
  struct Facts {
    std::optional<Position> producer;
    int uses = 0;
    /// The first outputs of the nodes behind all uses, xored together: with one use, that names the consumer.
    ValueId consumers = 0;
    /// An output, or read by unfused nodes alone.
    bool pinned = false;
    ValueId replacement = kNoValue;
    int rank = -1;
    std::unique_ptr<TensorType> type;
  };

  ValueId addValue(Value value);
  Position positionOf(const Node& node) const;
  void countUses(const Node& node, int change);
  void applyReplacements(Node& node) const;
  void releaseIfUnused(ValueId value);

  Graph graph_;
  const ops::KernelOptions& options_;
  std::list<Node> nodes_;
  std::vector<Facts> facts_;
  ConstantFactors factors_;
};

}  // namespace sd::graph
