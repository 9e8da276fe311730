#include "graph/lowered.h"

#include "graph/passes/passes.h"
#include "ops/declarable/control.h"
#include "ops/declarable/typing.h"

namespace sd::graph {
namespace {

class Lowering {
 public:
  Lowering(const ModelOptions& options, WeightStore& weights) : options_(options), weights_(weights) {}

  Lowered run(Graph graph, std::vector<ValueId> outputs) && {
    Scope scope = enter(Rewriter(std::move(graph), std::move(outputs), options_.kernels), {}, {});
    for (const ValueId id : scope.graph.inputs()) {
      const ValueType type = scope.graph.values()[id].input.value_or(ValueType{});
      result_.values[scope.ids[id]].mayBeObject = isObject(type.dtype) || type.isSequence || type.isOptional;
    }
    result_.main = lowerBlock(scope);
    return std::move(result_);
  }

 private:
  struct Scope {
    const Graph& graph;
    /// The new number of each of the graph's values.
    std::vector<ValueId> ids;
    /// Keeps the names of weights apart from those in other subgraphs.
    std::string path;
  };

  Scope enter(Rewriter rewriter, std::span<const ValueId> captured, std::string path) {
    options_.optimize ? optimize(rewriter, options_.device) : removeDeadCode(rewriter);
    Rewriter::Result rewritten = std::move(rewriter).finish();
    const Graph& graph = result_.graphs.emplace_back(std::move(rewritten.graph));
    std::vector<ValueId> ids(graph.values().size(), kNoValue);
    for (size_t i = 0; i < captured.size(); ++i) ids[graph.captures()[i]] = captured[i];
    for (ValueId id = 0; id < std::ssize(ids); ++id) {
      if (ids[id] != kNoValue) continue;
      const Value& value = graph.values()[id];
      ids[id] = static_cast<ValueId>(result_.values.size());
      Lowered::Entry& entry = result_.values.emplace_back(Lowered::Entry{&value});
      if (!value.constant) continue;
      const auto factor = rewritten.factors.find(id);
      entry.weight = weights_.add(*value.constant, factor != rewritten.factors.end() ? &factor->second : nullptr,
                                  path + value.name, graph.weightSource().get());
      entry.mayBeObject = isObject(value.constant->dataType());
    }
    return {graph, std::move(ids), std::move(path)};
  }

  Block lowerBlock(const Scope& scope) {
    Block block;
    for (const ValueId id : scope.graph.inputs()) block.inputs.push_back(scope.ids[id]);
    block.instructions.reserve(scope.graph.nodes().size());
    for (const Node& node : scope.graph.nodes()) block.instructions.push_back(lowerNode(node, scope));
    for (const ValueId id : scope.graph.outputs()) block.outputs.push_back(scope.ids[id]);
    return block;
  }

  Instruction lowerNode(const Node& node, const Scope& scope) {
    Instruction instruction{&node, node.op};
    for (const ValueId id : std::span(node.inputs).first(ownInputCount(node))) {
      instruction.inputs.push_back(id == kNoValue ? id : scope.ids[id]);
    }
    for (const ValueId id : node.outputs) instruction.outputs.push_back(scope.ids[id]);
    for (const Node& part : node.unfused) instruction.unfused.push_back(lowerNode(part, scope));
    for (size_t i = 0; i < node.subgraphs.size(); ++i)
      instruction.blocks.push_back(lowerSubgraph(instruction, i, scope));
    if (node.unfused.empty()) traceObjects(instruction);
    return instruction;
  }

  Block lowerSubgraph(const Instruction& control, size_t index, const Scope& outer) {
    const Node& node = *control.node;
    Graph copy = *node.subgraphs[index];
    if (!copy.weightSource()) copy.setWeightSource(outer.graph.weightSource());
    const std::vector<ValueId> captures = copy.captures();
    Rewriter rewriter(std::move(copy), node.subgraphs[index]->outputs(), options_.kernels);
    std::vector<ValueId> captured;
    for (const ValueId id : capturedBy(node, index)) {
      const Lowered::Entry& entry = result_.values[outer.ids[id]];
      if (entry.isConstant()) rewriter.makeConstant(captures[captured.size()], weights_.original(entry.weight));
      captured.push_back(outer.ids[id]);
    }
    const std::string& name = outer.graph.values()[node.outputs[0]].name;
    const Scope scope = enter(std::move(rewriter), captured, formatText("{}{}|{}|", outer.path, name, index));
    // A body's inputs line up with the op's.
    for (size_t i = control.op == &ops::loop::kDef ? 2 : 0; i < scope.graph.inputs().size(); ++i) {
      result_.values[scope.ids[scope.graph.inputs()[i]]].mayBeObject = mayBeObject(control.inputs[i]);
    }
    return lowerBlock(scope);
  }

  bool mayBeObject(ValueId id) const { return id != kNoValue && result_.values[id].mayBeObject; }

  // Types are not known yet, so this follows strings and sequences from where they start, up to the first op that
  // would refuse them.
  void traceObjects(Instruction& instruction) {
    const ops::OpDef& op = *instruction.op;
    const auto anyObject = [&](const auto& ids) {
      return std::ranges::any_of(ids, [&](ValueId id) { return mayBeObject(id); });
    };
    const ops::ElementUse use = op.elementUse();
    const bool meets =
        use != ops::ElementUse::Computes && use != ops::ElementUse::Narrow && anyObject(instruction.inputs);
    bool gives = meets && use != ops::ElementUse::Compares && (!op.ignoresContents || &op == &ops::zero_of_type::kDef);
    for (const Block& block : instruction.blocks) gives = gives || anyObject(block.outputs);
    gives = gives ||
            (instruction.blocks.empty() ? givesObjects(op, instruction.node->args) : &op == &ops::sequence_map::kDef);
    const bool mayBeFolded = &op == &ops::branch::kDef && !instruction.blocks.empty();
    instruction.isDirect = meets || gives || (op.compute != nullptr && !mayBeFolded);
    for (const ValueId id : instruction.outputs) result_.values[id].mayBeObject = gives;
  }

  const ModelOptions& options_;
  WeightStore& weights_;
  Lowered result_;
};

}  // namespace

Lowered lower(Graph graph, std::vector<ValueId> outputs, const ModelOptions& options, WeightStore& weights) {
  if (!graph.captures().empty()) throw badArgument("a graph that captures values can run only as a subgraph");
  return Lowering(options, weights).run(std::move(graph), std::move(outputs));
}

}  // namespace sd::graph
