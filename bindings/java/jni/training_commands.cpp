#include "commands.h"
#include "common/options.h"
#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "graph/grad_check.h"
#include "stack.h"

namespace sd::jni {
namespace {

using graph::Graph;
using graph::NamedArrays;
using graph::Trainer;
using Names = std::vector<std::string>;

graph::ValueId valueId(Call& call) { return static_cast<graph::ValueId>(call.integer()); }

NamedArrays namedArrays(Call& call) {
  const auto given = call.inputs();
  NamedArrays named;
  for (const NDArray& array : given.arrays) named.emplace(call.text(), array);
  return named;
}

Names readNames(Call& call) {
  Names names(call.integer());
  for (std::string& name : names) name = call.text();
  return names;
}

void putNames(Call& call, const Names& names) {
  call.put(std::ssize(names));
  for (const std::string& name : names) call.putText(name);
}

graph::TrainerOptions readOptions(Call& call) {
  graph::TrainerOptions options;
  for (int64_t left = call.integer(); left > 0; --left) {
    const std::string key = call.text();
    bindings::setOption(options, key, call.text());
  }
  return options;
}

void markVariable(Call& call) {
  auto& graph = call.object<Graph>();
  graph.markVariable(valueId(call));
}

void addLoss(Call& call) {
  auto& graph = call.object<Graph>();
  const std::string name = call.text();
  const auto kind = static_cast<graph::Loss>(call.integer());
  const graph::ValueId prediction = valueId(call);
  withEnoughStack([&] { call.put(graph::addLoss(graph, kind, prediction, valueId(call), name)); });
}

void addGradients(Call& call) {
  auto& graph = call.object<Graph>();
  const graph::ValueId loss = valueId(call);
  const SmallVector<int64_t> sources = call.integers();
  onLargeStack([&] {
    const std::vector<graph::ValueId> gradients = graph::addGradients(graph, loss, {sources.begin(), sources.end()});
    call.putIntegers({gradients.begin(), gradients.end()});
  });
}

void checkGradients(Call& call) {
  const auto& graph = call.object<Graph>();
  const graph::GradCheck check{call.real(), call.real(), call.integer()};
  const NamedArrays inputs = namedArrays(call);
  onLargeStack([&] {
    const graph::GradCheck::Result result = check.run(graph, inputs, readNames(call));
    call.put(result.passed ? 1 : 0);
    call.put(result.elements);
    call.putText(result.source);
    call.put(result.index);
    for (const double figure : {result.gradient, result.difference, result.error}) call.putReal(figure);
  });
}

void newTrainer(Call& call) {
  const auto& graph = call.object<Graph>();
  onLargeStack([&] { call.putObject(std::make_shared<Trainer>(graph, readOptions(call))); });
}

void resumeTrainer(Call& call) {
  const auto& graph = call.object<Graph>();
  onLargeStack([&] { call.putObject(std::make_shared<Trainer>(Trainer::resume(graph, readOptions(call).kernels))); });
}

void step(Call& call) {
  auto& trainer = call.object<Trainer>();
  const NamedArrays batch = namedArrays(call);
  withEnoughStack([&] { call.putReal(trainer.step(batch)); });
}

void keepData(Call& call) {
  NamedArrays data = namedArrays(call);
  withEnoughStack([&] {
    for (auto& [name, array] : data) array = array.dup();
    call.putObject(std::make_shared<NamedArrays>(std::move(data)));
  });
}

// Java runs the loop, so that its progress function is called outside native code.
void fitBatch(Call& call) {
  auto& trainer = call.object<Trainer>();
  const auto& data = call.object<NamedArrays>();
  const auto report = [&](const graph::FitProgress& progress) {
    for (const int64_t count : {progress.epoch, progress.batch, progress.batches}) call.put(count);
    for (const double loss : {progress.loss, progress.meanLoss}) call.putReal(loss);
    return false;
  };
  withEnoughStack([&] { trainer.fit(data, {1, call.integer(), call.flag(), report}); });
}

void setLearningRate(Call& call) {
  auto& trainer = call.object<Trainer>();
  trainer.setLearningRate(call.real());
}

void describeTrainer(Call& call) {
  const auto& trainer = call.object<Trainer>();
  call.put(trainer.steps());
  call.put(trainer.epochs());
  call.putReal(trainer.options().optimizer.learningRate);
  if (call.flag()) putNames(call, trainer.trainedVariables());
}

void readVariable(Call& call) {
  const auto& trainer = call.object<Trainer>();
  const std::string name = call.text();
  withEnoughStack([&] { call.putArray(call.flag() ? trainer.gradient(name) : trainer.variable(name)); });
}

void trainedGraph(Call& call) {
  const auto& trainer = call.object<Trainer>();
  onLargeStack([&] { call.putObject(std::make_shared<Graph>(trainer.graph(readNames(call)))); });
}

void saveCheckpoint(Call& call) {
  const auto& trainer = call.object<Trainer>();
  onLargeStack([&] { formats::saveGraph(trainer.checkpoint(), call.text()); });
}

}  // namespace

std::span<const Command> trainingCommands() {
  static constexpr Command kCommands[] = {
      {"MARK_VARIABLE", markVariable},
      {"LIST_VARIABLES", [](Call& call) { putNames(call, variableNames(call.object<Graph>())); }},
      {"ADD_LOSS", addLoss},
      {"ADD_GRADIENTS", addGradients},
      {"CHECK_GRADIENTS", checkGradients},
      {"NEW_TRAINER", newTrainer},
      {"RESUME_TRAINER", resumeTrainer},
      {"TRAIN_STEP", step},
      {"KEEP_DATA", keepData},
      {"FIT_BATCH", fitBatch},
      {"SET_LEARNING_RATE", setLearningRate},
      {"DESCRIBE_TRAINER", describeTrainer},
      {"READ_VARIABLE", readVariable},
      {"TRAINED_GRAPH", trainedGraph},
      {"CHECKPOINT", saveCheckpoint},
  };
  return kCommands;
}

}  // namespace sd::jni
