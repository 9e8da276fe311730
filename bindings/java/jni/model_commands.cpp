#include "commands.h"
#include "common/calls.h"
#include "common/options.h"
#include "graph/profile.h"
#include "stack.h"

namespace sd::jni {
namespace {

using graph::Model;

// ONNX's DynamicQuantizeLinear takes its scale from the extremes of a whole array, batch and all.
bool mixesRows(const graph::Graph& graph) {
  const auto quantizes = [](const graph::Node& node) { return node.op->name == "quantize_linear"; };
  const auto spansEverything = [](const graph::Node& node) {
    return node.op->name == "reduce_max" && node.inputs.size() == 1 && node.args.iArgs.empty();
  };
  return std::ranges::any_of(graph.nodes(), quantizes) && std::ranges::any_of(graph.nodes(), spansEverything);
}

void compile(Call& call) {
  const auto& graph = call.object<graph::Graph>();
  onLargeStack([&] {
    graph::ModelOptions options;
    for (int64_t left = call.integer(); left > 0; --left) {
      const std::string key = call.text();
      bindings::setOption(options, key, call.text());
    }
    call.putObject(std::make_shared<Model>(graph, options));
    call.put(mixesRows(graph) ? 1 : 0);
  });
}

void putValue(Call& call, const std::string& name, const graph::ValueType* type, bool hasDefault) {
  static const graph::ValueType kUnknown{.dtype = static_cast<DataType>(0)};
  const auto& [dtype, dims, isSequence, isOptional] = type != nullptr ? *type : kUnknown;
  call.putText(name);
  call.put(static_cast<int64_t>(dtype));
  for (const bool flag : {isSequence, isOptional, hasDefault}) call.put(flag ? 1 : 0);
  call.put(dims ? std::ssize(*dims) : -1);
  if (!dims) return;
  for (const graph::Dim& dim : *dims) {
    call.put(dim.size);
    call.putText(dim.name);
  }
}

void describe(Call& call) {
  const auto& model = call.object<Model>();
  call.put(std::ssize(model.inputs()));
  for (const graph::ModelInput& input : model.inputs()) putValue(call, input.name, &input.type, input.hasDefault);
  call.put(std::ssize(model.outputs()));
  for (const auto& [name, type] : model.outputs()) putValue(call, name, type ? &*type : nullptr, false);
  call.putText(toString(model.precision()));
}

void run(Call& call) {
  const auto& model = call.object<Model>();
  graph::RunOptions options{call.pointer<CancellationToken>(), bindings::deadlineAfter(call.real())};
  const auto inputs = call.inputs();
  const auto outputs = call.outputs(/*readsOldContents=*/false);
  options.outputs = outputs.pointers;
  withEnoughStack([&] {
    const std::vector<NDArray> results = model.run(inputs.pointers, options);
    for (size_t i = 0; i < results.size(); ++i) {
      if (outputs.pointers.empty() || outputs.pointers[i] == nullptr) call.putArray(results[i]);
    }
  });
}

void profile(Call& call) {
  const auto& model = call.object<Model>();
  const auto runs = static_cast<int>(call.integer());
  const auto inputs = call.inputs();
  onLargeStack([&] {
    graph::NamedArrays named;
    for (size_t i = 0; i < inputs.pointers.size(); ++i) {
      if (inputs.pointers[i] != nullptr) named.emplace(model.inputs()[i].name, *inputs.pointers[i]);
    }
    const graph::Profile result = graph::profile(model, named, runs);
    call.put(std::ssize(result.steps));
    for (const graph::StepProfile& step : result.steps) {
      for (const std::string* text : {&step.node, &step.op, &step.kernel}) call.putText(*text);
      call.putReal(step.medianSeconds);
      call.putReal(step.floorSeconds);
    }
    call.putReal(result.medianSeconds);
    call.putText(toTable(result));
    call.putText(toChromeTrace(result));
    call.putText(toHtml(result, "Profile"));
  });
}

}  // namespace

std::span<const Command> modelCommands() {
  static constexpr Command kCommands[] = {
      {"COMPILE", compile},
      {"SHARE_MODEL", [](Call& call) { call.putObject(std::make_shared<Model>(call.object<Model>())); }},
      {"DESCRIBE_MODEL", describe},
      {"RUN_MODEL", run},
      {"PROFILE", profile},
      {"RELEASE_SPARE_MEMORY", [](Call& call) { withEnoughStack([&] { call.object<Model>().releaseSpareMemory(); }); }},
      {"NEW_CANCELLATION", [](Call& call) { call.putObject(std::make_shared<CancellationToken>()); }},
      {"CANCEL", [](Call& call) { call.object<CancellationToken>().cancel(); }},
  };
  return kCommands;
}

}  // namespace sd::jni
