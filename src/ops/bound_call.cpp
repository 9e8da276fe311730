#include "ops/bound_call.h"

#include <array>
#include <cstdlib>
#include <utility>

#include "ops/unbound_call.h"

namespace sd::ops {
namespace {

constexpr int kCacheBits = 7;
// A call with larger tables runs for so long that binding it again costs next to nothing.
constexpr int64_t kKeptTableBytes = 256 << 10;
// Larger scratch blocks go back to the system after the call that needed them.
constexpr int64_t kKeptScratchBytes = 32 << 20;

struct Scratch {
  std::shared_ptr<std::byte> memory;
  int64_t bytes = 0;
};

std::string shapeValuesOf(const BoundCall::Request& request) {
  std::string bytes;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (request.inputs[i] == nullptr || !request.def.readsForShape(i)) continue;
    const NDArray dense = request.inputs[i]->contiguous();
    bytes.append(reinterpret_cast<const char*>(dense.buffer()), dense.desc().bytes());
  }
  return bytes;
}

size_t cacheSlot(const BoundCall::Request& request) {
  uint64_t hash = reinterpret_cast<uintptr_t>(&request.def) + request.outputs.size();
  for (const NDArray* input : request.inputs) {
    if (input == nullptr) continue;
    for (size_t i = 0; i < input->shape().size(); ++i) hash = hash * 31 + input->shape()[i] * 8 + input->strides()[i];
  }
  for (const int64_t argument : request.args.iArgs) hash = hash * 31 + argument;
  return (hash * 0x9e3779b97f4a7c15) >> (64 - kCacheBits);
}

// Sufficient, not necessary: each axis must step over everything that the axes inside it span.
bool hasDistinctElements(const TensorDesc& desc) {
  const AxisOrder order = desc.memoryOrder();
  int64_t span = 0;
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t size = desc.shape[order[i]];
    const int64_t step = std::abs(desc.strides[order[i]]);
    if (size > 1 && step <= span) return desc.length() == 0;
    span += (size - 1) * step;
  }
  return true;
}

// New memory with the same strides, so that a kernel bound to the original can use it.
NDArray twinOf(const TensorDesc& desc) {
  const ByteRange range = desc.byteRange();
  const std::shared_ptr<std::byte> memory = allocateBytes(range.end - range.begin);
  return NDArray::borrow(memory.get() - range.begin, desc, memory);
}

}  // namespace

void checkOutput(const NDArray* output, const TensorType& type, size_t index) {
  if (output == nullptr) throw badArgument("output {} is missing", index);
  if (output->dataType() != type.dtype) throw badType("output {} must be {}, not {}", index, type, output->desc());
  if (output->shape() != type.shape) throw badShape("output {} must be {}, not {}", index, type, output->desc());
  if (!hasDistinctElements(output->desc())) {
    throw badArgument("output {} has strides {}, which put several elements in one place", index, output->strides());
  }
}

std::shared_ptr<const BoundCall> BoundCall::find(const Request& request) {
  thread_local std::array<std::shared_ptr<const BoundCall>, size_t{1} << kCacheBits> recent;
  std::shared_ptr<const BoundCall>& slot = recent[cacheSlot(request)];
  if (slot && slot->matches(request)) return slot;
  if (isUnbound(request)) return nullptr;
  auto call = std::make_shared<const BoundCall>(request);
  if (call->kernel_.tableBytes <= kKeptTableBytes) slot = call;
  return call;
}

BoundCall::BoundCall(const Request& request)
    : def_(&request.def),
      args_(request.args),
      options_(request.options),
      choseOutputs_(request.outputs.empty()),
      shapeValues_(shapeValuesOf(request)) {
  checkOptions(options_);
  SmallVector<Operand> operands;
  for (const NDArray* input : request.inputs) {
    inputs_.push_back(input != nullptr ? Array(input->desc()) : Array());
    operands.push_back({input != nullptr ? &input->desc() : nullptr, input});
  }
  const OpCall call{*def_, args_, operands};
  const TensorTypes types = inferOutputs(call);
  if (!choseOutputs_ && request.outputs.size() != types.size()) {
    throw badArgument("gives {} outputs, not {}", types.size(), request.outputs.size());
  }
  std::vector<TensorDesc> descs;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!choseOutputs_) checkOutput(request.outputs[i], types[i], i);
    descs.push_back(choseOutputs_ ? preferredLayout(call, types[i]) : request.outputs[i]->desc());
    outputs_.emplace_back(descs.back());
  }
  std::optional<Kernel> kernel = bindKernel(call, descs, options_);
  if (!kernel) throw unsupported("no kernel takes these inputs");
  kernel_ = std::move(*kernel);
}

bool BoundCall::matches(const Request& request) const {
  const auto same = [](const Array& known, const NDArray* array) {
    return array == nullptr ? !known.present : known.present && known.desc == array->desc();
  };
  return def_ == &request.def && std::ranges::equal(inputs_, request.inputs, same) &&
         (choseOutputs_ ? request.outputs.empty() : std::ranges::equal(outputs_, request.outputs, same)) &&
         args_ == request.args && options_ == request.options &&
         (def_->shapeInputs == 0 || shapeValues_ == shapeValuesOf(request));
}

std::vector<NDArray> BoundCall::allocateOutputs() const {
  std::vector<NDArray> results;
  results.reserve(outputs_.size());
  for (const Array& output : outputs_) results.push_back(twinOf(output.desc));
  return results;
}

bool BoundCall::isUsable(size_t input, const Inputs& inputs, const Outputs& outputs) const {
  const Array& known = inputs_[input];
  if (!known.present) return true;
  const auto address = reinterpret_cast<intptr_t>(inputs[input]->buffer());
  if ((address & known.alignmentMask) != 0) return false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const intptr_t distance = reinterpret_cast<intptr_t>(outputs[i]->buffer()) - address;
    if (distance + outputs_[i].range.begin >= known.range.end ||
        distance + outputs_[i].range.end <= known.range.begin) {
      continue;
    }
    const bool mayShare = i == 0 && input < 32 && ((kernel_.inPlaceInputs >> input) & 1) != 0;
    if (!mayShare || distance != 0 || known.desc != outputs_[0].desc) return false;
  }
  return true;
}

void BoundCall::run(const Inputs& inputs, const Outputs& outputs) const {
  SmallVector<std::byte*, 8> addresses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!isUsable(i, inputs, outputs)) return runThroughCopies(inputs, outputs);
    addresses.push_back(inputs[i] != nullptr ? inputs[i]->buffer() : nullptr);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    addresses.push_back(outputs[i]->buffer());
    if ((reinterpret_cast<uintptr_t>(addresses.back()) & outputs_[i].alignmentMask) != 0) {
      return runThroughCopies(inputs, outputs);
    }
  }
  const FlushDenormals flush;
  if (kernel_.scratchBytes == 0) return kernel_.run({addresses.data(), addresses.data() + inputs.size(), nullptr});

  // Taken out while in use, because a kernel may make eager calls of its own.
  thread_local Scratch spare;
  Scratch scratch = std::exchange(spare, {});
  if (scratch.bytes < kernel_.scratchBytes) scratch = {allocatePages(kernel_.scratchBytes), kernel_.scratchBytes};
  kernel_.run({addresses.data(), addresses.data() + inputs.size(), scratch.memory.get()});
  if (scratch.bytes <= kKeptScratchBytes) spare = std::move(scratch);
}

void BoundCall::runThroughCopies(const Inputs& inputs, const Outputs& outputs) const {
  std::vector<NDArray> twins;
  twins.reserve(inputs.size() + outputs.size());
  Outputs safeOutputs = outputs;
  for (NDArray*& output : safeOutputs) {
    if (!output->isAligned()) output = &twins.emplace_back(twinOf(output->desc()));
  }
  Inputs safeInputs = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!isUsable(i, inputs, safeOutputs))
      safeInputs[i] = &twins.emplace_back(twinOf(inputs_[i].desc)).assign(*inputs[i]);
  }
  run(safeInputs, safeOutputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (safeOutputs[i] != outputs[i]) outputs[i]->assign(*safeOutputs[i]);
  }
}

}  // namespace sd::ops
