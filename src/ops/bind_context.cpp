#include "execution/thread_pool.h"
#include "ops/declarable/kernel.h"

namespace sd::ops {

BindContext::BindContext(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options,
                         WeightPacker* packer)
    : call_(call),
      outputs_(outputs),
      options_(options),
      packer_(packer),
      isa_(options.isa),
      threads_(ThreadPool::instance().resolve(options.threads)) {}

const BindContext::Staged* BindContext::findStaged(bool isOutput, size_t index) const {
  for (const auto& staged : staged_) {
    if (staged->isOutput == isOutput && staged->index == index) return staged.get();
  }
  return nullptr;
}

const TensorDesc& BindContext::input(size_t i) const {
  const Staged* staged = findStaged(false, i);
  return staged != nullptr ? staged->desc : call_.input(i);
}

const TensorDesc& BindContext::output(size_t i) const {
  const Staged* staged = findStaged(true, i);
  return staged != nullptr ? staged->desc : outputs_[i];
}

void BindContext::require(bool isOutput, size_t index, const TensorDesc& actual, const Strides& strides) {
  std::erase_if(staged_, [&](const auto& staged) { return staged->isOutput == isOutput && staged->index == index; });
  if (!actual.hasStrides(strides)) {
    staged_.push_back(std::make_unique<Staged>(Staged{isOutput, index, {actual, strides}}));
  }
}

void BindContext::requireInput(size_t i, const Strides& strides) { require(false, i, call_.input(i), strides); }
void BindContext::requireOutput(size_t i, const Strides& strides) { require(true, i, outputs_[i], strides); }

std::shared_ptr<const std::byte> BindContext::pack(size_t i, std::string_view recipe, int64_t bytes,
                                                   WeightPacker::Fill fill) {
  packedInputs_ |= uint32_t{1} << i;
  return packer_->pack(call_.value(i), recipe, bytes, fill);
}

Kernel BindContext::complete(Kernel kernel) const {
  kernel.packedInputs = packedInputs_;
  if (staged_.empty()) return kernel;
  kernel.tableInputs = 0;

  struct Transfer {
    bool isOutput;
    size_t index;
    int64_t offset;
    Kernel copy;
  };
  std::vector<Transfer> transfers;
  int64_t stagedBytes = 0;
  for (const auto& staged : staged_) {
    Kernel copy = staged->isOutput ? bindCopy(staged->desc, outputs_[staged->index], options_)
                                   : bindCopy(call_.input(staged->index), staged->desc, options_);
    kernel.scratchBytes = std::max(kernel.scratchBytes, copy.scratchBytes);
    transfers.push_back({staged->isOutput, staged->index, stagedBytes, std::move(copy)});
    stagedBytes += roundUp(staged->desc.bytes(), kCacheLineBytes);
  }
  kernel.scratchBytes += stagedBytes;
  kernel.run = [inner = std::move(kernel.run), transfers = std::move(transfers), stagedBytes,
                inputCount = call_.inputs.size(), outputCount = outputs_.size()](const RunContext& run) {
    SmallVector<std::byte*> inputs(run.inputs, run.inputs + inputCount);
    SmallVector<std::byte*> outputs(run.outputs, run.outputs + outputCount);
    std::byte* scratch = run.scratch + stagedBytes;
    for (const auto& [isOutput, index, offset, copy] : transfers) {
      (isOutput ? outputs : inputs)[index] = run.scratch + offset;
      if (!isOutput) copy.run({&run.inputs[index], &inputs[index], scratch});
    }
    inner({inputs.data(), outputs.data(), scratch});
    for (const auto& [isOutput, index, offset, copy] : transfers) {
      if (isOutput) copy.run({&outputs[index], &run.outputs[index], scratch});
    }
  };
  return kernel;
}

}  // namespace sd::ops
