#include <deque>

#include "formats/model_files.h"
#include "graph/profile.h"
#include "handles.h"

using namespace sd;
using namespace sd::c;

namespace {

// It points into itself and into the model, so it stays where it is made.
struct ValueInfo : spindle_value_info {
  ValueInfo(const std::string& valueName, const graph::ValueType* type, bool hasDefault)
      : spindle_value_info{.name = valueName.c_str(), .rank = -1, .has_default = hasDefault} {
    if (type == nullptr) return;
    dtype = static_cast<spindle_dtype>(type->dtype);
    is_sequence = type->isSequence;
    is_optional = type->isOptional;
    if (!type->dims) return;
    for (const graph::Dim& dim : *type->dims) {
      sizes.push_back(dim.size);
      names.push_back(dim.name.c_str());
    }
    rank = static_cast<int>(sizes.size());
    shape = sizes.data();
    axis_names = names.data();
  }

  Shape sizes;
  SmallVector<const char*> names;
};

}  // namespace

struct spindle_model {
  explicit spindle_model(graph::Model compiled) : model(std::move(compiled)) {
    for (const graph::ModelInput& input : model.inputs())
      inputs.emplace_back(input.name, &input.type, input.hasDefault);
    for (const graph::ModelOutput& output : model.outputs()) {
      outputs.emplace_back(output.name, output.type ? &*output.type : nullptr, false);
    }
  }

  graph::Model model;
  std::string precision{toString(model.precision())};
  std::deque<ValueInfo> inputs;
  std::deque<ValueInfo> outputs;
};

struct spindle_run_options {
  CancellationToken cancellation;
  double timeoutSeconds = -1;
};

struct spindle_profile {
  graph::Profile profile;
  /// By spindle_report.
  std::vector<std::string> reports{toTable(profile), toChromeTrace(profile), toHtml(profile, "Profile")};
};

spindle_status spindle_model_create(const spindle_graph* graph, const spindle_options* options, spindle_model** out) {
  return produce(out,
                 [&] { return new spindle_model(graph::Model(required(graph, "graph"), optionsOrDefaults(options))); });
}

spindle_status spindle_model_load(const char* path, const spindle_options* options, spindle_model** out) {
  return produce(out, [&] {
    return new spindle_model(formats::loadModel(requiredText(path, "path"), optionsOrDefaults(options)));
  });
}

void spindle_model_release(spindle_model* model) { delete model; }

size_t spindle_model_input_count(const spindle_model* model) { return model != nullptr ? model->inputs.size() : 0; }
size_t spindle_model_output_count(const spindle_model* model) { return model != nullptr ? model->outputs.size() : 0; }

const spindle_value_info* spindle_model_input(const spindle_model* model, size_t index) {
  return index < spindle_model_input_count(model) ? &model->inputs[index] : nullptr;
}
const spindle_value_info* spindle_model_output(const spindle_model* model, size_t index) {
  return index < spindle_model_output_count(model) ? &model->outputs[index] : nullptr;
}

const char* spindle_model_precision(const spindle_model* model) {
  return model != nullptr ? model->precision.c_str() : nullptr;
}

static void checkInputCount(const spindle_model* model, size_t count) {
  if (count != required(model, "model").inputs.size()) {
    throw badArgument("the model takes {} inputs, not {}", model->inputs.size(), count);
  }
}

static void checkOutputCount(const spindle_model* model, size_t count) {
  if (count != model->outputs.size())
    throw badArgument("the model gives {} outputs, not {}", model->outputs.size(), count);
}

static SmallVector<const NDArray*> inputsFor(const spindle_model* model, const spindle_array* const* inputs,
                                             size_t count) {
  checkInputCount(model, count);
  return inputArrays(inputs, count);
}

static graph::RunOptions limitsOf(const spindle_run_options* options) {
  if (options == nullptr) return {};
  return {&options->cancellation, bindings::deadlineAfter(options->timeoutSeconds)};
}

spindle_status spindle_model_run(const spindle_model* model, const spindle_array* const* inputs, size_t input_count,
                                 spindle_array** outputs, size_t output_count, const spindle_run_options* run_options) {
  return guarded([&] {
    const SmallVector<const NDArray*> arrays = inputsFor(model, inputs, input_count);
    checkOutputCount(model, output_count);
    const std::span<spindle_array*> targets = listOf(outputs, output_count, "outputs");
    const SmallVector<NDArray*> given = outputArrays(targets);
    graph::RunOptions options = limitsOf(run_options);
    options.outputs = given;
    handOver(model->model.run(arrays, options), targets);
  });
}

spindle_status spindle_model_run_on_device(const spindle_model* model, const spindle_device_array* const* inputs,
                                           size_t input_count, spindle_device_array** outputs, size_t output_count,
                                           const spindle_run_options* run_options) {
  return guarded([&] {
    checkInputCount(model, input_count);
    checkOutputCount(model, output_count);
    const std::span<spindle_device_array*> targets = listOf(outputs, output_count, "outputs");
    graph::NamedDeviceArrays named;
    for (size_t i = 0; const spindle_device_array* input : listOf(inputs, input_count, "inputs")) {
      if (input != nullptr) named.emplace(model->inputs[i].name, *input);
      ++i;
    }
    named = model->model.runOnDevice(named, limitsOf(run_options));
    std::vector<std::unique_ptr<spindle_device_array>> results;
    results.reserve(output_count);
    for (const ValueInfo& output : model->outputs)
      results.push_back(std::make_unique<spindle_device_array>(named.at(output.name)));
    std::ranges::transform(results, targets.begin(), [](auto& result) { return result.release(); });
  });
}

void spindle_model_release_spare_memory(const spindle_model* model) {
  if (model != nullptr) model->model.releaseSpareMemory();
}

spindle_status spindle_run_options_create(spindle_run_options** out) {
  return produce(out, [] { return new spindle_run_options; });
}

spindle_status spindle_run_options_set_timeout(spindle_run_options* run_options, double seconds) {
  return guarded([&] { required(run_options, "run_options").timeoutSeconds = seconds; });
}

spindle_status spindle_run_options_set_cancelled(spindle_run_options* run_options, bool cancelled) {
  return guarded([&] {
    CancellationToken& token = required(run_options, "run_options").cancellation;
    cancelled ? token.cancel() : token.reset();
  });
}

void spindle_run_options_release(spindle_run_options* run_options) { delete run_options; }

spindle_status spindle_model_profile(const spindle_model* model, const spindle_array* const* inputs, size_t input_count,
                                     int runs, spindle_profile** out) {
  return produce(out, [&] {
    const SmallVector<const NDArray*> arrays = inputsFor(model, inputs, input_count);
    graph::NamedArrays named;
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i] != nullptr) named.emplace(model->inputs[i].name, *arrays[i]);
    }
    return new spindle_profile{graph::profile(model->model, named, runs)};
  });
}

double spindle_profile_median_seconds(const spindle_profile* profile) {
  return profile != nullptr ? profile->profile.medianSeconds : 0;
}

size_t spindle_profile_step_count(const spindle_profile* profile) {
  return profile != nullptr ? profile->profile.steps.size() : 0;
}

spindle_status spindle_profile_step_at(const spindle_profile* profile, size_t index, spindle_step_info* info) {
  return produce(info, [&] {
    const auto& step = entryAt<graph::StepProfile>(required(profile, "profile").profile.steps, index);
    return spindle_step_info{step.node.c_str(), step.op.c_str(), step.kernel.c_str(), step.medianSeconds,
                             step.floorSeconds};
  });
}

spindle_status spindle_profile_report(const spindle_profile* profile, spindle_report kind, const char** text) {
  return produce(text, [&] { return entryAt<std::string>(required(profile, "profile").reports, kind).c_str(); });
}

void spindle_profile_release(spindle_profile* profile) { delete profile; }
