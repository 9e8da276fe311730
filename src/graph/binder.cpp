#include "graph/binder.h"

namespace sd::graph {

using Home = Schedule::Home;

SmallVector<ops::Operand> Binder::operandsOf(const Task& task) const {
  SmallVector<ops::Operand> operands;
  for (const ValueId id : schedule_.inputsOf(task)) {
    operands.push_back(id == kNoValue ? ops::Operand{}
                                      : ops::Operand{schedule_.tensors[id].desc, schedule_.tensors[id].known});
  }
  return operands;
}

// Values computed for this plan are packed for it alone.
std::shared_ptr<const std::byte> Binder::pack(const NDArray& source, std::string_view recipe, int64_t bytes,
                                              Fill fill) {
  for (const ValueId id : boundInputs_) {
    if (id != kNoValue && schedule_.tensors[id].isConstant() && schedule_.tensors[id].known == &source) {
      return weights_.pack(schedule_.tensors[id].weight, recipe, bytes, fill);
    }
  }
  std::shared_ptr<std::byte> packed = allocateBytes(bytes);
  fill(source, packed.get());
  plan_.bytes += bytes;
  return packed;
}

std::optional<ops::Kernel> Binder::bindOnCpu(const Task& task, std::vector<ops::Refusal>* refusals) {
  boundInputs_ = schedule_.inputsOf(task);
  const SmallVector<ops::Operand> operands = operandsOf(task);
  std::span<const TensorDesc> outputs(schedule_.tensors[schedule_.outputsOf(task)[0]].desc, 1);
  std::vector<TensorDesc> several;
  if (task.outputCount > 1) {
    for (const ValueId id : schedule_.outputsOf(task)) several.push_back(*schedule_.tensors[id].desc);
    outputs = several;
  }
  if (task.isCopy) return ops::bindCopy(*operands[0].desc, outputs[0], program_.options());
  const Node& node = *task.instruction->node;
  return ops::bindKernel({*node.op, node.args, operands}, outputs, program_.options(), this, refusals);
}

const NDArray& Binder::keep(const Tensor& known) {
  if (known.isConstant()) return plan_.computed.emplace_back(weights_.aligned(known.weight));
  const ByteRange range = known.desc->byteRange();
  plan_.bytes += kBytesPerArray + range.end - range.begin;
  return plan_.computed.emplace_back(*known.known);
}

Plan::Result Binder::describeResult(std::span<const ValueId> results, int32_t position) {
  using Source = Plan::Result::Source;
  const Tensor& tensor = schedule_.tensors[results[position]];
  if (tensor.buffer == Schedule::kNone) {
    keep(tensor);
    return {*tensor.desc, Source::Known, static_cast<int32_t>(plan_.computed.size() - 1)};
  }
  const Schedule::Buffer& buffer = schedule_.buffers[tensor.buffer];
  if (buffer.home == Home::Input) return {*tensor.desc, Source::Input, buffer.position, tensor.offset};
  if (buffer.position != position) {
    const int64_t base = schedule_.tensors[results[buffer.position]].offset;
    return {*tensor.desc, Source::Result, buffer.position, tensor.offset - base};
  }
  const bool isDense = program_.outputs()[position].isDense;
  return {isDense ? TensorDesc::dense(*tensor.desc) : *tensor.desc, Source::New, 0, tensor.offset, buffer.bytes};
}

void Binder::describeResults(std::span<const ValueId> results) {
  plan_.results.reserve(results.size());
  for (int32_t i = 0; i < std::ssize(results); ++i) plan_.results.push_back(describeResult(results, i));
}

std::byte* Binder::addressOfKnown(const Tensor& tensor, bool isTable) {
  if (!tensor.isConstant()) return keep(tensor).buffer();
  return (isTable ? weights_.table(tensor.weight) : weights_.aligned(tensor.weight)).buffer();
}

}  // namespace sd::graph
