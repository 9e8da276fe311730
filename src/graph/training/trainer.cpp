#include "graph/trainer.h"

#include <cmath>

#include "array/ndarray_factory.h"
#include "graph/gradients/backward.h"
#include "graph/model_impl.h"
#include "graph/profile.h"
#include "graph/training/checkpoint.h"
#include "graph/training/step_graph.h"
#include "graph/training/updater.h"
#include "graph/training/variants.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/random.h"

namespace sd::graph {
namespace {

// Unrelated bits for each seed, purpose and count.
enum class Draw : uint64_t { Step = 1, Shuffle = 2 };
uint64_t keyFor(int64_t seed, Draw purpose, int64_t count) {
  const uint64_t stream =
      ops::randomBits(static_cast<uint64_t>(seed) + static_cast<uint64_t>(purpose) * ops::kRandomStep);
  return ops::randomBits(stream + static_cast<uint64_t>(count) * ops::kRandomStep);
}

// std::shuffle differs from one standard library to the next.
void shuffle(std::span<int64_t> order, uint64_t key) {
  for (size_t i = order.size(); i > 1; --i)
    std::swap(order[i - 1], order[ops::randomBits(key + i * ops::kRandomStep) % i]);
}

int64_t countRows(const NamedArrays& data) {
  if (data.empty()) throw badArgument("there is no data to fit");
  const auto& [firstName, first] = *data.begin();
  for (const auto& [name, array] : data) {
    if (array.isScalar() || array.shape()[0] == 0) throw badShape("'{}' has no rows: it is {}", name, array.desc());
    if (array.shape()[0] == first.shape()[0]) continue;
    throw badShape("'{}' has {} rows, but '{}' has {}", firstName, first.shape()[0], name, array.shape()[0]);
  }
  return first.shape()[0];
}

}  // namespace

class Trainer::Impl {
 public:
  Impl(const Graph& graph, const TrainerOptions& options)
      : source(separateVariables(graph)), state{options}, model(compile()) {
    for (const Slot& slot : slots) {
      values.push_back(verifiedConstant(source, source.find(slot.name)).permute(slot.order).dup());
      results.push_back(values.back().like());
      if (slot.isTrained) updater.add(slot.name, values.back(), results.back(), options.optimizer, options.kernels);
    }
  }

  double step(const NamedArrays& batch) {
    std::vector<NDArray*> outputs;
    outputs.reserve(results.size() + 1);
    for (NDArray& result : results) outputs.push_back(&result);
    outputs.push_back(nullptr);
    const auto loss = model.run(inputsFor(batch), {.outputs = outputs}).back().e<double>(0);
    if (!std::isfinite(loss))
      throw badArgument("the loss is {} in step {}; the variables stay as they were", loss, state.steps + 1);
    updater.step(state.options.optimizer, state.steps + 1, state.options.kernels);
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!slots[i].isTrained) std::swap(values[i], results[i]);
    }
    ++state.steps;
    return loss;
  }

  std::vector<const NDArray*> inputsFor(const NamedArrays& batch) {
    for (const auto& [name, array] : batch) {
      const ValueId id = source.find(name);
      if (id == kNoValue || !source.values()[id].input) throw badArgument("the graph has no input named '{}'", name);
    }
    key.p(0, static_cast<int64_t>(keyFor(state.options.seed, Draw::Step, state.steps)));
    std::vector<const NDArray*> inputs;
    inputs.reserve(model.inputs().size());
    for (const NDArray& value : values) inputs.push_back(&value);
    inputs.push_back(&key);
    for (const ModelInput& input : std::span(model.inputs()).subspan(inputs.size())) {
      const auto found = batch.find(input.name);
      inputs.push_back(found != batch.end() ? &found->second : nullptr);
    }
    return inputs;
  }

  // A graph with a fixed batch size cannot take the rows that are left over.
  bool takesShortBatches(const NamedArrays& data) const {
    return std::ranges::none_of(model.inputs(), [&](const ModelInput& input) {
      const auto& dims = input.type.dims;
      return data.contains(input.name) && dims && !dims->empty() && dims->front().size != Dim::kFree;
    });
  }

  // The last one is kept, since a caller may fit one batch at a time.
  NDArray orderOfEpoch(int64_t rows, bool shuffles) {
    const int64_t epoch = shuffles ? state.epochs : -1;
    if (order_.lengthOf() == rows && orderedEpoch_ == epoch) return order_;
    order_ = NDArray::allocate({DataType::INT64, {rows}}).linspace(0);
    orderedEpoch_ = epoch;
    if (shuffles)
      shuffle({order_.bufferAsT<int64_t>(), size_t(rows)}, keyFor(state.options.seed, Draw::Shuffle, epoch));
    return order_;
  }

  NDArray unstored(size_t slot, const NDArray& stored) const { return stored.permute(slots[slot].inverseOrder()); }
  size_t slotNamed(const std::string& name) const {
    return std::ranges::find(slots, name, &Slot::name) - slots.begin();
  }

  Graph current() const {
    NamedArrays contents;
    for (size_t i = 0; i < slots.size(); ++i) contents.emplace(slots[i].name, unstored(i, values[i]).dup());
    return withConstants(source, contents);
  }

  // Views of the optimiser's moments, under their names in a checkpoint.
  NamedArrays moments() const {
    NamedArrays named;
    for (size_t i = 0, trained = 0; i < slots.size(); ++i) {
      if (!slots[i].isTrained) continue;
      int number = 0;
      for (const NDArray& moment : updater.moments(trained++)) {
        named.emplace(formatText("{}moment{}/{}", kTrainingPrefix, ++number, slots[i].name), unstored(i, moment));
      }
    }
    return named;
  }

  Graph source;
  TrainingState state;
  std::vector<Slot> slots;
  Model model;
  /// Each slot's contents, and the step graph's output for it.
  std::vector<NDArray> values;
  std::vector<NDArray> results;
  Updater updater;
  NDArray key = NDArrayFactory::scalar(int64_t{0});

 private:
  Model compile() {
    checkOptimizer(state.options.optimizer);
    StepGraph made = makeStepGraph(source, state.options);
    slots = std::move(made.slots);
    return Model(std::move(made.graph), {.kernels = state.options.kernels});
  }

  NDArray order_;
  int64_t orderedEpoch_ = -1;
};

Trainer::Trainer(const Graph& graph, const TrainerOptions& options)
    : impl_(reportingOutOfMemory([&] { return std::make_unique<Impl>(graph, options); })) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Trainer Trainer::resume(const Graph& checkpoint, const ops::KernelOptions& kernels) {
  TrainingState state = TrainingState::readFrom(checkpoint);
  state.options.kernels = kernels;
  Trainer trainer(checkpoint, state.options);
  trainer.impl_->state = state;
  for (auto& [name, moment] : trainer.impl_->moments()) moment.assign(savedArray(checkpoint, name, moment.desc()));
  return trainer;
}

Graph Trainer::checkpoint() const {
  Graph graph = impl_->current();
  impl_->state.addTo(graph);
  for (const auto& [name, moment] : impl_->moments()) graph.addConstant(moment.dup(), name);
  return graph;
}

double Trainer::step(const NamedArrays& batch) {
  return reportingOutOfMemory([&] { return impl_->step(batch); });
}

double Trainer::fit(const NamedArrays& data, const FitOptions& options) {
  if (options.epochs < 0 || options.batchSize < 1) {
    throw badArgument("the epochs must be 0 or more and the batch size positive, not {} and {}", options.epochs,
                      options.batchSize);
  }
  const int64_t rows = countRows(data);
  const int64_t size = std::min(options.batchSize, rows);
  const int64_t used = impl_->takesShortBatches(data) ? rows : rows / size * size;
  NamedArrays dense;
  for (const auto& [name, array] : data) dense.emplace(name, array.contiguous());
  TrainingState& state = impl_->state;
  if (state.rowsDone >= used) state.endEpoch();

  FitProgress progress;
  for (int64_t epoch = 0; epoch < options.epochs; ++epoch) {
    const NDArray order = impl_->orderOfEpoch(rows, options.shuffle);
    progress = {state.epochs, ceilDiv(state.rowsDone, size)};
    progress.batches = progress.batch + ceilDiv(used - state.rowsDone, size);
    while (!progress.endsEpoch()) {
      const NDArray picked = order.slice(0, state.rowsDone, std::min(state.rowsDone + size, used));
      NamedArrays batch;
      for (const auto& [name, array] : dense) {
        batch.emplace(name, ops::gather().evaluate({&array, &picked}, {}, state.options.kernels)[0]);
      }
      progress.loss = step(batch);
      state.rowsDone += picked.lengthOf();
      state.lossSum += progress.loss * static_cast<double>(picked.lengthOf());
      progress.meanLoss = state.lossSum / static_cast<double>(state.rowsDone);
      if (++progress.batch == progress.batches) state.endEpoch();
      const int64_t stepsBefore = state.steps;
      if (options.progress && !options.progress(progress)) return progress.meanLoss;
      if (state.steps != stepsBefore) throw badArgument("a fit's progress function cannot train");
    }
  }
  return progress.meanLoss;
}

void Trainer::setLearningRate(double rate) {
  Optimizer changed = impl_->state.options.optimizer;
  changed.learningRate = rate;
  checkOptimizer(changed);
  impl_->state.options.optimizer = changed;
}

const TrainerOptions& Trainer::options() const { return impl_->state.options; }
int64_t Trainer::steps() const { return impl_->state.steps; }
int64_t Trainer::epochs() const { return impl_->state.epochs; }

std::vector<std::string> Trainer::trainedVariables() const {
  std::vector<std::string> names;
  for (const Slot& slot : impl_->slots) {
    if (slot.isTrained) names.push_back(slot.name);
  }
  return names;
}

NDArray Trainer::variable(const std::string& name) const {
  const size_t slot = impl_->slotNamed(name);
  if (slot < impl_->slots.size()) return impl_->unstored(slot, impl_->values[slot]).dup();
  return verifiedConstant(impl_->source, valueNamed(impl_->source, name)).dup();
}

NDArray Trainer::gradient(const std::string& name) const {
  const size_t slot = impl_->slotNamed(name);
  if (slot == impl_->slots.size() || !impl_->slots[slot].isTrained)
    throw badArgument("'{}' is not being trained", name);
  return impl_->unstored(slot, impl_->results[slot]).dup();
}

Graph Trainer::graph(const std::vector<std::string>& outputs) const {
  const Graph current = impl_->current();
  std::vector<ValueId> ids = outputs.empty() ? current.outputs() : std::vector<ValueId>();
  const ValueId loss = current.find(options().loss);
  std::erase(ids, loss);
  for (const std::string& name : outputs) ids.push_back(valueNamed(current, name));
  return forInference(current, ids.empty() ? std::vector{loss} : ids);
}

Profile Trainer::profile(const NamedArrays& batch, int runs) const {
  const std::vector<const NDArray*> inputs = impl_->inputsFor(batch);
  NamedArrays named;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) named.emplace(impl_->model.inputs()[i].name, *inputs[i]);
  }
  return sd::graph::profile(impl_->model, named, runs);
}

}  // namespace sd::graph
