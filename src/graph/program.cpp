#include "graph/program.h"

namespace sd::graph {

class Program::Kinds {
 public:
  uint32_t of(const Node& node, bool decidesShapes) {
    const uint64_t hash = hashOf(*node.op, node.args);
    for (auto [match, end] = known_.equal_range(hash); match != end; ++match) {
      const auto& [other, decides, kind] = match->second;
      if (other->op == node.op && identical(other->args, node.args) && decides == decidesShapes &&
          other->outputs.size() == node.outputs.size() && other->unfused.empty() == node.unfused.empty()) {
        return kind;
      }
    }
    const auto kind = static_cast<uint32_t>(known_.size());
    known_.emplace(hash, Example{&node, decidesShapes, kind});
    return kind;
  }

 private:
  struct Example {
    const Node* node;
    bool decidesShapes;
    uint32_t kind;
  };
  std::unordered_multimap<uint64_t, Example> known_;
};

Program::Program(Rewriter::Result rewritten, const ops::KernelOptions& options)
    : graph_(std::move(rewritten.graph)),
      factors_(std::move(rewritten.factors)),
      options_(options),
      decidesShapes_(graph_.values().size()) {
  Kinds kinds;
  instructions_ = analyse(graph_.nodes(), kinds);
  for (ValueId id = 0; static_cast<size_t>(id) < graph_.values().size(); ++id) {
    const std::optional<NDArray>& array = graph_.values()[id].constant;
    if (array) constants_.push_back({id, &*array, &*descs_.insert(array->desc()).first});
  }
}

// Walks backwards, so that the need to know a value spreads to its ancestors.
std::vector<Instruction> Program::analyse(const std::vector<Node>& nodes, Kinds& kinds) {
  std::vector<Instruction> instructions(nodes.size());
  for (size_t n = nodes.size(); n-- > 0;) {
    const Node& node = nodes[n];
    const bool decides = std::ranges::any_of(node.outputs, [&](ValueId output) { return decidesShapes(output); });
    instructions[n] = {&node,
                       node.op,
                       {node.inputs.begin(), node.inputs.end()},
                       {node.outputs.begin(), node.outputs.end()},
                       kinds.of(node, decides),
                       decides,
                       analyse(node.unfused, kinds)};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && (node.op->readsForShape(i) || (decides && !node.op->ignoresContents))) {
        decidesShapes_[node.inputs[i]] = true;
      }
    }
  }
  return instructions;
}

}  // namespace sd::graph
