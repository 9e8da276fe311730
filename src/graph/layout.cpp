#include <cstdlib>

#include "graph/evaluate.h"
#include "graph/schedule.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

// A dense order in which `from` can be reshaped to `to`, as close to its present order as that allows: axes that merge
// must be neighbours, but the groups may lie in any order. A channel shuffle thus keeps channels innermost.
AxisOrder orderForReshape(const TensorDesc& from, const Shape& to) {
  if (from.length() != elementCount(to) || from.length() == 0) return axisOrder(from.rank());
  constexpr int64_t kOutermost = std::numeric_limits<int64_t>::max();
  Strides groupStep(from.shape.size(), kOutermost);
  int64_t fromCount = 1;
  int64_t toCount = 1;
  int64_t step = kOutermost;
  for (size_t axis = 0, first = 0, toAxis = 0; axis < from.shape.size(); ++axis) {
    fromCount *= from.shape[axis];
    while (toCount < fromCount) toCount *= to[toAxis++];
    if (from.shape[axis] > 1 && from.strides[axis] != 0) step = std::min(step, std::abs(from.strides[axis]));
    if (toCount != fromCount) continue;
    for (; first <= axis; ++first) groupStep[first] = step;
    step = kOutermost;
  }
  AxisOrder order = axisOrder(from.rank());
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-groupStep[axis], axis); });
  return order;
}

// Values that may be objects are kept from programs, so one arrives only if a loop changes the type that it carries.
void checkIsPlain(const TensorType* type) {
  if (type != nullptr && isObject(type->dtype)) throw badType("a value that began as numbers has become {}", *type);
}

// Exporters write many idle casts and gradients many idle sums, and where shapes are free no pass can know the types.
bool isIdle(const ops::OpCall& call, const TensorType& result) {
  return (&call.def == &ops::cast::kDef || &call.def == &ops::cast_like::kDef || &call.def == &ops::reduce_sum::kDef) &&
         isArithmetic(result.dtype) && result == call.input(0);
}

class Layout {
 public:
  Layout(const Program& program, WeightStore& weights, const Signature& signature, const Refused& refused)
      : program_(program), weights_(weights), refused_(refused) {
    constexpr size_t kUsualDistinct = 64;
    const size_t nodeCount = program.instructions().size();
    schedule_.tensors.reserve(program.valueCount() + 16);
    schedule_.tensors.resize(program.valueCount());
    schedule_.descs.reserve(kUsualDistinct);
    outcomes_.reserve(kUsualDistinct);
    schedule_.buffers.reserve(nodeCount);
    schedule_.tasks.reserve(nodeCount);
    schedule_.operands.reserve(4 * nodeCount);
    for (const Program::Constant& constant : program.constants()) {
      schedule_.tensors[constant.id] = {.desc = constant.desc, .known = constant.array, .weight = constant.weight};
    }
    for (size_t i = 0; i < signature.inputs().size(); ++i) addInput(i, signature.inputs()[i]);
  }

  Schedule run() && {
    for (const Instruction& instruction : program_.instructions()) visit(instruction);
    return std::move(schedule_);
  }

 private:
  // What an instruction does with given inputs. Models repeat their layers and their shape arithmetic, so most
  // instructions find theirs already worked out.
  struct Outcome {
    enum class Kind : uint8_t { Known, View, Task, Unfused };
    Kind kind = Kind::Task;
    /// For a view that needs other strides than its input has.
    const TensorDesc* copyTo = nullptr;
    SmallVector<Schedule::Tensor, 1> outputs;
  };
  using Key = SmallVector<uintptr_t>;
  struct KeyHash {
    size_t operator()(const Key& key) const {
      uint64_t hash = 0;
      for (const uintptr_t word : key) hash = mixHash(hash, word);
      return hash;
    }
  };

  void addInput(size_t position, const Signature::Input& input) {
    const ValueId id = program_.inputs()[position];
    if (input.contents) {
      schedule_.tensors[id] = {&input.contents->desc(), &*input.contents};
    } else if (input.given) {
      Schedule::Buffer& buffer = schedule_.allocate(id, schedule_.intern(input.desc));
      buffer.home = Schedule::Home::Input;
      buffer.position = static_cast<int32_t>(position);
    }
  }

  void visit(const Instruction& instruction) {
    if (!instruction.blocks.empty()) return takeBranch(instruction);
    const Outcome* outcome = refused_.contains(&instruction) ? nullptr : &findOutcome(instruction);
    if (outcome == nullptr || outcome->kind == Outcome::Kind::Unfused) {
      for (const Instruction& part : instruction.unfused) visit(part);
      return;
    }
    if (outcome->kind == Outcome::Kind::View) return addViews(instruction, *outcome);
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      schedule_.tensors[instruction.outputs[i]] = outcome->outputs[i];
      if (outcome->kind == Outcome::Kind::Task) schedule_.allocate(instruction.outputs[i], outcome->outputs[i].desc);
    }
    if (outcome->kind == Outcome::Kind::Task) {
      schedule_.tasks.push_back(schedule_.makeTask(&instruction, false, instruction.inputs, instruction.outputs));
    }
  }

  void takeBranch(const Instruction& branch) {
    const ops::Operand condition{schedule_.tensors[branch.inputs[0]].desc, contentsOf(branch.inputs[0])};
    bool holds = false;
    try {
      holds = truthOf(ops::OpCall{*branch.op, branch.node->args, {&condition, 1}}.value(0));
    } catch (const Error& error) {
      throw error.within(toString(*branch.node));
    }
    const Block& block = branch.blocks[holds ? 0 : 1];
    for (const Instruction& part : block.instructions) visit(part);
    for (size_t i = 0; i < block.outputs.size(); ++i) {
      const Schedule::Tensor& tensor = schedule_.tensors[branch.outputs[i]] = schedule_.tensors[block.outputs[i]];
      if (tensor.buffer != Schedule::kNone) schedule_.buffers[tensor.buffer].hasViews = true;
    }
  }

  void addViews(const Instruction& instruction, const Outcome& outcome) {
    ValueId source = instruction.inputs[0];
    if (outcome.copyTo != nullptr) {
      source = schedule_.addTensor({});
      schedule_.allocate(source, outcome.copyTo);
      schedule_.tasks.push_back(schedule_.makeCopy(&instruction, instruction.inputs[0], source));
    }
    const Schedule::Tensor base = schedule_.tensors[source];
    // Only an idle op has a view of a known value as its outcome.
    if (base.known != nullptr) {
      schedule_.tensors[instruction.outputs[0]] = base;
      return;
    }
    schedule_.buffers[base.buffer].hasViews = true;
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      const Schedule::Tensor& view = outcome.outputs[i];
      schedule_.tensors[instruction.outputs[i]] = {view.desc, nullptr, base.offset + view.offset, base.buffer};
    }
  }

  const Outcome& findOutcome(const Instruction& instruction) {
    const auto isKnown = [&](ValueId id) { return id == kNoValue || schedule_.tensors[id].known != nullptr; };
    const bool allKnown = instruction.op->view != nullptr && !instruction.inputs.empty()
                              ? isKnown(instruction.inputs[0])
                              : std::ranges::all_of(instruction.inputs, isKnown);
    Key key{instruction.kind};
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const Schedule::Tensor tensor =
          instruction.inputs[i] == kNoValue ? Schedule::Tensor{} : schedule_.tensors[instruction.inputs[i]];
      const bool byContents = instruction.op->readsForShape(i) || (allKnown && !instruction.op->ignoresContents);
      // The low bit tells an array from its description, which has the same address.
      key.push_back(byContents ? reinterpret_cast<uintptr_t>(tensor.known) + 1
                               : reinterpret_cast<uintptr_t>(tensor.desc));
    }
    const auto found = outcomes_.find(key);
    if (found != outcomes_.end()) return found->second;
    Outcome outcome{Outcome::Kind::Unfused};
    try {
      outcome = decide(instruction, allKnown);
    } catch (const Error& error) {
      if (instruction.unfused.empty()) throw error.within(toString(*instruction.node));
    }
    return outcomes_.emplace(key, outcome).first->second;
  }

  const NDArray* contentsOf(ValueId id) {
    const Schedule::Tensor& tensor = schedule_.tensors[id];
    return tensor.isConstant() ? &weights_.aligned(tensor.weight) : tensor.known;
  }

  Outcome decide(const Instruction& instruction, bool allKnown) {
    const Node& node = *instruction.node;
    const ops::OpDef& op = *node.op;
    SmallVector<ops::Operand> operands(instruction.inputs.size());
    bool small = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      const ValueId id = instruction.inputs[i];
      if (id == kNoValue) continue;
      operands[i] = {schedule_.tensors[id].desc, op.readsForShape(i) ? contentsOf(id) : nullptr};
      small = small && operands[i].desc->length() <= kSmallElements;
    }
    const ops::OpCall call{op, node.args, operands};
    const ops::TensorTypes types = inferNode(node, call);
    for (const TensorType& type : types) small = small && type.length() <= kSmallElements;
    for (const ops::Operand& operand : operands) checkIsPlain(operand.desc);
    for (const TensorType& type : types) checkIsPlain(&type);

    Outcome outcome;
    const bool isWorthKnowing = instruction.decidesShapes || small || op.view != nullptr;
    if (!op.isRandom && (op.ignoresContents || (allKnown && isWorthKnowing))) {
      for (size_t i = 0; i < operands.size() && !op.ignoresContents; ++i) {
        if (call.has(i)) operands[i].value = contentsOf(instruction.inputs[i]);
      }
      outcome.kind = Outcome::Kind::Known;
      for (const NDArray& result : evaluate(call, types, program_.options())) {
        outcome.outputs.push_back({schedule_.intern(result.desc()), &schedule_.computed.emplace_front(result)});
      }
    } else if (isIdle(call, types[0])) {
      outcome.kind = Outcome::Kind::View;
      outcome.outputs.push_back({operands[0].desc});
    } else if (op.view != nullptr) {
      outcome.kind = Outcome::Kind::View;
      const TensorDesc& input = call.input(0);
      for (int attempt = 0; !tryViews(call, types, outcome); ++attempt) {
        if (attempt == 2) throw unsupported("cannot view a dense {}", input);
        const AxisOrder order = attempt == 0 ? orderForReshape(input, types[0].shape) : axisOrder(input.rank());
        operands[0].desc = outcome.copyTo = schedule_.intern(TensorDesc::dense(input, order));
      }
    } else {
      for (const TensorType& type : types) outcome.outputs.push_back({schedule_.intern(preferredLayout(call, type))});
    }
    return outcome;
  }

  bool tryViews(const ops::OpCall& call, const ops::TensorTypes& types, Outcome& outcome) {
    outcome.outputs.clear();
    for (const TensorType& type : types) {
      const std::optional<ops::View> view = call.def.view(call, type, static_cast<int>(outcome.outputs.size()));
      if (!view) return false;
      const int64_t offset = type.length() == 0 ? 0 : view->offset * sizeOf(type.dtype);
      outcome.outputs.push_back({.desc = schedule_.intern({type, view->strides}), .offset = offset});
    }
    return true;
  }

  const Program& program_;
  WeightStore& weights_;
  const Refused& refused_;
  Schedule schedule_;
  std::unordered_map<Key, Outcome, KeyHash> outcomes_;
};

}  // namespace

Schedule layOut(const Program& program, WeightStore& weights, const Signature& signature, const Refused& refused) {
  return Layout(program, weights, signature, refused).run();
}

}  // namespace sd::graph
