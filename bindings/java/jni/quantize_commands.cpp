#include <condition_variable>
#include <future>
#include <mutex>

#include "commands.h"
#include "formats/sample_files.h"
#include "graph/quantize.h"
#include "stack.h"

namespace sd::jni {
namespace {

using graph::Graph;
using Samples = std::vector<graph::NamedArrays>;

// Quantizes on a thread of its own, which pauses at each report until Java asks for the next. So Java's progress
// function is called outside native code.
class Quantizing {
 public:
  struct Report {
    std::string phase;
    int64_t done;
    int64_t total;
  };

  Quantizing(Graph graph, Samples samples, graph::QuantizeOptions options)
      : graph_(std::move(graph)), samples_(std::move(samples)), options_(std::move(options)) {
    options_.progress = [this](std::string_view phase, int64_t done, int64_t total) {
      pause({std::string(phase), done, total});
    };
    worker_ = std::async(std::launch::async, [this] { work(); });
  }

  ~Quantizing() { announce(isAbandoned_); }

  /// Empty once the work has ended.
  std::optional<Report> next() {
    std::unique_lock lock(mutex_);
    isWanted_ = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !isWanted_ || hasEnded_; });
    return hasEnded_ ? std::nullopt : std::optional(report_);
  }

  /// Throws what stopped the work.
  graph::QuantizeResult takeResult() {
    worker_.get();
    return std::move(result_);
  }

 private:
  void work() {
    try {
      onLargeStack([&] { result_ = graph::quantize(graph_, samples_, options_); });
    } catch (...) {
      announce(hasEnded_);
      throw;
    }
    announce(hasEnded_);
  }

  void pause(Report report) {
    std::unique_lock lock(mutex_);
    const auto mayGoOn = [&] { return isWanted_ || isAbandoned_; };
    changed_.wait(lock, mayGoOn);
    report_ = std::move(report);
    isWanted_ = false;
    changed_.notify_all();
    changed_.wait(lock, mayGoOn);
    if (isAbandoned_) throw Error(ErrorKind::Cancelled, "quantizing was abandoned");
  }

  void announce(bool& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_all();
  }

  Graph graph_;
  Samples samples_;
  graph::QuantizeOptions options_;
  graph::QuantizeResult result_{};
  std::mutex mutex_;
  std::condition_variable changed_;
  Report report_{};
  bool isWanted_ = false;
  bool isAbandoned_ = false;
  bool hasEnded_ = false;
  /// Last, since its destructor waits for the thread that uses the rest.
  std::future<void> worker_;
};

void start(Call& call) {
  const auto& graph = call.object<Graph>();
  graph::QuantizeOptions options{.maxError = call.real()};
  options.kernels.threads = static_cast<int>(call.integer());
  options.cancellation = call.pointer<CancellationToken>();
  const bool readsFolder = call.flag();
  Samples samples(readsFolder ? 0 : call.integer());
  for (graph::NamedArrays& sample : samples) {
    const auto given = call.inputs();
    withEnoughStack([&] {
      for (const NDArray& array : given.arrays) sample.emplace(call.text(), array.dup());
    });
  }
  onLargeStack([&] {
    if (readsFolder) samples = formats::loadSamples(call.text(), graph);
    call.putObject(std::make_shared<Quantizing>(graph, std::move(samples), options));
  });
}

void advance(Call& call) {
  const std::optional<Quantizing::Report> report = call.object<Quantizing>().next();
  call.put(report ? 1 : 0);
  if (!report) return;
  call.putText(report->phase);
  call.put(report->done);
  call.put(report->total);
}

void finish(Call& call) {
  auto& quantizing = call.object<Quantizing>();
  onLargeStack([&] {
    graph::QuantizeResult result = quantizing.takeResult();
    call.putObject(std::make_shared<Graph>(std::move(result.graph)));
    call.putReal(result.error);
    call.putReal(result.speedUp);
    call.put(std::ssize(result.layers));
    for (const graph::QuantizedLayer& layer : result.layers) {
      call.putText(layer.name);
      call.putText(toString(layer.precision));
      call.putReal(layer.sensitivity);
    }
  });
}

}  // namespace

std::span<const Command> quantizeCommands() {
  static constexpr Command kCommands[] = {
      {"START_QUANTIZING", start},
      {"ADVANCE_QUANTIZING", advance},
      {"FINISH_QUANTIZING", finish},
  };
  return kCommands;
}

}  // namespace sd::jni
