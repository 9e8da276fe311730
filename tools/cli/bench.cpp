#include <CLI/ExtraValidators.hpp>
#include <chrono>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>

#include "arguments.h"
#include "execution/thread_pool.h"
#include "helpers/vulkan_helper.h"
#include "terminal.h"

namespace sd::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kWarmUpSeconds = 0.2;
constexpr int kFewestRuns = 3;
constexpr int kMostRuns = 10'000'000;
constexpr double kLongestSeconds = 86'400;

double millisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// Unlike getrusage(), this leaves out the memory of the process that started this one.
double peakMemoryMiB() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

/// Each caller runs the model at least `runs` times, and for at least `seconds`.
struct Load {
  int callers;
  int runs;
  double seconds;
};

/// The milliseconds of every run.
std::vector<double> timeRuns(const graph::Model& model, std::span<const NDArray* const> inputs, const Load& load) {
  const Clock::time_point start = Clock::now();
  const auto call = [&] {
    std::vector<double> times;
    while (std::ssize(times) < load.runs ||
           (millisecondsSince(start) < load.seconds * 1e3 && times.size() < kMostRuns)) {
      const Clock::time_point before = Clock::now();
      model.run(inputs);
      times.push_back(millisecondsSince(before));
    }
    return times;
  };
  std::vector<std::future<std::vector<double>>> others;
  for (int i = 1; i < load.callers; ++i) others.push_back(std::async(std::launch::async, call));
  std::vector<double> times = call();
  for (auto& other : others) std::ranges::copy(other.get(), std::back_inserter(times));
  return times;
}

class BenchCommand {
 public:
  explicit BenchCommand(CLI::App& command) {
    file_.addOptions(command);
    inputs_.addFileOption(command);
    inputs_.addShapeOption(command);
    CLI::Option* runs = addCountOption(command, "--runs", runs_, kMostRuns, "Timed runs for each caller");
    command.add_option("--seconds", seconds_, "How long to time, without --runs (default: 1)")
        ->check(CLI::Range(0.0, kLongestSeconds).description(""))
        ->type_name("S")
        ->excludes(runs);
    addCountOption(command, "--callers", callers_, ThreadPool::kMaxThreads, "Threads that run the model at once");
    addKernelOptions(command, options_);
    command.add_flag("--json", json_, "Print one JSON object");
  }

  void run() const {
    Clock::time_point start = Clock::now();
    const graph::Model model = file_.loadModel(options_);
    const double loadMs = millisecondsSince(start);

    const graph::NamedArrays arrays = inputs_.loadOrDraw(model);
    start = Clock::now();
    model.run(arrays);
    const double firstRunMs = millisecondsSince(start);

    std::vector<const NDArray*> inputs;
    for (const auto& input : model.inputs())
      inputs.push_back(arrays.contains(input.name) ? &arrays.at(input.name) : nullptr);
    timeRuns(model, inputs, {callers_, 0, std::min(kWarmUpSeconds, seconds_)});
    start = Clock::now();
    std::vector<double> times =
        timeRuns(model, inputs, runs_ > 0 ? Load{callers_, runs_, 0} : Load{callers_, kFewestRuns, seconds_});
    const double totalMs = millisecondsSince(start);

    std::ranges::sort(times);
    nlohmann::ordered_json figures{
        {"median_ms", (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2},
        {"min_ms", times.front()},
        {"p99_ms", times[ceilDiv(std::ssize(times) * 99, 100) - 1]},
        {"runs", times.size()},
        {"runs_per_s", static_cast<double>(times.size()) * 1e3 / totalMs},
        {"load_ms", loadMs},
        {"first_run_ms", firstRunMs},
        {"peak_rss_mb", peakMemoryMiB()},
        {"threads", ThreadPool::instance().resolve(options_.kernels.threads)},
        {"callers", callers_},
        {"isa", toString(options_.kernels.isa)},
        {"precision", toString(model.precision())},
    };
    if (options_.device == Device::Vulkan) addDeviceFigures(model.describe(arrays), figures);
    print(figures, arrays);
  }

 private:
  void addDeviceFigures(const graph::PlanSummary& plan, nlohmann::ordered_json& figures) const {
    const vulkan::PipelineCounts pipelines = vulkan::pipelineCounts();
    figures.update(nlohmann::ordered_json{
        {"device", vulkan::describe()},
        {"cpu_fallback_nodes", std::ranges::count_if(plan.steps, &graph::StepSummary::isCpuFallback)},
        {"pipeline_cache_hit", pipelines.compiled == 0 && pipelines.cached > 0},
        {"pipelines_compiled", pipelines.compiled},
        {"dispatches", plan.dispatches},
        {"barriers", plan.barriers},
        {"submits", plan.submits},
    });
  }

  void print(nlohmann::ordered_json& figures, const graph::NamedArrays& arrays) const {
    if (json_) {
      for (const auto& [name, array] : arrays) figures["inputs"][name] = toString(TensorType(array.desc()));
      std::cout << figures.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
      return;
    }
    const size_t labelWidth = options_.device == Device::Cpu ? 13 : 18;
    for (const auto& [name, array] : arrays)
      printLine("{} {} {}", padded("input", labelWidth), name, TensorType(array.desc()));
    for (const auto& [label, value] : figures.items()) {
      const std::string text = value.is_string()         ? value.get<std::string>()
                               : value.is_number_float() ? toText(value.get<double>())
                                                         : value.dump();
      printLine("{} {}", padded(label, labelWidth), text);
    }
  }

  ModelFile file_;
  graph::ModelOptions options_;
  InputOptions inputs_;
  int runs_ = 0;
  double seconds_ = 1;
  int callers_ = 1;
  bool json_ = false;
};

}  // namespace

void addBenchCommand(CLI::App& app) {
  addCommand<BenchCommand>(app, "bench", "Time a model, on random inputs unless given");
}

}  // namespace sd::cli
