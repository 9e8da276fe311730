#include "graph/step_summary.h"

namespace sd::graph {
namespace {

void listParts(const Node& node, std::vector<std::string>& names) {
  for (const Node& part : node.unfused) {
    if (part.unfused.empty()) names.emplace_back(part.op->name);
    listParts(part, names);
  }
}

int64_t distinctBytes(const TensorDesc& desc) {
  const ByteRange range = desc.byteRange();
  return std::min(desc.bytes(), range.end - range.begin);
}

}  // namespace

StepSummary summarize(const Program& program, const Schedule& schedule, const Schedule::Task& task,
                      const ops::Kernel& kernel, std::span<const ops::Refusal> refusals) {
  StepSummary step{.op = "copy", .kernel = std::string(kernel.name), .scratchBytes = kernel.scratchBytes};
  if (task.instruction == nullptr) {
    step.node = program.nameOf(schedule.inputsOf(task)[0]);
  } else {
    const Node& node = *task.instruction->node;
    step.node = node.name;
    if (!task.isCopy) {
      step.op = node.op->name;
      listParts(node, step.fused);
    }
  }
  for (const ops::Refusal& refusal : refusals) {
    step.refusals.push_back(formatText("{}: {}", refusal.helper, refusal.reason));
  }
  for (const ValueId id : schedule.outputsOf(task)) {
    step.bytes += step.outputs.emplace_back(*schedule.tensors[id].desc).bytes();
  }
  const int64_t outputBytes = step.bytes;
  for (uint32_t i = 0; i < task.inputCount; ++i) {
    const ValueId id = schedule.inputsOf(task)[i];
    if (id == kNoValue) continue;
    int64_t bytes = distinctBytes(step.inputs.emplace_back(*schedule.tensors[id].desc));
    if (i < 32 && ((kernel.tableInputs >> i) & 1) != 0) bytes = std::min(bytes, outputBytes);
    step.bytes += bytes;
    if (schedule.tensors[id].isConstant()) step.weightBytes += bytes;
  }
  if (!task.isCopy) step.flops = kernel.flops != 0 ? kernel.flops : step.outputs[0].length();
  return step;
}

}  // namespace sd::graph
