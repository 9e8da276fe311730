#include "graph/model.h"

#include "blas/words/kernel.h"
#include "execution/thread_pool.h"
#include "graph/execution.h"
#include "graph/passes/half_types.h"
#include "graph/trace.h"
#include "graph/usual_shape.h"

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

std::vector<ModelInput> inputsOf(const Graph& graph, const std::vector<ValueId>& chosen) {
  std::vector<bool> isNeeded(graph.values().size());
  for (const ValueId id : chosen) isNeeded[id] = true;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    const Node& node = graph.nodes()[i];
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return isNeeded[id]; })) continue;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) isNeeded[id] = true;
    }
  }
  std::vector<ModelInput> inputs;
  for (const ValueId id : graph.inputs()) {
    const Value& value = graph.values()[id];
    inputs.push_back({value.name, value.input.value_or(ValueType{}), value.constant || !isNeeded[id]});
  }
  return inputs;
}

std::vector<ModelOutput> outputsOf(const Graph& graph, const std::vector<ValueId>& chosen) {
  std::vector<ModelOutput> outputs;
  outputs.reserve(chosen.size());
  for (const ValueId id : chosen) outputs.push_back({graph.values()[id].name, graph.values()[id].declared});
  return outputs;
}

ops::KernelOptions cpuOptions(const Graph& graph, const ModelOptions& model) {
  ops::KernelOptions options = model.kernels;
  if (model.optimize && options.precision == Precision::F32 && multipliesOnlyBf16(graph)) {
    options.precision = Precision::BF16;
  }
  const bool isLacking = options.precision == Precision::BF16 && !blas::words::multipliesHalves(options.isa);
  if (model.device != Device::Cpu || isLacking) options.precision = Precision::F32;
  ops::checkOptions(options);
  return options;
}

std::optional<TensorType> usualType(const ValueType& input) {
  if (!input.dims || input.isSequence || input.isOptional) return std::nullopt;
  TensorType type{input.dtype};
  for (const Dim& dim : *input.dims) {
    const std::optional<int64_t> size = usualSize(dim);
    if (!size) return std::nullopt;
    type.shape.push_back(*size);
  }
  checkShape(type.shape);
  return type;
}

// Arrays that stand for inputs of fixed or usual shape, for planning alone; nothing if a plan needs more than their
// types.
std::optional<NamedArrays> placeholders(const CompiledModel& model) {
  static constexpr int64_t kNeverRead = 0;
  if (model.stages.only == nullptr) return std::nullopt;
  const Program& program = *model.stages.only->program;
  NamedArrays arrays;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    if (model.inputs[i].hasDefault) continue;
    const std::optional<TensorType> type = usualType(model.inputs[i].type);
    if (!type || isObject(type->dtype) || program.decidesShapes(program.inputs()[i])) return std::nullopt;
    arrays.emplace(model.inputs[i].name, NDArray::borrow(&kNeverRead, TensorDesc::dense(*type)));
  }
  return arrays;
}

void prepareUsualShapes(const Model& model, const CompiledModel& compiled) {
  try {
    if (const std::optional<NamedArrays> arrays = placeholders(compiled)) model.prepare(*arrays);
  } catch (const Error& error) {
    // They are only advice: the caller's shapes may yet fit.
    if (error.kind() == ErrorKind::DeviceFailure) throw;
  }
}

}  // namespace

CompiledModel::CompiledModel(Graph graph, const std::vector<ValueId>& chosen, const ModelOptions& modelOptions,
                             ResultLayout layout)
    : options(cpuOptions(graph, modelOptions)),
      inputs(inputsOf(graph, chosen)),
      outputs(outputsOf(graph, chosen)),
      outputNames(namesOf(graph, chosen)),
      deviceWeights(DeviceWeights::openFor(modelOptions)),
      weights(options, deviceWeights.get()),
      lowered(lower(std::move(graph), chosen,
                    {.kernels = options, .optimize = modelOptions.optimize, .device = modelOptions.device}, weights)),
      stages(cutIntoStages(lowered, weights, options, layout)),
      plans(stages.count),
      results(layout == ResultLayout::Dense ? 2 * outputs.size() : 0) {}

SmallVector<const NDArray*> CompiledModel::byPosition(const NamedArrays& named) const {
  SmallVector<const NDArray*> arrays;
  size_t used = 0;
  for (const ModelInput& input : inputs) {
    const auto found = named.find(input.name);
    arrays.push_back(found != named.end() ? &found->second : nullptr);
    used += found != named.end() ? 1 : 0;
  }
  if (used == named.size()) return arrays;
  const std::vector<std::string> names = namesOf(lowered.graphs[0], lowered.graphs[0].inputs());
  const auto unknown =
      std::ranges::find_if(named, [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  throw badArgument("the model has no input named '{}'; its inputs are {}", unknown->first, names);
}

void CompiledModel::check(InputArrays arrays) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arrays[i] != nullptr) {
      inputs[i].type.check(inputs[i].name, *arrays[i]);
    } else if (!inputs[i].hasDefault && !inputs[i].type.isOptional) {
      throw badArgument("input '{}' is missing; it must be {}", inputs[i].name, inputs[i].type);
    }
  }
}

std::shared_ptr<const Plan> CompiledModel::planFor(const Program& program, InputArrays arrays) {
  const uint64_t hash = Signature::hashOf(program, arrays);
  if (std::shared_ptr<const Plan> cached = plans.find(hash, program, arrays)) return cached;
  // Inputs that match a plan have been checked before.
  if (stages.only != nullptr) check(arrays);
  const Stopwatch stopwatch;
  const FlushDenormals flush;
  std::shared_ptr<const Plan> plan = makePlan(program, weights, arrays);
  if (plansMade++ < stages.count) {
    firstPlanSeconds += stopwatch.seconds();
    firstPackSeconds = std::min<double>(weights.secondsSpent(), firstPlanSeconds);
  }
  plans.add(hash, plan);
  return plan;
}

std::vector<NDArray> CompiledModel::run(InputArrays arrays, const RunOptions& runOptions, Trace* trace) {
  if (arrays.size() != inputs.size()) {
    throw badArgument("the model takes {} inputs, not {}: {}", inputs.size(), arrays.size(),
                      namesOf(lowered.graphs[0], lowered.graphs[0].inputs()));
  }
  const auto isMisaligned = [](const NDArray* array) { return array != nullptr && !array->isAligned(); };
  if (std::ranges::any_of(arrays, isMisaligned)) [[unlikely]] {
    std::list<NDArray> copies;
    SmallVector<const NDArray*> aligned;
    for (const NDArray* array : arrays)
      aligned.push_back(isMisaligned(array) ? &copies.emplace_back(array->dup()) : array);
    return run(aligned, runOptions, trace);
  }
  const ThreadPool::Caller caller;
  const FlushDenormals flush;
  const RunStatePool::Lease state = states.borrow();
  return Execution(*this, *state, runOptions, trace).run(arrays);
}

Model::Model(Graph graph, const ModelOptions& options) {
  reportingOutOfMemory([&] {
    const Stopwatch stopwatch;
    const FlushDenormals flush;
    const std::vector<ValueId> outputs = chooseOutputs(graph, options.outputs);
    impl_ = std::make_shared<Impl>(std::move(graph), outputs, options);
    impl_->rewriteSeconds = stopwatch.seconds();
    const auto isFree = [](const ModelInput& input) { return !input.hasDefault && !input.type.fixed(); };
    if (std::ranges::any_of(impl_->inputs, isFree)) return prepareUsualShapes(*this, *impl_);
    const std::optional<NamedArrays> arrays = placeholders(*impl_);
    if (!arrays) return;
    const ops::TensorTypes types = prepare(*arrays);
    for (size_t i = 0; i < types.size(); ++i) {
      std::optional<ValueType>& type = impl_->outputs[i].type;
      const Shape& shape = types[i].shape;
      type = {types[i].dtype, std::vector<Dim>(shape.begin(), shape.end()), false, type && type->isOptional};
    }
  });
}

const std::vector<ModelInput>& Model::inputs() const { return impl_->inputs; }
const std::vector<std::string>& Model::outputNames() const { return impl_->outputNames; }

Precision Model::precision() const {
  return impl_->deviceWeights ? impl_->deviceWeights->precision() : impl_->options.precision;
}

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
    const SmallVector<const NDArray*> arrays = impl_->byPosition(inputs);
    ops::TensorTypes types;
    if (impl_->stages.only == nullptr) {
      for (const NDArray& result : impl_->run(arrays, {})) types.push_back(result.desc());
      return types;
    }
    const std::shared_ptr<const Plan> plan = impl_->planFor(*impl_->stages.only->program, arrays);
    for (const Plan::Result& result : plan->results) types.push_back(result.desc);
    return types;
  });
}

PlanSummary Model::describe(const NamedArrays& inputs) const {
  return reportingOutOfMemory([&] {
    const SmallVector<const NDArray*> arrays = impl_->byPosition(inputs);
    if (impl_->stages.only == nullptr) {
      Trace trace(impl_->weights);
      impl_->run(arrays, {}, &trace);
      return trace.summary();
    }
    impl_->check(arrays);
    const FlushDenormals flush;
    PlanSummary summary;
    makePlan(*impl_->stages.only->program, impl_->weights, arrays, &summary);
    return summary;
  });
}

std::vector<PackedWeight> Model::packedWeights() const {
  return reportingOutOfMemory([&] { return impl_->weights.packedWeights(); });
}

MemoryUse Model::memoryUse() const {
  return {impl_->weights.bytes() + (impl_->deviceWeights ? impl_->deviceWeights->bytes() : 0),
          impl_->states.idleArenaBytes() + impl_->results.idleBytes(), static_cast<int64_t>(impl_->plans.size()),
          impl_->plansMade};
}

void Model::releaseSpareMemory() const {
  impl_->states.releaseIdle();
  impl_->results.releaseIdle();
}

}  // namespace sd::graph
