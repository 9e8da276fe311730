#include "graph/execution.h"

#include "array/ndarray_factory.h"
#include "graph/device/run.h"
#include "graph/evaluate.h"
#include "graph/trace.h"
#include "ops/copy.h"
#include "ops/declarable/sequences.h"

namespace sd::graph {
namespace {

using Source = Plan::Result::Source;

NDArray viewOf(const NDArray& base, const Plan::Result& result) {
  return base.view(result.desc, result.offset / sizeOf(result.desc.dtype));
}

}  // namespace

Execution::Execution(CompiledModel& model, RunState& state, const RunOptions& options, Trace* trace)
    : model_(model),
      state_(state),
      options_(options),
      trace_(trace),
      isWatched_(trace != nullptr || options.cancellation != nullptr || options.deadline) {}

std::vector<NDArray> Execution::run(InputArrays inputs) {
  state_.slots.resize(model_.stages.count);
  if (!options_.outputs.empty()) chooseTargets(inputs);
  std::vector<NDArray> results;
  if (model_.stages.only != nullptr) {
    throwIfStopped(options_);
    runProgram(*model_.stages.only, inputs, results);
    if (options_.outputs.empty()) return results;
  } else {
    results = runStages(inputs);
  }
  deliver(results);
  return results;
}

void Execution::chooseTargets(InputArrays inputs) {
  const std::span<NDArray* const> outputs = options_.outputs;
  if (outputs.size() != model_.outputs.size()) {
    throw badArgument("the model gives {} outputs, not {}: {}", model_.outputs.size(), outputs.size(),
                      model_.outputNames);
  }
  for (const NDArray* output : outputs) {
    const auto overlaps = [&](const NDArray* other) {
      if (other == nullptr || !other->isSequence()) return other != nullptr && other->overlaps(*output);
      return std::ranges::any_of(other->items(), [&](const NDArray& item) { return item.overlaps(*output); });
    };
    const bool isUsable = output != nullptr && output->desc().isDense() && output->isAligned() &&
                          std::ranges::none_of(inputs, overlaps) && std::ranges::count_if(outputs, overlaps) <= 1;
    targets_.push_back(isUsable ? output : nullptr);
  }
}

std::vector<NDArray> Execution::runStages(InputArrays inputs) {
  const Routine& main = model_.stages.main;
  model_.check(inputs);
  state_.registers.resize(model_.stages.fallbacks.size());
  std::vector<NDArray> results;
  try {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr || !model_.inputs[i].hasDefault) {
        set(main.inputs[i], inputs[i] != nullptr ? *inputs[i] : NDArrayFactory::none());
      }
    }
    runRoutine(main);
    for (const Register output : main.outputs) results.push_back(get(output));
  } catch (...) {
    for (std::optional<NDArray>& value : state_.registers) value.reset();
    state_.results.clear();
    throw;
  }
  release(main.released);
  state_.buffers.trim();
  // A result may still be an input, a constant or another result.
  for (size_t i = 0; i < results.size(); ++i) {
    NDArray& result = results[i];
    const bool isInPlace = !targets_.empty() && targets_[i] != nullptr && targets_[i]->buffer() == result.buffer() &&
                           result.desc().isDense();
    if (isObject(result.dataType())) {
      if (result.isSequence() || !result.isSoleOwner() || !result.desc().isDense()) result = result.dup();
    } else if (!isInPlace && !(result.isSoleOwner() && result.desc().isDense() && result.isAligned())) {
      result = ops::copy().evaluate({&result}, {}, model_.options)[0];
    }
  }
  return results;
}

void Execution::deliver(std::vector<NDArray>& results) const {
  for (size_t i = 0; i < options_.outputs.size(); ++i) {
    if (options_.outputs[i] != nullptr) ops::checkOutput(options_.outputs[i], results[i].desc(), i);
  }
  for (size_t i = 0; i < options_.outputs.size(); ++i) {
    NDArray* output = options_.outputs[i];
    if (output == nullptr) continue;
    if (output->buffer() != results[i].buffer()) ops::copyInto(*output, results[i], model_.options);
    results[i] = *output;
  }
}

const NDArray* Execution::find(Register at) const {
  if (at == kNoValue) return nullptr;
  const std::optional<NDArray>& value = state_.registers[at];
  return value ? &*value : &model_.weights.aligned(model_.stages.fallbacks[at]);
}

void Execution::release(std::span<const Register> registers) {
  for (const Register at : registers) state_.registers[at].reset();
}

void Execution::runRoutine(const Routine& routine) {
  throwIfStopped(options_);
  for (const Stage& stage : routine.stages) runStage(stage);
}

void Execution::runStage(const Stage& stage) {
  std::vector<NDArray>& results = state_.results;
  if (stage.program) {
    // A program takes an input's default from the weights, where it may be packed.
    SmallVector<const NDArray*, 16> inputs;
    for (const Register at : stage.inputs) {
      const std::optional<NDArray>& value = state_.registers[at];
      inputs.push_back(value ? &*value : nullptr);
    }
    runProgram(stage, inputs, results);
  } else {
    runNode(stage, results);
  }
  for (size_t i = 0; i < results.size(); ++i) set(stage.outputs[i], std::move(results[i]));
  results.clear();
  release(stage.released);
}

void Execution::runNode(const Stage& stage, std::vector<NDArray>& results) {
  throwIfStopped(options_);
  try {
    if (!stage.routines.empty()) {
      results = runControl(stage, *this);
      return;
    }
    SmallVector<const NDArray*> inputs;
    for (const Register at : stage.inputs) inputs.push_back(find(at));
    const double start = trace_ != nullptr ? trace_->now() : 0;
    if (!appendInPlace(stage, results)) results = evaluateNode(*stage.node, inputs, model_.options);
    if (trace_ == nullptr) return;
    const double end = trace_->now();
    trace_->record(trace_->rowOfNode(stage, inputs, results), start, end);
  } catch (const Error& error) {
    throw error.within(toString(*stage.node));
  }
}

// Loops gather their results in a sequence, and copying that list on each turn would take quadratic time. Nobody can
// see a change to a sequence that only this run holds, and that it is about to let go.
bool Execution::appendInPlace(const Stage& stage, std::vector<NDArray>& results) {
  if (stage.node->op != &ops::sequence_insert::kDef || stage.inputs.size() != 2 || stage.outputs.size() != 1 ||
      stage.inputs[1] == kNoValue || std::ranges::count(stage.released, stage.inputs[0]) == 0) {
    return false;
  }
  const std::optional<NDArray>& sequence = state_.registers[stage.inputs[0]];
  const NDArray& item = get(stage.inputs[1]);
  if (!sequence || !sequence->isSequence() || !sequence->isSoleOwner() || item.dataType() != sequence->itemType()) {
    return false;
  }
  const_cast<std::vector<NDArray>&>(sequence->items()).push_back(item);
  results.push_back(*sequence);
  return true;
}

void Execution::runProgram(const Stage& stage, InputArrays inputs, std::vector<NDArray>& results) {
  RunState::Slot& slot = state_.slots[stage.number];
  if (!slot.plan || !slot.plan->signature.matches(inputs)) {
    slot.plan = model_.planFor(*stage.program, inputs);
    slot.arena = nullptr;
  }
  const Plan& plan = *slot.plan;
  makeResults(stage, plan, inputs, results);
  if (plan.device) {
    DeviceRun run(plan, state_.device, options_);
    if (trace_ != nullptr) run.traceInto(*trace_, trace_->rowsOfPlan(stage, plan, inputs));
    return run.fromHost(inputs, results);
  }
  if (slot.arena == nullptr) state_.pointAtArena(slot);
  for (const auto& [entry, input, offset] : plan.inInputs) slot.addresses[entry] = inputs[input]->buffer() + offset;
  for (const auto& [entry, result, offset] : plan.inResults) slot.addresses[entry] = results[result].buffer() + offset;
  runSteps(stage, slot, inputs);
}

void Execution::makeResults(const Stage& stage, const Plan& plan, InputArrays inputs, std::vector<NDArray>& results) {
  results.reserve(plan.results.size());
  bool sharesMemory = false;
  for (const Plan::Result& result : plan.results) {
    const int output = stage.modelOutputs[results.size()];
    if (result.source == Source::Known) {
      results.push_back(plan.computed[result.position]);
    } else if (result.source == Source::Input) {
      results.push_back(viewOf(*inputs[result.position], result));
    } else if (result.source == Source::Result) {
      results.emplace_back();
      sharesMemory = true;
    } else if (output >= 0 && !targets_.empty() && targets_[output] != nullptr) {
      ops::checkOutput(targets_[output], result.desc, output);
      results.push_back(targets_[output]->view(result.desc));
    } else {
      std::shared_ptr<std::byte> memory =
          output >= 0 ? model_.results.take(result.bytes) : state_.buffers.take(result.bytes);
      const std::byte* first = memory.get() + result.offset;
      results.push_back(NDArray::borrow(first, result.desc, std::move(memory)));
    }
  }
  for (size_t i = 0; sharesMemory && i < results.size(); ++i) {
    const Plan::Result& result = plan.results[i];
    if (result.source == Source::Result) results[i] = viewOf(results[result.position], result);
  }
}

void Execution::runSteps(const Stage& stage, const RunState::Slot& slot, InputArrays inputs) {
  const Plan& plan = *slot.plan;
  const Plan::Step* const steps = plan.steps.data();
  const size_t count = plan.steps.size();
  std::byte* const* const addresses = slot.addresses.data();
  std::byte* const scratch = state_.arena.get();
  const auto runStep = [&](size_t i) {
    steps[i].run({addresses + steps[i].inputs, addresses + steps[i].outputs, scratch});
  };
  const size_t firstRow = trace_ != nullptr ? trace_->rowsOfPlan(stage, plan, inputs) : 0;
  size_t i = 0;
  try {
    if (!isWatched_) {
      for (; i < count; ++i) runStep(i);
    }
    for (double start = trace_ != nullptr ? trace_->now() : 0; i < count; ++i) {
      throwIfStopped(options_);
      runStep(i);
      if (trace_ != nullptr) start = trace_->record(firstRow + i, start, trace_->now());
    }
  } catch (const Error& error) {
    if (plan.nodes[i] == nullptr) throw;
    throw error.within(toString(*plan.nodes[i]));
  }
}

void throwIfStopped(const RunOptions& options) {
  if (options.cancellation != nullptr && options.cancellation->isCancelled()) {
    throw Error(ErrorKind::Cancelled, "the run was cancelled");
  }
  if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline) {
    throw Error(ErrorKind::Cancelled, "the run passed its deadline");
  }
}

}  // namespace sd::graph
