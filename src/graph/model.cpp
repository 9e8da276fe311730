#include "graph/model.h"

#include "execution/thread_pool.h"
#include "graph/model_impl.h"
#include "graph/passes/passes.h"
#include "graph/stopwatch.h"
#include "ops/declarable/declarable_op.h"

namespace sd::graph {
namespace {

std::vector<std::string> namesOf(const Graph& graph, const std::vector<ValueId>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const ValueId id : values) names.push_back(graph.values()[id].name);
  return names;
}

std::vector<ValueId> chooseOutputs(const Graph& graph, const std::vector<std::string>& names) {
  if (names.empty() && graph.outputs().empty()) throw badArgument("the graph has no outputs");
  if (names.empty()) return graph.outputs();
  std::vector<ValueId> outputs;
  for (const std::string& name : names) {
    outputs.push_back(graph.find(name));
    if (outputs.back() == kNoValue) {
      throw badArgument("the graph has no value named '{}'; its outputs are {}", name, namesOf(graph, graph.outputs()));
    }
  }
  return outputs;
}

// Arrays that stand for inputs of fixed shape, for planning alone; nothing if a plan needs more than their types.
std::optional<NamedArrays> placeholders(const Program& program) {
  static constexpr int64_t kNeverRead = 0;
  NamedArrays arrays;
  for (const ValueId id : program.graph().inputs()) {
    const Value& value = program.graph().values()[id];
    if (value.constant || !value.input) continue;
    const std::optional<TensorType> type = value.input->fixed();
    if (!type || isObject(type->dtype) || program.decidesShapes(id)) return std::nullopt;
    arrays.emplace(value.name, NDArray::borrow(&kNeverRead, TensorDesc::dense(*type)));
  }
  return arrays;
}

}  // namespace

Model::Impl::Impl(Rewriter::Result rewritten, std::vector<std::string> outputNames, const ops::KernelOptions& options)
    : program(std::move(rewritten), options), outputNames(std::move(outputNames)), weights(program) {
  for (const ValueId id : program.graph().inputs()) {
    const Value& value = program.graph().values()[id];
    inputs.push_back({value.name, value.input.value_or(InputType{}), value.constant.has_value()});
  }
}

SmallVector<const NDArray*> Model::Impl::byPosition(const NamedArrays& named) const {
  SmallVector<const NDArray*> arrays;
  size_t used = 0;
  for (const ModelInput& input : inputs) {
    const auto found = named.find(input.name);
    arrays.push_back(found != named.end() ? &found->second : nullptr);
    used += found != named.end() ? 1 : 0;
  }
  if (used == named.size()) return arrays;
  const std::vector<std::string> names = namesOf(program.graph(), program.graph().inputs());
  const auto unknown =
      std::ranges::find_if(named, [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  throw badArgument("the model has no input named '{}'; its inputs are {}", unknown->first, names);
}

void Model::Impl::check(InputArrays arrays) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arrays[i] != nullptr) {
      inputs[i].type.check(inputs[i].name, *arrays[i]);
    } else if (!inputs[i].hasDefault) {
      throw badArgument("input '{}' is missing; it must be {}", inputs[i].name, inputs[i].type);
    }
  }
}

std::shared_ptr<const Plan> Model::Impl::planFor(InputArrays arrays) {
  if (arrays.size() != inputs.size()) {
    throw badArgument("the model takes {} inputs, not {}: {}", inputs.size(), arrays.size(),
                      namesOf(program.graph(), program.graph().inputs()));
  }
  const uint64_t hash = Signature::hashOf(program, arrays);
  if (std::shared_ptr<const Plan> cached = plans.find(hash, arrays)) return cached;
  check(arrays);
  const Stopwatch stopwatch;
  const FlushDenormals flush;
  std::shared_ptr<const Plan> plan = makePlan(program, weights, arrays);
  if (firstPlanSeconds == 0) {
    firstPlanSeconds = stopwatch.seconds();
    firstPackSeconds = std::min<double>(weights.secondsSpent(), firstPlanSeconds);
  }
  plans.add(hash, plan);
  return plan;
}

std::vector<NDArray> Model::Impl::run(InputArrays arrays, const RunOptions& options) {
  const auto isMisaligned = [](const NDArray* array) { return array != nullptr && !array->isAligned(); };
  if (std::ranges::any_of(arrays, isMisaligned)) [[unlikely]] {
    std::list<NDArray> copies;
    SmallVector<const NDArray*> aligned;
    for (const NDArray* array : arrays)
      aligned.push_back(isMisaligned(array) ? &copies.emplace_back(array->dup()) : array);
    return run(aligned, options);
  }
  const ThreadPool::Caller caller;
  const FlushDenormals flush;
  const RunStatePool::Lease state = states.borrow();
  if (state->plan() == nullptr || !state->plan()->signature.matches(arrays)) state->setPlan(planFor(arrays));
  std::vector<NDArray> results = state->begin(arrays);
  if (!options.outputs.empty() && options.outputs.size() != results.size()) {
    throw badArgument("the model gives {} outputs, not {}: {}", results.size(), options.outputs.size(), outputNames);
  }
  if (options.cancellation == nullptr && !options.deadline) {
    state->runSteps(0, state->plan()->steps.size());
  } else {
    for (size_t i = 0; i < state->plan()->steps.size(); ++i) {
      if (options.cancellation != nullptr && options.cancellation->isCancelled()) {
        throw Error(ErrorKind::Cancelled, "the run was cancelled");
      }
      if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline) {
        throw Error(ErrorKind::Cancelled, "the run passed its deadline");
      }
      state->runSteps(i, i + 1);
    }
  }
  for (size_t i = 0; i < options.outputs.size(); ++i) {
    if (options.outputs[i] == nullptr) continue;
    ops::checkOutput(options.outputs[i], results[i].desc(), i);
    results[i] = options.outputs[i]->assign(results[i]);
  }
  return results;
}

Model::Model(Graph graph, const ModelOptions& options) {
  reportingOutOfMemory([&] {
    ops::checkOptions(options.kernels);
    const Stopwatch stopwatch;
    const FlushDenormals flush;
    std::vector<ValueId> outputs = chooseOutputs(graph, options.outputs);
    std::vector<std::string> outputNames = namesOf(graph, outputs);
    std::vector<ModelOutput> declared;
    for (const ValueId id : outputs) declared.push_back({graph.values()[id].name, graph.values()[id].declared});
    Rewriter rewriter(std::move(graph), std::move(outputs), options.kernels);
    options.optimize ? optimize(rewriter) : removeDeadCode(rewriter);
    impl_ = std::make_shared<Impl>(std::move(rewriter).finish(), std::move(outputNames), options.kernels);
    impl_->rewriteSeconds = stopwatch.seconds();
    impl_->outputs = std::move(declared);
    const std::optional<NamedArrays> arrays = placeholders(impl_->program);
    if (!arrays) return;
    const ops::TensorTypes types = prepare(*arrays);
    for (size_t i = 0; i < types.size(); ++i) {
      impl_->outputs[i].type = {types[i].dtype, std::vector<Dim>(types[i].shape.begin(), types[i].shape.end())};
    }
  });
}

const std::vector<ModelInput>& Model::inputs() const { return impl_->inputs; }
const std::vector<std::string>& Model::outputNames() const { return impl_->outputNames; }

const std::vector<ModelOutput>& Model::outputs() const { return impl_->outputs; }

NamedArrays Model::run(const NamedArrays& inputs) const { return run(inputs, {}); }
std::vector<NDArray> Model::run(std::span<const NDArray* const> inputs) const { return run(inputs, {}); }

NamedArrays Model::run(const NamedArrays& inputs, const RunOptions& options) const {
  return reportingOutOfMemory([&] {
    std::vector<NDArray> results = impl_->run(impl_->byPosition(inputs), options);
    NamedArrays named;
    for (size_t i = 0; i < results.size(); ++i) named.emplace(impl_->outputNames[i], std::move(results[i]));
    return named;
  });
}

std::vector<NDArray> Model::run(std::span<const NDArray* const> inputs, const RunOptions& options) const {
  return reportingOutOfMemory([&] { return impl_->run(inputs, options); });
}

ops::TensorTypes Model::prepare(const NamedArrays& inputs) const {
  return reportingOutOfMemory([&] {
    const std::shared_ptr<const Plan> plan = impl_->planFor(impl_->byPosition(inputs));
    return ops::TensorTypes(plan->results.begin(), plan->results.end());
  });
}

PlanSummary Model::describe(const NamedArrays& inputs) const {
  return reportingOutOfMemory([&] {
    const SmallVector<const NDArray*> arrays = impl_->byPosition(inputs);
    impl_->check(arrays);
    const FlushDenormals flush;
    PlanSummary summary;
    makePlan(impl_->program, impl_->weights, arrays, &summary);
    return summary;
  });
}

std::vector<PackedWeight> Model::packedWeights() const {
  return reportingOutOfMemory([&] { return impl_->weights.packedWeights(); });
}

MemoryUse Model::memoryUse() const {
  return {impl_->weights.bytes(), impl_->states.idleArenaBytes(), static_cast<int64_t>(impl_->plans.size())};
}

void Model::releaseSpareMemory() const { impl_->states.releaseIdle(); }

}  // namespace sd::graph
