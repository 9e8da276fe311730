#pragma once

#include <forward_list>

#include "graph/signature.h"
#include "graph/weight_store.h"

namespace sd::graph {

/// A plan in the making: what runs, in which order, and on which memory. layOut() makes it and place() refines it.
struct Schedule {
  static constexpr int32_t kNone = -1;

  /// A value of the graph, under its ValueId, or an array that the planner added.
  struct Tensor {
    const TensorDesc* desc = nullptr;
    /// The contents, if they are known before the run. Otherwise they lie in `buffer`, from byte `offset` on.
    const NDArray* known = nullptr;
    int64_t offset = 0;
    int32_t buffer = kNone;
    /// For one of the model's constants, which must be read through the WeightStore.
    WeightId weight = kNoWeight;

    bool isConstant() const { return weight != kNoWeight; }
  };

  enum class Home : uint8_t { Arena, Input, Result };
  struct Buffer {
    int64_t bytes = 0;
    /// The tensor that it was made for.
    ValueId owner = kNoValue;
    Home home = Home::Arena;
    /// Which input or result.
    int32_t position = 0;
    /// Views were worked out from the owner's strides, so those can no longer change.
    bool hasViews = false;
  };

  struct Task {
    /// Null for a copy into a result.
    const Instruction* instruction;
    /// Runs the `copy` op on the instruction's behalf.
    bool isCopy;
    /// In `operands`, inputs first.
    uint32_t first;
    uint32_t inputCount;
    uint32_t outputCount;
  };

  std::span<const ValueId> inputsOf(const Task& task) const { return {operands.data() + task.first, task.inputCount}; }
  std::span<const ValueId> outputsOf(const Task& task) const {
    return {operands.data() + task.first + task.inputCount, task.outputCount};
  }
  Task makeTask(const Instruction* instruction, bool isCopy, std::span<const ValueId> inputs,
                std::span<const ValueId> outputs) {
    const auto first = static_cast<uint32_t>(operands.size());
    for (const ValueId id : inputs) operands.push_back(id);
    for (const ValueId id : outputs) operands.push_back(id);
    return {instruction, isCopy, first, static_cast<uint32_t>(inputs.size()), static_cast<uint32_t>(outputs.size())};
  }
  Task makeCopy(const Instruction* instruction, ValueId from, ValueId to) {
    return makeTask(instruction, true, {&from, 1}, {&to, 1});
  }

  ValueId addTensor(const Tensor& tensor) {
    tensors.push_back(tensor);
    return static_cast<ValueId>(tensors.size() - 1);
  }
  /// Gives a tensor a new buffer of its own.
  Buffer& allocate(ValueId id, const TensorDesc* desc) {
    tensors[id] = {.desc = desc, .buffer = static_cast<int32_t>(buffers.size())};
    return buffers.emplace_back(Buffer{desc->bytes(), id});
  }
  /// Equal descriptions get one address, so that they can be compared and hashed by it.
  const TensorDesc* intern(const TensorDesc& desc) { return &*descs.insert(desc).first; }

  std::vector<Tensor> tensors;
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;
  std::vector<ValueId> operands;
  std::unordered_set<TensorDesc, DescHash> descs;
  std::forward_list<NDArray> computed;
};

/// Fused instructions that no kernel takes at this shape.
using Refused = std::unordered_set<const Instruction*>;

/// Infers every type, computes what is known ahead of the run, and chooses strides. Views become no tasks.
Schedule layOut(const Program& program, WeightStore& weights, const Signature& signature, const Refused& refused);

/// Drops tasks that nothing reads, and moves buffers into the results and concatenations that they would be copied to.
/// Gives the tensor of each output.
std::vector<ValueId> place(Schedule& schedule, std::span<const Program::Output> outputs);

}  // namespace sd::graph
