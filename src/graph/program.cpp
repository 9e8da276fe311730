#include "graph/program.h"

#include <ranges>

namespace sd::graph {
namespace {

void renumberAll(std::vector<Instruction>& instructions, FunctionRef<void(ValueId&)> renumber) {
  for (Instruction& instruction : instructions) {
    for (ValueId& id : instruction.inputs) renumber(id);
    for (ValueId& id : instruction.outputs) renumber(id);
    renumberAll(instruction.unfused, renumber);
    for (Block& block : instruction.blocks) {
      renumberAll(block.instructions, renumber);
      for (ValueId& id : block.outputs) renumber(id);
    }
  }
}

}  // namespace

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

Program::Program(const Lowered& lowered, const WeightStore& weights, const ops::KernelOptions& options,
                 std::vector<Instruction> instructions, std::vector<ValueId> inputs, std::vector<Output> outputs)
    : options_(options),
      instructions_(std::move(instructions)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {
  std::unordered_map<ValueId, ValueId> own(3 * instructions_.size());
  const auto renumber = [&](ValueId& id) {
    if (id == kNoValue) return;
    const Lowered::Entry& entry = lowered.values[id];
    const auto [found, isNew] = own.try_emplace(id, static_cast<ValueId>(names_.size()));
    id = found->second;
    if (!isNew) return;
    names_.push_back(&entry.value->name);
    if (entry.weight == kNoWeight) return;
    const NDArray& array = weights.original(entry.weight);
    constants_.push_back({id, entry.weight, &array, &*descs_.insert(array.desc()).first});
  };
  for (ValueId& id : inputs_) renumber(id);
  renumberAll(instructions_, renumber);
  for (Output& output : outputs_) renumber(output.id);
  decidesShapes_.resize(names_.size());
  Kinds kinds;
  analyse(instructions_, kinds);
}

// Walks backwards, so that the need to know a value spreads to its ancestors.
void Program::analyse(std::vector<Instruction>& instructions, Kinds& kinds) {
  for (Instruction& instruction : std::views::reverse(instructions)) {
    const bool decides = std::ranges::any_of(instruction.outputs, [&](ValueId id) { return decidesShapes(id); });
    instruction.decidesShapes = decides;
    instruction.kind = kinds.of(*instruction.node, decides);
    analyse(instruction.unfused, kinds);
    for (Block& block : instruction.blocks) {
      for (size_t i = 0; i < block.outputs.size(); ++i) {
        if (decidesShapes(instruction.outputs[i])) decidesShapes_[block.outputs[i]] = true;
      }
      analyse(block.instructions, kinds);
    }
    const bool needsAll = !instruction.blocks.empty() || (decides && !instruction.op->ignoresContents);
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const ValueId id = instruction.inputs[i];
      if (id != kNoValue && (needsAll || instruction.op->readsForShape(i))) decidesShapes_[id] = true;
    }
  }
}

}  // namespace sd::graph
