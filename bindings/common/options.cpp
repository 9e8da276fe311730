#include "common/options.h"

#include <charconv>

namespace sd::bindings {
namespace {

using graph::ModelOptions;
using graph::TrainerOptions;
using Text = std::string_view;

template <typename T>
T parseNumber(Text text) {
  T value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc() || end != text.end())
    throw badArgument("'{}' is not a {}number", text, std::is_integral_v<T> ? "whole " : "");
  return value;
}

bool parseBool(Text text) {
  if (text != "true" && text != "false") throw badArgument("'{}' is neither true nor false", text);
  return text == "true";
}

template <typename Choices>
auto parseChoice(Text text, const Choices& choices) {
  for (const auto choice : choices) {
    if (toString(choice) == text) return choice;
  }
  throw badArgument("'{}' is none of {}", text, choices);
}

constexpr Device kDevices[] = {Device::Cpu, Device::Vulkan};
constexpr Precision kPrecisions[] = {Precision::F32, Precision::BF16, Precision::F16};

template <typename Options>
struct Option {
  Text key;
  void (*set)(Options&, Text);
};
template <typename Options>
Text toString(const Option<Options>& option) {
  return option.key;
}

constexpr Option<ModelOptions> kOptions[] = {
    {"threads", [](ModelOptions& options, Text value) { options.kernels.threads = parseNumber<int>(value); }},
    {"isa", [](ModelOptions& options, Text value) { options.kernels.isa = parseChoice(value, availableIsas()); }},
    {"device", [](ModelOptions& options, Text value) { options.device = parseChoice(value, kDevices); }},
    {"precision",
     [](ModelOptions& options, Text value) { options.kernels.precision = parseChoice(value, kPrecisions); }},
    {"helper", [](ModelOptions& options, Text value) { options.kernels.helper = value; }},
    {"disabled_helper", [](ModelOptions& options, Text value) { options.kernels.disabledHelpers.emplace_back(value); }},
    {"output", [](ModelOptions& options, Text value) { options.outputs.emplace_back(value); }},
    {"optimize", [](ModelOptions& options, Text value) { options.optimize = parseBool(value); }},
};

graph::Optimizer::Kind parseOptimizer(Text text) {
  constexpr Text kNames[] = {"sgd", "nesterov", "adam", "adamw"};
  const Text* found = std::ranges::find(kNames, text);
  if (found == std::end(kNames)) throw badArgument("'{}' is none of {}", text, kNames);
  return static_cast<graph::Optimizer::Kind>(found - kNames);
}

template <double graph::Optimizer::* kField>
void setReal(TrainerOptions& options, Text value) {
  options.optimizer.*kField = parseNumber<double>(value);
}

constexpr Option<TrainerOptions> kTrainerOptions[] = {
    {"loss", [](TrainerOptions& options, Text value) { options.loss = value; }},
    {"optimizer", [](TrainerOptions& options, Text value) { options.optimizer.kind = parseOptimizer(value); }},
    {"learning_rate", setReal<&graph::Optimizer::learningRate>},
    {"momentum", setReal<&graph::Optimizer::momentum>},
    {"beta2", setReal<&graph::Optimizer::beta2>},
    {"epsilon", setReal<&graph::Optimizer::epsilon>},
    {"weight_decay", setReal<&graph::Optimizer::weightDecay>},
    {"max_gradient_norm", setReal<&graph::Optimizer::maxGradientNorm>},
    {"trainable", [](TrainerOptions& options, Text value) { options.trainable.emplace_back(value); }},
    {"frozen", [](TrainerOptions& options, Text value) { options.frozen.emplace_back(value); }},
    {"seed", [](TrainerOptions& options, Text value) { options.seed = parseNumber<int64_t>(value); }},
    {"dropout", [](TrainerOptions& options, Text value) { options.dropout = parseBool(value); }},
    {"batch_statistics", [](TrainerOptions& options, Text value) { options.batchStatistics = parseBool(value); }},
    {"threads", [](TrainerOptions& options, Text value) { options.kernels.threads = parseNumber<int>(value); }},
    {"isa", [](TrainerOptions& options, Text value) { options.kernels.isa = parseChoice(value, availableIsas()); }},
};

template <typename Options>
void setFrom(std::span<const Option<Options>> known, Options& options, Text key, Text value) {
  const auto option = std::ranges::find(known, key, &Option<Options>::key);
  if (option == known.end()) throw badArgument("there is no option '{}'; the options are {}", key, known);
  try {
    option->set(options, value);
  } catch (const Error& error) {
    throw error.within(formatText("option '{}'", key));
  }
}

}  // namespace

void setOption(ModelOptions& options, Text key, Text value) { setFrom<ModelOptions>(kOptions, options, key, value); }
void setOption(TrainerOptions& options, Text key, Text value) {
  setFrom<TrainerOptions>(kTrainerOptions, options, key, value);
}

}  // namespace sd::bindings
