#include <utility>

#include "array/memory_use.h"
#include "graph/arena_layout.h"
#include "graph/binder.h"
#include "graph/device/planner.h"
#include "graph/step_summary.h"

namespace sd::graph {
namespace {

using Home = Schedule::Home;

// Binds a schedule's tasks in order, and gives each array its address on the way.
class CpuBinder final : Binder {
 public:
  using Binder::Binder;

  // Adds to `refused` the fused instructions that found no kernel; the plan is then of no use.
  void run(std::span<const ValueId> results, Refused& refused) {
    describeResults(results);
    lives_.resize(schedule_.buffers.size());
    for (const Task& task : schedule_.tasks) {
      forEachArenaBuffer(task, [&](int32_t buffer) { lives_[buffer].lastUse = &task; });
    }
    plan_.steps.reserve(schedule_.tasks.size());
    plan_.nodes.reserve(schedule_.tasks.size());
    plan_.addresses.reserve(schedule_.operands.size());
    plan_.inArena.reserve(schedule_.operands.size());
    for (const Task& task : schedule_.tasks) {
      try {
        if (!addStep(task)) refused.insert(task.instruction);
      } catch (const Error& error) {
        if (task.instruction == nullptr) throw;
        throw error.within(toString(*task.instruction->node));
      }
    }
    for (Plan::Relative& address : plan_.inArena) address.offset += scratchBytes_;
    plan_.arenaBytes = scratchBytes_ + arena_.bytes();
  }

 private:
  struct Life {
    const Task* lastUse = nullptr;
    /// The part of the arena that it holds. After an in-place step that can be more than its own bytes.
    int64_t block = 0;
    int64_t blockBytes = 0;
    /// Of its first byte, or -1 before it is written.
    int64_t offset = -1;
  };

  template <typename Visit>
  void forEachArenaBuffer(const Task& task, const Visit& visit) const {
    for (const ValueId id : std::span(schedule_.operands).subspan(task.first, task.inputCount + task.outputCount)) {
      const int32_t buffer = id == kNoValue ? Schedule::kNone : schedule_.tensors[id].buffer;
      if (buffer != Schedule::kNone && schedule_.buffers[buffer].home == Home::Arena) visit(buffer);
    }
  }

  bool isSlowerThanItsParts(const Task& task, const ops::Kernel& kernel) const {
    constexpr std::string_view kReference = "reference";
    return !task.isCopy && !task.instruction->unfused.empty() && kernel.name == kReference &&
           program_.options().helper != kReference;
  }

  bool addStep(const Task& task) {
    // Kernels size their tables by their outputs.
    for (const ValueId id : schedule_.outputsOf(task)) checkCouldEverFit(schedule_.tensors[id].desc->bytes());
    std::vector<ops::Refusal> refusals;
    std::optional<ops::Kernel> kernel = bindOnCpu(task, summary_ != nullptr ? &refusals : nullptr);
    if (!kernel && task.instruction->unfused.empty()) throw unsupported("no kernel takes these inputs");
    if (!kernel || isSlowerThanItsParts(task, *kernel)) return false;
    if (summary_ != nullptr) summary_->steps.push_back(summarize(program_, schedule_, task, *kernel, refusals));

    if (kernel->inPlaceInputs != 0) reuseAnInput(task, kernel->inPlaceInputs);
    forEachArenaBuffer(task, [&](int32_t buffer) {
      Life& life = lives_[buffer];
      if (life.offset >= 0) return;
      life.blockBytes = schedule_.buffers[buffer].bytes;
      life.offset = life.block = arena_.take(life.blockBytes);
    });
    const auto first = static_cast<uint32_t>(plan_.addresses.size());
    for (uint32_t i = 0; i < task.inputCount; ++i) {
      const uint32_t bit = i < 32 ? uint32_t{1} << i : 0;
      addAddress((kernel->packedInputs & bit) != 0 ? kNoValue : boundInputs_[i], (kernel->tableInputs & bit) != 0);
    }
    for (const ValueId id : schedule_.outputsOf(task)) addAddress(id, false);
    forEachArenaBuffer(task, [&](int32_t buffer) {
      Life& life = lives_[buffer];
      if (life.lastUse == &task) arena_.release(life.block, std::exchange(life.blockBytes, 0));
    });

    scratchBytes_ = std::max(scratchBytes_, roundUp(kernel->scratchBytes, kCacheLineBytes));
    plan_.steps.push_back({std::move(kernel->run), first, first + task.inputCount});
    plan_.nodes.push_back(task.instruction != nullptr ? task.instruction->node : nullptr);
    plan_.bytes += kBytesPerStep + kernel->tableBytes;
    return true;
  }

  // Lets output 0 take over the memory of an input that nothing reads afterwards.
  void reuseAnInput(const Task& task, uint32_t allowed) {
    const ValueId outputId = schedule_.outputsOf(task)[0];
    const Tensor& output = schedule_.tensors[outputId];
    const Schedule::Buffer& own = schedule_.buffers[output.buffer];
    if (own.home != Home::Arena || own.owner != outputId) return;
    const auto mayShare = [&](size_t i) {
      const TensorDesc& desc = *schedule_.tensors[boundInputs_[i]].desc;
      return i < 32 && ((allowed >> i) & 1) != 0 && desc == *output.desc;
    };
    for (size_t i = 0; i < boundInputs_.size() && i < 32; ++i) {
      if (boundInputs_[i] == kNoValue) continue;
      const Tensor& input = schedule_.tensors[boundInputs_[i]];
      if (input.buffer == Schedule::kNone || lives_[input.buffer].lastUse != &task || !mayShare(i)) continue;
      bool safe = lives_[input.buffer].offset >= 0;
      for (size_t j = 0; j < boundInputs_.size(); ++j) {
        if (boundInputs_[j] == kNoValue || schedule_.tensors[boundInputs_[j]].buffer != input.buffer) continue;
        safe = safe && mayShare(j) && schedule_.tensors[boundInputs_[j]].offset == input.offset;
      }
      if (!safe) continue;
      Life& from = lives_[input.buffer];
      Life& to = lives_[output.buffer];
      to = {to.lastUse, from.block, std::exchange(from.blockBytes, 0), from.offset + input.offset};
      return;
    }
  }

  void addAddress(ValueId id, bool isTable) {
    const auto entry = static_cast<uint32_t>(plan_.addresses.size());
    std::byte*& address = plan_.addresses.emplace_back();
    if (id == kNoValue) return;
    const Tensor& tensor = schedule_.tensors[id];
    if (tensor.known != nullptr) {
      address = addressOfKnown(tensor, isTable);
    } else if (const Schedule::Buffer& buffer = schedule_.buffers[tensor.buffer]; buffer.home == Home::Arena) {
      plan_.inArena.push_back({entry, 0, lives_[tensor.buffer].offset + tensor.offset});
    } else if (buffer.home == Home::Input) {
      plan_.inInputs.push_back({entry, buffer.position, tensor.offset});
    } else {
      plan_.inResults.push_back({entry, buffer.position, tensor.offset - plan_.results[buffer.position].offset});
    }
  }

  std::vector<Life> lives_;
  ArenaLayout arena_;
  int64_t scratchBytes_ = 0;
};

}  // namespace

std::shared_ptr<const Plan> makePlan(const Program& program, WeightStore& weights, InputArrays inputs,
                                     PlanSummary* summary) {
  // Whether a kernel takes a fused node shows only once strides are final, and its parts may want other strides.
  for (Refused refused;;) {
    auto plan = std::make_shared<Plan>(Plan{Signature(program, inputs)});
    Schedule schedule = layOut(program, weights, plan->signature, refused);
    const std::vector<ValueId> results = place(schedule, program.outputs());
    if (summary != nullptr) summary->steps.clear();
    const size_t refusedBefore = refused.size();
    if (weights.device() != nullptr) {
      bindOnDevice(program, weights, schedule, results, *plan, summary, refused);
    } else {
      CpuBinder(program, weights, schedule, *plan, summary).run(results, refused);
    }
    if (refused.size() > refusedBefore) continue;

    plan->bytes += Binder::kBytesPerArray * (1 + std::ssize(inputs) + std::ssize(results));
    for (const Signature::Input& input : plan->signature.inputs())
      plan->bytes += input.contents ? input.desc.bytes() : 0;
    if (summary != nullptr) summary->arenaBytes = plan->arenaBytes;
    return plan;
  }
}

}  // namespace sd::graph
