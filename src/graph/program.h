#pragma once

#include <unordered_set>

#include "graph/hash.h"
#include "graph/rewriter.h"

namespace sd::graph {

/// A node, with what the planner needs to know of it on every shape. A run leaves the caches cold for the next
/// plan, so all that a repeated layer needs lies here, in order, and the node itself is not read.
struct Instruction {
  const Node* node;
  const ops::OpDef* op;
  SmallVector<ValueId, 4> inputs;
  SmallVector<ValueId, 2> outputs;
  /// Shared by instructions that give equal results on equal inputs.
  uint32_t kind;
  /// A shape depends on its results, so it is computed while planning.
  bool decidesShapes;
  std::vector<Instruction> unfused;
};

/// A rewritten graph: the part of a model that holds for every input shape.
class Program {
 public:
  Program(Rewriter::Result rewritten, const ops::KernelOptions& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  const ConstantFactors& factors() const { return factors_; }
  const ops::KernelOptions& options() const { return options_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }
  /// Whether a shape depends on the value's contents.
  bool decidesShapes(ValueId value) const { return decidesShapes_[value]; }

  struct Constant {
    ValueId id;
    const NDArray* array;
    /// Equal descriptions have one address.
    const TensorDesc* desc;
  };
  /// Inputs' defaults are among them.
  const std::vector<Constant>& constants() const { return constants_; }

 private:
  class Kinds;
  std::vector<Instruction> analyse(const std::vector<Node>& nodes, Kinds& kinds);

  Graph graph_;
  ConstantFactors factors_;
  ops::KernelOptions options_;
  std::vector<bool> decidesShapes_;
  std::vector<Instruction> instructions_;
  std::unordered_set<TensorDesc, DescHash> descs_;
  std::vector<Constant> constants_;
};

}  // namespace sd::graph
