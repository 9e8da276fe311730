#include "graph/stages.h"

#include <map>

#include "graph/evaluate.h"

namespace sd::graph {
namespace {

// Each instruction gets the lowest level that its inputs allow, so that parallel paths share their stages. An even
// level becomes one program, and an odd level a run of direct nodes.
constexpr int kBeforeAll = -1;
// Of a value within the instruction that is being placed.
constexpr int kWithin = -2;

// Plans can be keyed on such an input without cost, and it spares a cut.
bool isSmallSetting(const Value& value) {
  if (value.constant) return value.constant->lengthOf() <= kSmallElements;
  const std::optional<TensorType> type = value.input ? value.input->fixed() : std::nullopt;
  return type && !isFloating(type->dtype) && type->length() <= 8;
}

class Cutter {
 public:
  Cutter(Lowered& lowered, const WeightStore& weights, const ops::KernelOptions& options)
      : lowered_(lowered), weights_(weights), options_(options), facts_(lowered.values.size()) {
    for (size_t id = 0; id < facts_.size(); ++id) facts_[id].isEarly = lowered.values[id].isConstant();
    for (const ValueId id : lowered.main.inputs) facts_[id].isEarly = isSmallSetting(*lowered.values[id].value);
  }

  Stages run(ResultLayout layout) && {
    Block& main = lowered_.main;
    std::vector<Group> groups = group(main);
    const auto isObject = [&](ValueId id) { return lowered_.values[id].mayBeObject; };
    if (groups.size() > 1 || (!groups.empty() && groups[0].isDirect) || std::ranges::any_of(main.inputs, isObject) ||
        std::ranges::any_of(main.outputs, isObject)) {
      result_.main = makeRoutine(main, std::move(groups));
      return std::move(result_);
    }
    std::vector<Program::Output> outputs;
    Stage& stage = result_.main.stages.emplace_back(Stage{.number = result_.count++});
    for (const ValueId id : main.outputs) {
      stage.modelOutputs.push_back(static_cast<int>(outputs.size()));
      outputs.push_back({id, layout == ResultLayout::Dense});
    }
    groups.resize(1);
    stage.program = std::make_unique<Program>(lowered_, weights_, options_, std::move(groups[0].instructions),
                                              main.inputs, std::move(outputs));
    result_.only = &stage;
    return std::move(result_);
  }

 private:
  struct Facts {
    /// The block that gives the value; only there does its level count.
    const Block* block = nullptr;
    int level = kBeforeAll;
    /// It follows from shapes and constants, so the planner can compute it.
    bool isEarly = false;
    Register home = kNoValue;
  };
  struct Group {
    bool isDirect = false;
    std::vector<Instruction> instructions;
  };
  using Levels = std::map<int, std::vector<Instruction>>;

  int levelOf(ValueId id, const Block& block) const {
    return facts_[id].block == &block ? facts_[id].level : kBeforeAll;
  }

  std::vector<Group> group(Block& block) {
    for (const ValueId id : block.inputs) facts_[id].block = &block;
    Levels levels;
    for (Instruction& instruction : block.instructions) place(std::move(instruction), block, levels);
    block.instructions = {};
    std::vector<Group> groups;
    for (auto& [level, instructions] : levels) {
      if (level % 2 == 0) {
        groups.push_back({false, std::move(instructions)});
        continue;
      }
      for (Instruction& instruction : instructions)
        groups.emplace_back(Group{true}).instructions.push_back(std::move(instruction));
    }
    return groups;
  }

  void place(Instruction instruction, const Block& block, Levels& levels) {
    int level = 0;
    const bool isPlanned = fitsInAProgram(instruction, block, level);
    if (!isPlanned && !instruction.unfused.empty()) {
      for (Instruction& part : instruction.unfused) place(std::move(part), block, levels);
      return;
    }
    if (!isPlanned) {
      level = kBeforeAll;
      forEachRead(instruction, [&](ValueId id) { level = std::max(level, levelOf(id, block)); });
      level |= 1;
    }
    for (const ValueId id : instruction.outputs) facts_[id] = {&block, level, isPlanned && facts_[id].isEarly};
    levels[level].push_back(std::move(instruction));
  }

  // Raises `level` to the first program that can hold the instruction, and notes which of its outputs are early.
  bool fitsInAProgram(const Instruction& instruction, const Block& block, int& level) {
    const auto allFit = [&](const std::vector<Instruction>& parts) {
      return std::ranges::all_of(parts, [&](const Instruction& part) { return fitsInAProgram(part, block, level); });
    };
    const auto read = [&](ValueId id) { level = std::max(level, (levelOf(id, block) + 1) & ~1); };
    if (instruction.isDirect || !allFit(instruction.unfused)) return false;
    const ops::OpDef& op = *instruction.op;
    bool isEarly = !op.isRandom;
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const ValueId id = instruction.inputs[i];
      if (id == kNoValue) continue;
      read(id);
      if (facts_[id].isEarly) continue;
      // A branch on data is a stage of its own, or else each path through several would need its own plan.
      if (!instruction.blocks.empty() || (op.readsForShape(i) && levelOf(id, block) == kWithin)) return false;
      if (op.readsForShape(i)) level = std::max(level, (levelOf(id, block) + 2) & ~1);
      isEarly = isEarly && (op.readsForShape(i) || op.ignoresContents);
    }
    for (const ValueId id : instruction.outputs) facts_[id] = {&block, kWithin, isEarly};
    for (const Block& branch : instruction.blocks) {
      if (!allFit(branch.instructions)) return false;
      for (size_t i = 0; i < branch.outputs.size(); ++i) {
        read(branch.outputs[i]);
        facts_[instruction.outputs[i]].isEarly &= facts_[branch.outputs[i]].isEarly;
      }
    }
    return true;
  }

  Register registerOf(ValueId id) {
    if (id == kNoValue) return kNoValue;
    if (facts_[id].home == kNoValue) {
      facts_[id].home = static_cast<Register>(result_.fallbacks.size());
      result_.fallbacks.push_back(lowered_.values[id].weight);
    }
    return facts_[id].home;
  }

  std::vector<Register> registersOf(std::span<const ValueId> ids) {
    std::vector<Register> registers;
    for (const ValueId id : ids) registers.push_back(registerOf(id));
    return registers;
  }

  static void listWritten(const std::vector<Instruction>& instructions, std::unordered_set<ValueId>& written) {
    for (const Instruction& instruction : instructions) {
      written.insert(instruction.outputs.begin(), instruction.outputs.end());
      listWritten(instruction.unfused, written);
      for (const Block& block : instruction.blocks) {
        written.insert(block.inputs.begin(), block.inputs.end());
        listWritten(block.instructions, written);
      }
    }
  }

  // What a group reads from outside itself, each value once.
  std::vector<ValueId> inputsOf(const Group& group) const {
    std::unordered_set<ValueId> seen;
    listWritten(group.instructions, seen);
    std::vector<ValueId> inputs;
    for (const Instruction& instruction : group.instructions) {
      forEachRead(instruction, [&](ValueId id) {
        if (!lowered_.values[id].isConstant() && seen.insert(id).second) inputs.push_back(id);
      });
    }
    return inputs;
  }

  // Backwards, so that each stage knows what is read after it.
  Routine makeRoutine(const Block& block, std::vector<Group> groups) {
    Routine routine{registersOf(block.inputs), std::vector<Stage>(groups.size()), registersOf(block.outputs)};
    for (Stage& stage : routine.stages) stage.number = result_.count++;
    std::unordered_set<ValueId> readLater;
    const auto noteRead = [&](ValueId id, std::vector<Register>& released) {
      if (readLater.insert(id).second && facts_[id].block == &block) released.push_back(registerOf(id));
    };
    for (const ValueId id : block.outputs) noteRead(id, routine.released);
    for (size_t i = groups.size(); i-- > 0;) {
      Stage& stage = routine.stages[i];
      const std::vector<ValueId> inputs = inputsOf(groups[i]);
      if (groups[i].isDirect) {
        makeDirect(stage, groups[i].instructions[0]);
        for (const ValueId id : groups[i].instructions[0].outputs) noteRead(id, stage.released);
      } else {
        makeProgram(stage, std::move(groups[i].instructions), inputs, readLater);
      }
      for (const ValueId id : inputs) noteRead(id, stage.released);
    }
    for (const ValueId id : block.inputs) noteRead(id, routine.released);
    return routine;
  }

  void makeDirect(Stage& stage, Instruction& instruction) {
    stage.node = instruction.node;
    stage.inputs = registersOf(instruction.inputs);
    stage.outputs = registersOf(instruction.outputs);
    for (Block& block : instruction.blocks) stage.routines.push_back(makeRoutine(block, group(block)));
  }

  void makeProgram(Stage& stage, std::vector<Instruction> instructions, const std::vector<ValueId>& inputs,
                   const std::unordered_set<ValueId>& readLater) {
    const std::vector<ValueId>& results = lowered_.main.outputs;
    std::vector<Program::Output> outputs;
    for (const Instruction& instruction : instructions) {
      for (const ValueId id : instruction.outputs) {
        if (!readLater.contains(id)) continue;
        const auto result = std::ranges::find(results, id);
        outputs.push_back({id, result != results.end()});
        stage.modelOutputs.push_back(result != results.end() ? static_cast<int>(result - results.begin()) : -1);
        stage.outputs.push_back(registerOf(id));
      }
    }
    stage.inputs = registersOf(inputs);
    stage.program =
        std::make_unique<Program>(lowered_, weights_, options_, std::move(instructions), inputs, std::move(outputs));
  }

  Lowered& lowered_;
  const WeightStore& weights_;
  const ops::KernelOptions& options_;
  std::vector<Facts> facts_;
  Stages result_;
};

}  // namespace

Stages cutIntoStages(Lowered& lowered, const WeightStore& weights, const ops::KernelOptions& options,
                     ResultLayout layout) {
  return Cutter(lowered, weights, options).run(layout);
}

}  // namespace sd::graph
