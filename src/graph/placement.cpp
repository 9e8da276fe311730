#include <ranges>

#include "graph/schedule.h"
#include "ops/declarable/assembly.h"

namespace sd::graph {
namespace {

using Home = Schedule::Home;
using Task = Schedule::Task;
using Tensor = Schedule::Tensor;

bool fillsItsBuffer(const Schedule& schedule, const Tensor& tensor) {
  if (tensor.buffer == Schedule::kNone) return false;
  const Schedule::Buffer& buffer = schedule.buffers[tensor.buffer];
  return buffer.home == Home::Arena && tensor.offset == 0 && tensor.desc->bytes() == buffer.bytes;
}

std::vector<ValueId> placeResults(Schedule& schedule, std::span<const Program::Output> outputs) {
  std::vector<ValueId> results(outputs.size());
  // Dense outputs go first, since each must own its buffer.
  for (const bool isDense : {true, false}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].isDense != isDense) continue;
      ValueId& result = results[i] = outputs[i].id;
      const Tensor tensor = schedule.tensors[result];
      if (isDense && (!fillsItsBuffer(schedule, tensor) || !tensor.desc->isDense())) {
        result = schedule.addTensor({});
        schedule.allocate(result, schedule.intern(TensorDesc::dense(*tensor.desc)));
        schedule.tasks.push_back(schedule.makeCopy(nullptr, outputs[i].id, result));
      }
      const int32_t buffer = schedule.tensors[result].buffer;
      if (buffer == Schedule::kNone || schedule.buffers[buffer].home != Home::Arena) continue;
      schedule.buffers[buffer].home = Home::Result;
      schedule.buffers[buffer].position = static_cast<int32_t>(i);
    }
  }
  return results;
}

// Such tasks feed only a shape, or only the parts of a fused node.
void dropUnreadTasks(Schedule& schedule) {
  std::vector<bool> isRead(schedule.buffers.size());
  const auto isNeeded = [&](ValueId id) {
    const Tensor& tensor = schedule.tensors[id];
    return (isRead[tensor.buffer] || schedule.buffers[tensor.buffer].home == Home::Result) && tensor.desc->length() > 0;
  };
  auto kept = schedule.tasks.end();
  for (auto task = schedule.tasks.rbegin(); task != schedule.tasks.rend(); ++task) {
    if (std::ranges::none_of(schedule.outputsOf(*task), isNeeded)) continue;
    for (const ValueId id : schedule.inputsOf(*task)) {
      if (id != kNoValue && schedule.tensors[id].buffer != Schedule::kNone) isRead[schedule.tensors[id].buffer] = true;
    }
    *--kept = *task;
  }
  schedule.tasks.erase(schedule.tasks.begin(), kept);
}

// Has the producers of a concatenation's inputs write into its output, and copies only the inputs that cannot.
class ConcatPlacement {
 public:
  explicit ConcatPlacement(Schedule& schedule) : schedule_(schedule), hosts_(schedule.buffers.size()) {}

  static bool applies(const Schedule& schedule, const Task& task) {
    if (task.isCopy || task.instruction->op != &ops::concat::kDef) return false;
    return std::ranges::all_of(schedule.inputsOf(task),
                               [&](ValueId id) { return id != kNoValue && schedule.tensors[id].desc->rank() > 0; });
  }

  // Backwards, so that a concatenation knows its own place before it places its inputs.
  void run() {
    std::vector<Task> reversed;
    for (const Task& task : std::views::reverse(schedule_.tasks)) {
      applies(schedule_, task) ? placeInputs(task, reversed) : reversed.push_back(task);
    }
    schedule_.tasks.assign(reversed.rbegin(), reversed.rend());
    for (Tensor& tensor : schedule_.tensors) tensor = resolved(tensor);
  }

 private:
  struct Host {
    int32_t buffer = Schedule::kNone;
    int64_t offset = 0;
  };

  Tensor resolved(Tensor tensor) const {
    if (tensor.buffer == Schedule::kNone || hosts_[tensor.buffer].buffer == Schedule::kNone) return tensor;
    tensor.offset += hosts_[tensor.buffer].offset;
    tensor.buffer = hosts_[tensor.buffer].buffer;
    return tensor;
  }

  void placeInputs(const Task& task, std::vector<Task>& copies) {
    const Instruction& concat = *task.instruction;
    Tensor slice = resolved(schedule_.tensors[concat.outputs[0]]);
    const TensorDesc& whole = *slice.desc;
    const int axis = normalizeAxis(concat.node->args.i(0, 0), whole.rank());
    for (const ValueId id : concat.inputs) {
      const TensorDesc& piece = *schedule_.tensors[id].desc;
      if (piece.length() == 0) continue;
      slice.desc = schedule_.intern({piece, whole.strides});
      if (!moveInto(id, slice)) copies.push_back(schedule_.makeCopy(task.instruction, id, schedule_.addTensor(slice)));
      slice.offset += piece.shape[axis] * whole.strides[axis] * sizeOf(whole.dtype);
    }
  }

  bool moveInto(ValueId id, const Tensor& slice) {
    Tensor& tensor = schedule_.tensors[id];
    if (!fillsItsBuffer(schedule_, tensor) || hosts_[tensor.buffer].buffer != Schedule::kNone) return false;
    if (!tensor.desc->hasStrides(slice.desc->strides)) {
      // Gaps between rows cost a producer nothing, but another axis order would.
      const bool sameOrder = tensor.desc->hasStrides(denseStrides(slice.desc->shape, slice.desc->memoryOrder()));
      if (!sameOrder || schedule_.buffers[tensor.buffer].hasViews) return false;
      tensor.desc = slice.desc;
    }
    hosts_[tensor.buffer] = {slice.buffer, slice.offset};
    return true;
  }

  Schedule& schedule_;
  /// For each buffer that now lies inside another, the outermost one.
  std::vector<Host> hosts_;
};

}  // namespace

std::vector<ValueId> place(Schedule& schedule, std::span<const Program::Output> outputs) {
  std::vector<ValueId> results = placeResults(schedule, outputs);
  dropUnreadTasks(schedule);
  if (std::ranges::any_of(schedule.tasks, [&](const Task& task) { return ConcatPlacement::applies(schedule, task); })) {
    ConcatPlacement(schedule).run();
  }
  return results;
}

}  // namespace sd::graph
