#include "graph/quantize.h"

#include <unistd.h>

#include <CLI/Validators.hpp>
#include <cmath>

#include "arguments.h"
#include "formats/model_files.h"
#include "formats/sample_files.h"
#include "terminal.h"

namespace sd::cli {
namespace {

// One line for each phase: a terminal sees it count up, and a log its quarters.
void showProgress(std::string_view phase, int64_t done, int64_t total) {
  if (isatty(STDERR_FILENO) != 0) {
    std::cerr << formatText("\r{}: {} of {}{}", phase, done, total, done == total ? "\n" : "");
  } else if (4 * done / total != 4 * (done - 1) / total) {
    std::cerr << formatText("{}: {} of {}\n", phase, done, total);
  }
}

double rounded(double value, double steps) { return std::round(value * steps) / steps; }

class QuantizeCommand {
 public:
  explicit QuantizeCommand(CLI::App& command) {
    file_.addOptions(command);
    command.add_option("OUT", target_, "The .sdfb file to write")->required()->type_name("");
    const auto samples =
        command.add_option("--samples", folder_, "Real inputs, as .npy or .pb files (default: random ones)")
            ->type_name("DIR");
    command.add_option("--max-error", options_.maxError, "The outputs' largest relative L2 error (default: 0.01)")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("E");
    inputs_.addShapeOption(command);
    command.get_option("--shape")->excludes(samples);
    addCountOption(command, "--threads", options_.kernels.threads, 256,
                   "Threads for one run (default: the usable CPUs)");
  }

  void run() const {
    std::error_code missing;
    if (std::filesystem::equivalent(file_.path(), target_, missing)) {
      throw badArgument("{}: OUT is the model itself; name a new .sdfb file", target_.native());
    }
    const graph::Graph graph = file_.loadGraph(options_.kernels.threads);
    graph::QuantizeOptions options = options_;
    options.progress = showProgress;
    options.calibrates = !folder_.empty();
    const std::vector<graph::NamedArrays> samples =
        options.calibrates ? formats::loadSamples(folder_, graph) : draw(graph);
    const graph::QuantizeResult result = graph::quantize(graph, samples, options);
    formats::saveGraph(result.graph, target_);
    report(result, samples.size() / 2);
  }

 private:
  std::vector<graph::NamedArrays> draw(const graph::Graph& graph) const {
    constexpr unsigned kRandomSamples = 8;
    const graph::Model model(graph, {options_.kernels});
    std::vector<graph::NamedArrays> samples;
    for (unsigned seed = 1; seed <= kRandomSamples; ++seed) samples.push_back(inputs_.loadOrDraw(model, seed));
    return samples;
  }

  void report(const graph::QuantizeResult& result, size_t judged) const {
    using enum graph::LayerPrecision;
    const auto count = [&](graph::LayerPrecision precision) {
      return std::ranges::count(result.layers, precision, &graph::QuantizedLayer::precision);
    };
    printLine("layers: {} in int8, {} in bf16, {} in f32", count(Int8), count(Bf16), count(F32));
    for (const graph::QuantizedLayer& layer : result.layers) {
      if (layer.precision == Int8) continue;
      printLine("  {} {} (sensitivity {})", padded(toString(layer.precision), 4), layer.name,
                rounded(layer.sensitivity, 1e5));
    }
    printLine("error: {} of at most {}, on {} {} samples", rounded(result.error, 1e5), options_.maxError, judged,
              folder_.empty() ? "random" : "held-out");
    printLine("speed-up over f32: {}x", rounded(result.speedUp, 100));
    if (folder_.empty())
      printLine("Real inputs may give another error, and convolutions need them for int8: see --samples.");
  }

  ModelFile file_;
  std::filesystem::path target_;
  std::filesystem::path folder_;
  graph::QuantizeOptions options_;
  InputOptions inputs_;
};

}  // namespace

void addQuantizeCommand(CLI::App& app) {
  addCommand<QuantizeCommand>(app, "quantize", "Save a model in int8 and bf16, as far as an error allows");
}

}  // namespace sd::cli
