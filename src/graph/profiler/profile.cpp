#include "graph/profile.h"

#include "blas/ceilings.h"
#include "execution/thread_pool.h"
#include "graph/model_impl.h"
#include "graph/trace.h"
#include "helpers/vulkan_helper.h"

namespace sd::graph {
namespace {

constexpr double kWarmUpSeconds = 0.1;
constexpr double kDefaultSeconds = 1;
constexpr size_t kFewestRuns = 3;
constexpr size_t kMostTimings = size_t{1} << 20;
// Past the last-level cache that a few cores can reach on any current CPU.
constexpr int64_t kMemorySizedBytes = int64_t{256} << 20;

Ceilings measureCeilings(Isa isa, int threads, int64_t weightBytes) {
  const int64_t cacheSized = threads * cacheSizes().l2 / 2;
  const auto read = [&](int64_t bytes) { return blas::measureReadBandwidth(isa, threads, bytes); };
  return {blas::measureFmaPeak(isa, threads), read(cacheSized),
          read(std::max(cacheSized, std::min(weightBytes, kMemorySizedBytes))), read(kMemorySizedBytes)};
}

double floorOf(const StepSummary& step, const Ceilings& ceilings) {
  return static_cast<double>(step.calls) * std::max({static_cast<double>(step.flops) / ceilings.flops,
                                                     static_cast<double>(step.weightBytes) / ceilings.weightBytes,
                                                     static_cast<double>(step.bytes) / ceilings.cacheBytes});
}

struct TimedRun {
  double seconds;
  std::vector<Trace::Timing> steps;
};

std::vector<TimedRun> timeRuns(CompiledModel& model, Trace& trace, InputArrays inputs, size_t runs, double seconds) {
  const size_t mostRuns = std::max(kFewestRuns, kMostTimings / (trace.timings().size() + 8));
  std::vector<TimedRun> all;
  for (const Stopwatch total; all.size() < mostRuns && (all.size() < runs || total.seconds() < seconds);) {
    trace.restart();
    const std::vector<NDArray> results = model.run(inputs, {}, &trace);
    all.push_back({trace.now(), trace.timings()});
  }
  return all;
}

void recordTimes(std::vector<TimedRun> runs, Profile& profile) {
  const size_t middle = runs.size() / 2;
  std::ranges::sort(runs, {}, &TimedRun::seconds);
  profile.runs = static_cast<int>(runs.size());
  profile.medianSeconds = runs[middle].seconds;
  // With random ops, a later run may take steps that earlier ones did not.
  for (TimedRun& run : runs) run.steps.resize(profile.steps.size());
  std::vector<double> durations(runs.size());
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    std::ranges::transform(runs, durations.begin(), [&](const TimedRun& run) { return run.steps[i].seconds; });
    std::ranges::sort(durations);
    profile.steps[i].medianSeconds = durations[middle];
    profile.steps[i].startSeconds = runs[middle].steps[i].start;
    profile.steps[i].endSeconds = runs[middle].steps[i].end;
  }
}

}  // namespace

Profile profile(const Model& model, const NamedArrays& inputs, int runs) {
  if (runs < 0) throw badArgument("the number of runs is {}; it must not be negative", runs);
  return reportingOutOfMemory([&] {
    Model::Impl& impl = *model.impl_;
    NamedArrays aligned;
    for (const auto& [name, array] : inputs) aligned.emplace(name, array.isAligned() ? array : array.dup());
    const SmallVector<const NDArray*> arrays = impl.byPosition(aligned);
    Trace trace(impl.weights);
    timeRuns(impl, trace, arrays, 1, runs == 0 ? kWarmUpSeconds : 0);
    std::vector<TimedRun> timed = runs == 0 ? timeRuns(impl, trace, arrays, kFewestRuns, kDefaultSeconds)
                                            : timeRuns(impl, trace, arrays, runs, 0);

    PlanSummary summary = trace.summary();
    const double packSeconds = impl.firstPackSeconds;
    Profile result{.loadPhases = {{"rewrite", impl.rewriteSeconds},
                                  {"plan", impl.firstPlanSeconds - packSeconds},
                                  {"pack weights", packSeconds}},
                   .isa = impl.options.isa,
                   .threads = ThreadPool::instance().resolve(impl.options.threads),
                   .arenaBytes = summary.arenaBytes,
                   .weightBytes = model.memoryUse().weightBytes,
                   .device = impl.deviceWeights ? vulkan::describe() : "",
                   .dispatches = summary.dispatches,
                   .barriers = summary.barriers,
                   .submits = summary.submits};
    int64_t weightsRead = 0;
    for (StepSummary& step : summary.steps) {
      weightsRead += step.weightBytes;
      result.steps.push_back({std::move(step)});
    }
    recordTimes(std::move(timed), result);
    result.ceilings = measureCeilings(result.isa, result.threads, weightsRead);
    for (StepProfile& step : result.steps) {
      if (result.device.empty() || step.isCpuFallback) step.floorSeconds = floorOf(step, result.ceilings);
      result.floorSeconds += step.floorSeconds;
    }
    return result;
  });
}

}  // namespace sd::graph
