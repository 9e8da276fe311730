#include "common/options.h"

#include <charconv>

namespace sd::bindings {
namespace {

using graph::ModelOptions;
using Text = std::string_view;

int parseInteger(Text text) {
  int value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc() || end != text.end()) throw badArgument("'{}' is not a whole number", text);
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

struct Option {
  Text key;
  void (*set)(ModelOptions&, Text);
};
Text toString(const Option& option) { return option.key; }

constexpr Option kOptions[] = {
    {"threads", [](ModelOptions& options, Text value) { options.kernels.threads = parseInteger(value); }},
    {"isa", [](ModelOptions& options, Text value) { options.kernels.isa = parseChoice(value, availableIsas()); }},
    {"device", [](ModelOptions& options, Text value) { options.device = parseChoice(value, kDevices); }},
    {"precision",
     [](ModelOptions& options, Text value) { options.kernels.precision = parseChoice(value, kPrecisions); }},
    {"helper", [](ModelOptions& options, Text value) { options.kernels.helper = value; }},
    {"disabled_helper", [](ModelOptions& options, Text value) { options.kernels.disabledHelpers.emplace_back(value); }},
    {"output", [](ModelOptions& options, Text value) { options.outputs.emplace_back(value); }},
    {"optimize", [](ModelOptions& options, Text value) { options.optimize = parseBool(value); }},
};

}  // namespace

void setOption(ModelOptions& options, Text key, Text value) {
  const Option* option = std::ranges::find(kOptions, key, &Option::key);
  if (option == std::end(kOptions)) throw badArgument("there is no option '{}'; the options are {}", key, kOptions);
  try {
    option->set(options, value);
  } catch (const Error& error) {
    throw error.within(formatText("option '{}'", key));
  }
}

}  // namespace sd::bindings
