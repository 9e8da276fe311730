#include "arguments.h"

#include <CLI/ExtraValidators.hpp>
#include <charconv>
#include <iostream>
#include <random>

#include "array/ndarray_factory.h"
#include "execution/thread_pool.h"
#include "formats/array_files.h"
#include "formats/model_files.h"
#include "graph/usual_shape.h"
#include "ops/declarable/kernel.h"

namespace sd::cli {
namespace {

/// "1,3,224,224", or nothing for a scalar.
Shape parseShape(const std::string& text) {
  Shape shape;
  if (text.empty()) return shape;
  for (const std::string& digits : CLI::detail::split(text, ',')) {
    int64_t size = 0;
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
    if (failure != std::errc() || end != digits.data() + digits.size() || size < 0) {
      throw CLI::ValidationError("--shape", formatText("'{}' is not a list of sizes, such as 1,3,224,224", text));
    }
    shape.push_back(size);
  }
  return shape;
}

/// Floats lie in [-1, 1). Integers are 0 or 1, which suits both masks and indices into any table.
NDArray randomArray(const TensorType& type, std::minstd_rand& random) {
  checkShape(type.shape);
  if (isNarrow(type.dtype)) return NDArrayFactory::create('c', type.shape, type.dtype);
  const NDArray values = NDArray::allocate({DataType::FLOAT32, type.shape});
  std::uniform_real_distribution<float> uniform(isFloating(type.dtype) ? -1 : 0, isFloating(type.dtype) ? 1 : 2);
  std::generate_n(values.bufferAsT<float>(), values.lengthOf(),
                  [&] { return isFloating(type.dtype) ? uniform(random) : std::floor(uniform(random)); });
  return values.cast(type.dtype);
}

Shape defaultShape(const graph::ModelInput& input) {
  if (!input.type.dims) throw badArgument("input '{}' may have any rank; give it a --shape", input.name);
  Shape shape;
  for (const graph::Dim& dim : *input.type.dims) shape.push_back(graph::usualSize(dim).value_or(1));
  return shape;
}

template <typename Enum>
void addChoiceOption(CLI::App& command, const std::string& flag, Enum& value, const std::vector<Enum>& choices,
                     const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const Enum choice : choices) names.emplace_back(toString(choice));
  const auto store = [&value, choices, names](const CLI::results_t& given) {
    value = choices[std::ranges::find(names, given[0]) - names.begin()];
    return true;
  };
  command.add_option(flag, store, help)->check(CLI::IsMember(names))->type_name("NAME");
}

}  // namespace

void addNamedOption(CLI::App& command, const std::string& flag, const std::string& valueName, const std::string& help,
                    const std::function<bool(const std::string&, const std::string&)>& store) {
  const auto storeAll = [=](const CLI::results_t& arguments) {
    for (const std::string& argument : arguments) {
      const size_t sign = argument.find('=');
      if (sign == std::string::npos) {
        throw CLI::ValidationError(flag, formatText("'{}' is not NAME={}", argument, valueName));
      }
      const std::string name = argument.substr(0, sign);
      if (!store(name, argument.substr(sign + 1)))
        throw CLI::ValidationError(flag, formatText("'{}' is given twice", name));
    }
    return true;
  };
  command.add_option(flag, storeAll, help)->type_name("NAME=" + valueName)->take_all();
}

CLI::Option* addCountOption(CLI::App& command, const std::string& flag, int& count, int highest,
                            const std::string& help) {
  return command.add_option(flag, count, help)->check(CLI::Range(1, highest).description(""))->type_name("N");
}

void addModelArgument(CLI::App& command, std::string& path) {
  command.add_option("MODEL", path, "An ONNX or .sdfb file, or an ncnn .param")->required()->type_name("");
}

void ModelFile::addOptions(CLI::App& command) {
  addModelArgument(command, path_);
  command.add_flag("--random-weights", hasRandomWeights_,
                   "Give an ncnn graph seeded random weights, in place of a .bin");
}

graph::Graph ModelFile::loadGraph(int threads) const {
  return hasRandomWeights_ ? formats::loadGraphWithRandomWeights(path_, threads) : formats::loadGraph(path_, threads);
}

graph::Model ModelFile::loadModel(const graph::ModelOptions& options) const {
  graph::Model model(loadGraph(options.kernels.threads), options);
  if (options.kernels.precision != Precision::F32 && model.precision() != options.kernels.precision) {
    std::cerr << formatText("spindle: this CPU has no {} instructions on {}, so the model stays in {}\n",
                            options.kernels.precision, options.kernels.isa, model.precision());
  }
  return model;
}

void addKernelOptions(CLI::App& command, graph::ModelOptions& options) {
  addChoiceOption(command, "--device", options.device, {Device::Cpu, Device::Vulkan}, "Where to run (default: cpu)");
  addChoiceOption(command, "--precision", options.kernels.precision, {Precision::F32, Precision::BF16, Precision::F16},
                  "How f32 values are stored and multiplied (default: f32)");
  addCountOption(command, "--threads", options.kernels.threads, ThreadPool::kMaxThreads,
                 "Threads for one run (default: the usable CPUs)");
  std::vector<std::string> names;
  for (const ops::Helper* helper : ops::installedHelpers()) names.emplace_back(helper->name());
  command.add_option("--no-helper", options.kernels.disabledHelpers, "Never use this helper")
      ->check(CLI::IsMember(names))
      ->type_name("NAME")
      ->allow_extra_args(false);
  names.emplace_back("reference");
  command.add_option("--helper", options.kernels.helper, "Ask this helper before the others")
      ->check(CLI::IsMember(names))
      ->type_name("NAME");
}

void InputOptions::addFileOption(CLI::App& command) {
  addNamedOption(
      command, "--input", "FILE", "An input's value, as .npy or ONNX's .pb",
      [this](const std::string& name, const std::string& path) { return files_.emplace(name, path).second; });
}

void InputOptions::addShapeOption(CLI::App& command) {
  addNamedOption(command, "--shape", "SIZES",
                 "An input's shape, such as 1,3,224,224 (default: the usual size, or 1, on free axes)",
                 [this](const std::string& name, const std::string& sizes) {
                   return shapes_.emplace(name, parseShape(sizes)).second;
                 });
}

graph::NamedArrays InputOptions::load(const graph::Model& model) const {
  graph::NamedArrays arrays;
  for (const auto& [name, path] : files_) {
    const auto input = std::ranges::find(model.inputs(), name, &graph::ModelInput::name);
    arrays[name] = formats::loadArray(path, input != model.inputs().end() ? input->type : graph::ValueType{});
  }
  return arrays;
}

graph::NamedArrays InputOptions::loadOrDraw(const graph::Model& model, unsigned seed) const {
  graph::NamedArrays arrays = load(model);
  std::vector<std::string> names;
  for (const graph::ModelInput& input : model.inputs()) names.push_back(input.name);
  for (const auto& [name, shape] : shapes_) {
    if (std::ranges::count(names, name) == 0) throw badArgument("the model has no input '{}'; it has {}", name, names);
    if (arrays.contains(name)) throw CLI::ValidationError("--shape", formatText("'{}' has an --input too", name));
  }
  std::minstd_rand random(seed);
  for (const graph::ModelInput& input : model.inputs()) {
    const auto given = shapes_.find(input.name);
    if (input.type.isSequence && !input.hasDefault && !arrays.contains(input.name)) {
      throw badArgument("input '{}' is a {}; give it with --input", input.name, input.type);
    }
    if (given != shapes_.end()) {
      arrays[input.name] = randomArray({input.type.dtype, given->second}, random);
    } else if (!input.hasDefault && !arrays.contains(input.name)) {
      arrays[input.name] = randomArray({input.type.dtype, defaultShape(input)}, random);
    }
  }
  return arrays;
}

}  // namespace sd::cli
