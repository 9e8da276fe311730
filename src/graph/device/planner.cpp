#include "graph/device/planner.h"

#include "graph/binder.h"
#include "graph/device/plan.h"
#include "graph/device/residence.h"
#include "graph/device/weights.h"
#include "graph/step_summary.h"
#include "ops/declarable/declarable_op.h"

namespace sd::graph {
namespace {

using Home = Schedule::Home;
using Space = Residence::Space;
using vulkan::Region;

// Mostly its descriptors and its pipeline's constants.
constexpr int64_t kBytesPerDispatch = 2048;

// Tasks run level by level, where a level holds those that need nothing from each other. So branches overlap on the
// device, and a barrier stands only between levels or between a kernel's own passes.
class DeviceBinder final : Binder {
 public:
  using Binder::Binder;

  void run(std::span<const ValueId> results, Refused& refused) {
    describeResults(results);
    surveyBuffers();
    const size_t refusedBefore = refused.size();
    while (!chooseKernels(refused) && refused.size() == refusedBefore) {
    }
    if (refused.size() > refusedBefore) return;

    std::vector<int64_t> sizes;
    sizes.reserve(uses_.size());
    for (const Use& use : uses_) sizes.push_back(use.isDemoted ? use.bytes / 2 : use.bytes);
    residence_ = Residence(sizes);
    const std::vector<std::vector<Job*>> levels = sortIntoLevels();
    placeFaultsAndInputs();
    DeviceWeights::Upload upload(*weights_.device(), weights_);
    device_->segments.emplace_back();
    for (size_t level = 0; level < levels.size(); ++level) addLevel(level, levels[level], upload);
    placeResults();
    upload.commit();
    finish();
  }

 private:
  struct Use {
    /// As the graph has it, which for an input includes any gaps.
    int64_t bytes = 0;
    int64_t origin = 0;
    /// It holds f32 values as f16.
    bool isDemoted = false;
    size_t lastLevel = 0;
  };
  struct Job {
    const Task* task;
    std::optional<vulkan::Kernel> kernel;
    std::string_view refusal;
    size_t step = 0;
    Region scratch;
    Region fault;
  };

  template <typename Visit>
  void forEachBuffer(std::span<const ValueId> values, const Visit& visit) const {
    for (const ValueId id : values) {
      if (id != kNoValue && schedule_.tensors[id].buffer != Schedule::kNone) visit(schedule_.tensors[id].buffer);
    }
  }
  std::span<const ValueId> valuesOf(const Job& job) const {
    return std::span(schedule_.operands).subspan(job.task->first, job.task->inputCount + job.task->outputCount);
  }
  static Space spaceOf(const Job& job) { return job.kernel ? Space::Arena : Space::Staging; }

  void surveyBuffers() {
    for (const Schedule::Buffer& buffer : schedule_.buffers) {
      Use& use = uses_.emplace_back(Use{buffer.bytes});
      use.isDemoted = buffer.home == Home::Arena && weights_.device()->precision() == Precision::F16;
      if (buffer.home != Home::Input || buffer.bytes == 0) continue;
      const auto [begin, end] = schedule_.tensors[buffer.owner].desc->byteRange();
      use = {end - begin, -begin};
    }
    for (const Tensor& tensor : schedule_.tensors) {
      if (tensor.buffer != Schedule::kNone && tensor.desc->dtype != DataType::FLOAT32)
        uses_[tensor.buffer].isDemoted = false;
    }
  }

  vulkan::Array arrayOf(ValueId id, vulkan::Memory memory, size_t index) const {
    if (id == kNoValue || schedule_.tensors[id].buffer == Schedule::kNone) return {};
    const Tensor& tensor = schedule_.tensors[id];
    const Use& use = uses_[tensor.buffer];
    vulkan::Array array{*tensor.desc, memory, index, (use.origin + tensor.offset) / sizeOf(tensor.desc->dtype),
                        use.isDemoted};
    if (use.isDemoted) array.dtype = DataType::HALF;
    return array;
  }

  Job bindOnDevice(const Task& task) const {
    static const ops::OpArgs kNoArgs{};
    if (task.outputCount != 1) return {&task, {}, "no kernel for this op"};
    std::vector<vulkan::Array> inputs;
    for (const ValueId id : schedule_.inputsOf(task))
      inputs.push_back(arrayOf(id, vulkan::Memory::Input, inputs.size()));
    const SmallVector<ops::Operand> operands = operandsOf(task);
    const ops::OpCall call{task.isCopy ? ops::copy::kDef : *task.instruction->op,
                           task.isCopy ? kNoArgs : task.instruction->node->args, operands};
    auto binding = vulkan::bind(call, inputs, arrayOf(schedule_.outputsOf(task)[0], vulkan::Memory::Output, 0),
                                weights_.device()->precision());
    if (const auto* declined = std::get_if<ops::Declined>(&binding)) return {&task, {}, declined->reason};
    return {&task, std::get<vulkan::Kernel>(std::move(binding))};
  }

  // False if a buffer that the CPU touches had to go back to f32, which other kernels were not bound for.
  bool chooseKernels(Refused& refused) {
    jobs_.clear();
    bool isSettled = true;
    for (const Task& task : schedule_.tasks) {
      const Job& job = jobs_.emplace_back(blaming(task, [&] { return bindOnDevice(task); }));
      if (job.kernel) continue;
      if (!task.isCopy && !task.instruction->unfused.empty()) refused.insert(task.instruction);
      forEachBuffer(valuesOf(job),
                    [&](int32_t buffer) { isSettled &= !std::exchange(uses_[buffer].isDemoted, false); });
    }
    return isSettled;
  }

  std::vector<std::vector<Job*>> sortIntoLevels() {
    std::vector<std::vector<Job*>> levels;
    std::vector<size_t> readyAt(uses_.size());
    for (Job& job : jobs_) {
      size_t level = 0;
      forEachBuffer(schedule_.inputsOf(*job.task), [&](int32_t buffer) { level = std::max(level, readyAt[buffer]); });
      forEachBuffer(schedule_.outputsOf(*job.task), [&](int32_t b) { readyAt[b] = std::max(readyAt[b], level + 1); });
      forEachBuffer(valuesOf(job), [&](int32_t b) { uses_[b].lastLevel = std::max(uses_[b].lastLevel, level); });
      if (level == levels.size()) levels.emplace_back();
      levels[level].push_back(&job);
    }
    return levels;
  }

  // The host writes these before the first submit, so no earlier step may have had their memory.
  void placeFaultsAndInputs() {
    device_->inputs.resize(program_.inputs().size());
    for (Job& job : jobs_) {
      if (job.kernel && job.kernel->indexedLength) job.fault = residence_.take(Space::Staging, sizeof(vulkan::Fault));
      forEachBuffer(valuesOf(job), [&](int32_t buffer) {
        if (schedule_.buffers[buffer].home != Home::Input) return;
        DevicePlan::Port& port = device_->inputs[schedule_.buffers[buffer].position];
        port = {uses_[buffer].bytes, uses_[buffer].origin, port.inArena,
                residence_.regionOf(buffer, Space::Staging).offset};
        if (job.kernel) port.inArena = residence_.regionOf(buffer, Space::Arena).offset;
        residence_.markCurrent(buffer, spaceOf(job));
        device_->readsInputsOnCpu |= !job.kernel;
      });
    }
  }

  void placeResults() {
    device_->results.resize(plan_.results.size());
    for (int32_t buffer = 0; buffer < std::ssize(uses_); ++buffer) {
      const auto position = schedule_.buffers[buffer].position;
      if (schedule_.buffers[buffer].home != Home::Result) continue;
      device_->results[position] = {uses_[buffer].bytes, plan_.results[position].offset,
                                    residence_.isCurrent(buffer, Space::Arena)
                                        ? residence_.regionOf(buffer, Space::Arena).offset
                                        : DevicePlan::kNowhere,
                                    residence_.regionOf(buffer, Space::Staging).offset};
    }
  }

  void addLevel(size_t level, std::span<Job* const> jobs, DeviceWeights::Upload& upload) {
    std::array<std::vector<Job*>, 2> bySpace;
    for (Job* job : jobs) bySpace[job->kernel ? 0 : 1].push_back(job);
    const auto& [onDevice, onCpu] = bySpace;
    if (!onDevice.empty() && !device_->segments.back().cpuSteps.empty()) device_->segments.emplace_back();
    bringOperands(onDevice);
    addDeviceSteps(onDevice, upload);
    // What the CPU has just computed needs no submit.
    if (!device_->segments.back().cpuSteps.empty() && needsDownload(onCpu)) device_->segments.emplace_back();
    bringOperands(onCpu);
    for (Job* job : onCpu) blaming(*job->task, [&] { addCpuStep(*job); });
    for (const Job* job : jobs) {
      residence_.release(job->scratch);
      forEachBuffer(valuesOf(*job), [&](int32_t buffer) {
        if (uses_[buffer].lastLevel == level && schedule_.buffers[buffer].home != Home::Result)
          residence_.release(buffer);
      });
    }
  }

  bool needsDownload(std::span<Job* const> jobs) const {
    bool needs = false;
    for (const Job* job : jobs) {
      forEachBuffer(valuesOf(*job), [&](int32_t buffer) {
        needs |= residence_.isCurrent(buffer, Space::Arena) && !residence_.isCurrent(buffer, Space::Staging);
      });
    }
    return needs;
  }

  void bringOperands(std::span<Job* const> jobs) {
    vulkan::CommandList& commands = device_->segments.back().commands;
    for (const Job* job : jobs) {
      forEachBuffer(valuesOf(*job), [&](int32_t buffer) { residence_.bring(buffer, spaceOf(*job), commands); });
    }
    for (const Job* job : jobs) {
      forEachBuffer(schedule_.outputsOf(*job->task),
                    [&](int32_t buffer) { residence_.markWritten(buffer, spaceOf(*job)); });
    }
  }

  void numberStep(Job& job, const ops::Kernel& kernel, std::span<const ops::Refusal> refusals) {
    job.step = plan_.nodes.size();
    plan_.nodes.push_back(job.task->instruction != nullptr ? job.task->instruction->node : nullptr);
    plan_.bytes += kBytesPerStep + kernel.tableBytes;
    if (summary_ == nullptr) return;
    summary_->steps.emplace_back(summarize(program_, schedule_, *job.task, kernel, refusals)).isCpuFallback =
        !job.kernel;
  }

  void addDeviceSteps(std::span<Job* const> jobs, DeviceWeights::Upload& upload) {
    DevicePlan::Segment& segment = device_->segments.back();
    std::vector<std::vector<std::pair<Job*, const vulkan::Dispatch*>>> passes;
    for (Job* job : jobs) {
      const vulkan::Kernel& kernel = *job->kernel;  // NOLINT(bugprone-unchecked-optional-access): sorted by that
      numberStep(*job,
                 {.name = kernel.name,
                  .scratchBytes = kernel.scratchBytes,
                  .flops = kernel.flops,
                  .tableInputs = kernel.indexedLength ? 1U : 0U},
                 {});
      segment.deviceSteps.push_back(job->step);
      if (kernel.indexedLength) segment.checks.push_back({job->step, job->fault.offset, *kernel.indexedLength});
      job->scratch = residence_.take(Space::Arena, kernel.scratchBytes);
      passes.resize(std::max(passes.size(), kernel.dispatches.size()));
      for (size_t i = 0; i < kernel.dispatches.size(); ++i) passes[i].emplace_back(job, &kernel.dispatches[i]);
    }
    for (const auto& pass : passes) {
      for (const auto& [job, dispatch] : pass) {
        std::map<size_t, Region> constants;
        const auto locate = [&](const vulkan::Array& array) {
          if (array.memory != vulkan::Memory::Constant) return regionOf(*job, array);
          const auto [entry, isNew] = constants.try_emplace(array.index);
          if (isNew) entry->second = regionOf(*job->task, job->kernel->constants[array.index], upload);
          return entry->second;
        };
        blaming(*job->task, [&] { segment.commands.addDispatch(*dispatch, locate, job->step); });
        plan_.bytes += kBytesPerDispatch;
      }
    }
  }

  Region regionOf(const Job& job, const vulkan::Array& array) {
    if (array.memory == vulkan::Memory::Scratch) return job.scratch;
    if (array.memory == vulkan::Memory::Fault) return job.fault;
    const ValueId id = valuesOf(job)[array.memory == vulkan::Memory::Input ? array.index : job.task->inputCount];
    return residence_.regionOf(schedule_.tensors[id].buffer, Space::Arena);
  }

  Region regionOf(const Task& task, const vulkan::Constant& constant, DeviceWeights::Upload& upload) {
    const Tensor& tensor = schedule_.tensors[schedule_.inputsOf(task)[constant.input]];
    const bool isShared = !constant.table && tensor.isConstant();
    const auto& buffer = device_->constants.emplace_back(
        isShared ? upload.shared(tensor.weight, constant)
                 : upload.own(constant.table ? *constant.table : *tensor.known, constant));
    if (!isShared) plan_.bytes += buffer->bytes();
    return {Space::Constant, 0, buffer->bytes(), buffer.get()};
  }

  void addCpuStep(Job& job) {
    std::vector<ops::Refusal> refusals{{"vulkan", job.refusal}};
    std::optional<ops::Kernel> kernel = bindOnCpu(*job.task, &refusals);
    if (!kernel) throw unsupported("no kernel takes these inputs");
    numberStep(job, *kernel, refusals);
    device_->segments.back().cpuSteps.push_back(job.step);
    const auto first = static_cast<uint32_t>(plan_.addresses.size());
    uint32_t bit = 1;
    for (const ValueId id : valuesOf(job)) {
      const auto entry = static_cast<uint32_t>(plan_.addresses.size());
      std::byte*& address = plan_.addresses.emplace_back();
      const uint32_t own = std::exchange(bit, bit << 1);
      if (id == kNoValue || (kernel->packedInputs & own) != 0) continue;
      if (const Tensor& tensor = schedule_.tensors[id]; tensor.known != nullptr) {
        address = addressOfKnown(tensor, (kernel->tableInputs & own) != 0);
      } else {
        const int64_t start = residence_.regionOf(tensor.buffer, Space::Staging).offset;
        plan_.inArena.push_back({entry, 0, start + uses_[tensor.buffer].origin + tensor.offset});
      }
    }
    cpuScratchBytes_ = std::max(cpuScratchBytes_, kernel->scratchBytes);
    plan_.steps.push_back({std::move(kernel->run), first, first + job.task->inputCount});
  }

  void finish() {
    // The results leave with the last submit, so it must follow the last step.
    if (!device_->segments.back().cpuSteps.empty()) device_->segments.emplace_back();
    std::vector<vulkan::CommandList*> lists;
    for (DevicePlan::Segment& segment : device_->segments) lists.push_back(&segment.commands);
    vulkan::CommandList::compile(lists);
    plan_.arenaBytes = device_->arenaBytes = residence_.bytes(Space::Arena);
    device_->scratchOffset = residence_.bytes(Space::Staging);
    device_->stagingBytes = device_->scratchOffset + cpuScratchBytes_;
    plan_.device = device_;
    if (summary_ == nullptr) return;
    const auto isOnDevice = [](const DevicePlan::Port& port) {
      return port.bytes > 0 && port.inArena != DevicePlan::kNowhere;
    };
    const bool uploads = std::ranges::any_of(device_->inputs, isOnDevice);
    const bool downloads = std::ranges::any_of(device_->results, isOnDevice);
    summary_->barriers = int{uploads} + int{downloads};
    for (const vulkan::CommandList* list : lists) {
      const int submits = !list->isEmpty() || (uploads && list == lists.front()) || (downloads && list == lists.back());
      summary_->dispatches += list->dispatches();
      // Each submit ends with one for the host.
      summary_->barriers += list->barriers() + submits;
      summary_->submits += submits;
    }
  }

  template <typename Action>
  static std::invoke_result_t<Action> blaming(const Task& task, const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      if (task.instruction == nullptr) throw;
      throw error.within(toString(*task.instruction->node));
    }
  }

  std::vector<Use> uses_;
  std::vector<Job> jobs_;
  Residence residence_;
  std::shared_ptr<DevicePlan> device_ = std::make_shared<DevicePlan>();
  int64_t cpuScratchBytes_ = 0;
};

}  // namespace

void bindOnDevice(const Program& program, WeightStore& weights, const Schedule& schedule,
                  std::span<const ValueId> results, Plan& plan, PlanSummary* summary, Refused& refused) {
  DeviceBinder(program, weights, schedule, plan, summary).run(results, refused);
}

}  // namespace sd::graph
