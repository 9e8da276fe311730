#include "array/ndarray_factory.h"
#include "common/options.h"
#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "graph/grad_check.h"
#include "handles.h"
#include "spindle_training.h"

using namespace sd;
using namespace sd::c;

struct spindle_trainer : graph::Trainer {};
struct spindle_trainer_options : graph::TrainerOptions {};

static graph::TrainerOptions orDefaults(const spindle_trainer_options* options) {
  return options != nullptr ? *options : spindle_trainer_options{};
}

spindle_status spindle_graph_add_variable(spindle_graph* graph, const spindle_array* array, const char* name,
                                          spindle_value* out) {
  return produce(out, [&] {
    return required(graph, "graph").addVariable(required(array, "array").array.dup(), textOrEmpty(name));
  });
}

spindle_status spindle_graph_mark_variable(spindle_graph* graph, spindle_value constant) {
  return guarded([&] { required(graph, "graph").markVariable(constant); });
}

spindle_status spindle_graph_variables(const spindle_graph* graph, spindle_array** out) {
  return produceArray(out, [&] {
    const std::vector<std::string> names = variableNames(required(graph, "graph"));
    return NDArrayFactory::strings({std::ssize(names)}, names);
  });
}

spindle_status spindle_graph_add_loss(spindle_graph* graph, spindle_loss kind, spindle_value prediction,
                                      spindle_value target, const char* name, spindle_value* out) {
  return produce(out, [&] {
    return addLoss(required(graph, "graph"), static_cast<graph::Loss>(kind), prediction, target,
                   name != nullptr ? name : "loss");
  });
}

spindle_status spindle_graph_add_gradients(spindle_graph* graph, spindle_value loss, const spindle_value* sources,
                                           size_t count, spindle_value* gradients) {
  return guarded([&] {
    const std::span<const spindle_value> given = listOf(sources, count, "sources");
    const std::span<spindle_value> results = listOf(gradients, count, "gradients");
    std::ranges::copy(addGradients(required(graph, "graph"), loss, {given.begin(), given.end()}), results.begin());
  });
}

spindle_status spindle_graph_check_gradients(const spindle_graph* graph, const spindle_named_array* inputs,
                                             size_t count, double* error) {
  return produce(error,
                 [&] { return graph::GradCheck().run(required(graph, "graph"), namedArrays(inputs, count)).error; });
}

spindle_status spindle_trainer_options_create(spindle_trainer_options** out) {
  return produce(out, [] { return new spindle_trainer_options{}; });
}

spindle_status spindle_trainer_options_set(spindle_trainer_options* options, const char* key, const char* value) {
  return guarded([&] {
    bindings::setOption(required(options, "options"), requiredText(key, "key"), requiredText(value, "value"));
  });
}

void spindle_trainer_options_release(spindle_trainer_options* options) { delete options; }

spindle_status spindle_trainer_create(const spindle_graph* graph, const spindle_trainer_options* options,
                                      spindle_trainer** out) {
  return produce(out,
                 [&] { return new spindle_trainer{graph::Trainer(required(graph, "graph"), orDefaults(options))}; });
}

spindle_status spindle_trainer_resume(const char* path, const spindle_trainer_options* options, spindle_trainer** out) {
  return produce(out, [&] {
    const graph::Graph checkpoint = formats::loadGraphUnmapped(requiredText(path, "path"));
    return new spindle_trainer{graph::Trainer::resume(checkpoint, orDefaults(options).kernels)};
  });
}

spindle_status spindle_trainer_save_checkpoint(const spindle_trainer* trainer, const char* path) {
  return guarded([&] { formats::saveGraph(required(trainer, "trainer").checkpoint(), requiredText(path, "path")); });
}

void spindle_trainer_release(spindle_trainer* trainer) { delete trainer; }

spindle_status spindle_trainer_step(spindle_trainer* trainer, const spindle_named_array* batch, size_t count,
                                    double* loss) {
  return produce(loss, [&] { return required(trainer, "trainer").step(namedArrays(batch, count)); });
}

spindle_status spindle_trainer_fit(spindle_trainer* trainer, const spindle_named_array* data, size_t count,
                                   const spindle_fit_options* options, double* loss) {
  return produce(loss, [&] {
    const spindle_fit_options given = required(options, "options");
    const auto report = [&](const graph::FitProgress& now) {
      const spindle_fit_progress progress{now.epoch, now.batch, now.batches, now.loss, now.meanLoss};
      return given.progress == nullptr || given.progress(&progress, given.context);
    };
    return required(trainer, "trainer")
        .fit(namedArrays(data, count), {given.epochs, given.batch_size, given.shuffle, report});
  });
}

spindle_status spindle_trainer_set_learning_rate(spindle_trainer* trainer, double rate) {
  return guarded([&] { required(trainer, "trainer").setLearningRate(rate); });
}

int64_t spindle_trainer_steps(const spindle_trainer* trainer) { return trainer != nullptr ? trainer->steps() : 0; }
int64_t spindle_trainer_epochs(const spindle_trainer* trainer) { return trainer != nullptr ? trainer->epochs() : 0; }

spindle_status spindle_trainer_variable(const spindle_trainer* trainer, const char* name, spindle_array** out) {
  return produceArray(out, [&] { return required(trainer, "trainer").variable(requiredText(name, "name")); });
}

spindle_status spindle_trainer_gradient(const spindle_trainer* trainer, const char* name, spindle_array** out) {
  return produceArray(out, [&] { return required(trainer, "trainer").gradient(requiredText(name, "name")); });
}

spindle_status spindle_trainer_graph(const spindle_trainer* trainer, const char* const* outputs, size_t count,
                                     spindle_graph** out) {
  return produce(out, [&] {
    std::vector<std::string> names;
    for (const char* name : listOf(outputs, count, "outputs")) names.emplace_back(requiredText(name, "an output"));
    return new spindle_graph{required(trainer, "trainer").graph(names)};
  });
}
