#include "graph/program.h"

namespace sd::graph {
namespace {

uint32_t kindOf(const Node& node, bool decidesShapes, std::unordered_multimap<uint64_t, Instruction>& kinds) {
  const uint64_t hash = hashOf(*node.op, node.args);
  for (auto [match, end] = kinds.equal_range(hash); match != end; ++match) {
    const Instruction& known = match->second;
    if (known.node->op == node.op && identical(known.node->args, node.args) && known.decidesShapes == decidesShapes &&
        known.node->outputs.size() == node.outputs.size()) {
      return known.kind;
    }
  }
  const auto kind = static_cast<uint32_t>(kinds.size());
  kinds.emplace(hash, Instruction{&node, kind, decidesShapes});
  return kind;
}

}  // namespace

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
    instructions[n] = {&node, kindOf(node, decides, kinds), decides, analyse(node.unfused, kinds)};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && (node.op->readsForShape(i) || (decides && !node.op->ignoresContents))) {
        decidesShapes_[node.inputs[i]] = true;
      }
    }
  }
  return instructions;
}

}  // namespace sd::graph
