#include <cmath>
#include <numeric>

#include "arguments.h"
#include "formats/array_files.h"
#include "terminal.h"

namespace sd::cli {
namespace {

/// "min -1.5, max 2, mean 0.25", and the number of NaNs, which are left out of the rest.
std::string statistics(const NDArray& array) {
  std::vector<double> values = array.toVector<double>();
  const size_t nans = std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return nans == 0 ? "empty" : "all NaN";
  const auto [lowest, highest] = std::ranges::minmax(values);
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  const std::string text = formatText("min {}, max {}, mean {}", lowest, highest, mean);
  return nans == 0 ? text : formatText("{}, {} NaN", text, nans);
}

class RunCommand {
 public:
  explicit RunCommand(CLI::App& command) {
    file_.addOptions(command);
    inputs_.addFileOption(command);
    addNamedOption(command, "--output", "FILE",
                   "Saves any value of the graph, as .npy or .pb (default: print the outputs)",
                   [this](const std::string& name, const std::string& path) {
                     if (path.empty()) throw CLI::ValidationError("--output", formatText("'{}' has no file", name));
                     options_.outputs.push_back(name);
                     return outputFiles_.emplace(name, path).second;
                   });
    addKernelOptions(command, options_);
  }

  void run() const {
    const graph::Model model = file_.loadModel(options_);
    const graph::NamedArrays results = model.run(inputs_.load(model));
    for (const auto& [name, type] : model.outputs()) {
      const NDArray& result = results.at(name);
      if (!outputFiles_.empty()) {
        formats::saveArray(result, outputFiles_.at(name), name, type.value_or(graph::ValueType{}));
      } else if (isObject(result.dataType())) {
        printLine("{}:\n{}", name, result);
      } else {
        printLine("{}: {}\n{}", name, statistics(result), result);
      }
    }
  }

 private:
  ModelFile file_;
  graph::ModelOptions options_;
  InputOptions inputs_;
  std::map<std::string, std::string> outputFiles_;
};

}  // namespace

void addRunCommand(CLI::App& app) { addCommand<RunCommand>(app, "run", "Run a model once"); }

}  // namespace sd::cli
