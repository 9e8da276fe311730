#include "graph/profile.h"

#include "blas/ceilings.h"
#include "execution/thread_pool.h"
#include "graph/model_impl.h"
#include "graph/stopwatch.h"

namespace sd::graph {
namespace {

constexpr double kWarmUpSeconds = 0.1;
constexpr double kDefaultSeconds = 1;
constexpr size_t kFewestRuns = 3;
constexpr size_t kMostTimestamps = size_t{1} << 22;
// Past the last-level cache that a few cores can reach on any current CPU.
constexpr int64_t kMemorySizedBytes = int64_t{256} << 20;

Ceilings measureCeilings(Isa isa, int threads, int64_t weightBytes) {
  const int64_t cacheSized = threads * cacheSizes().l2 / 2;
  const auto read = [&](int64_t bytes) { return blas::measureReadBandwidth(isa, threads, bytes); };
  return {blas::measureFmaPeak(isa, threads), read(cacheSized),
          read(std::max(cacheSized, std::min(weightBytes, kMemorySizedBytes))), read(kMemorySizedBytes)};
}

double floorOf(const StepSummary& step, const Ceilings& ceilings) {
  return std::max({static_cast<double>(step.flops) / ceilings.flops,
                   static_cast<double>(step.weightBytes) / ceilings.weightBytes,
                   static_cast<double>(step.bytes) / ceilings.cacheBytes});
}

// Seconds from the start of a run to the start of each step, and to its end.
using Timestamps = std::vector<double>;

std::vector<Timestamps> timeRuns(RunState& state, InputArrays inputs, size_t runs, double seconds) {
  const size_t steps = state.plan()->steps.size();
  const size_t mostRuns = std::max(kFewestRuns, kMostTimestamps / (steps + 8));
  std::vector<Timestamps> all;
  for (const Stopwatch total; all.size() < mostRuns && (all.size() < runs || total.seconds() < seconds);) {
    Timestamps& times = all.emplace_back(steps + 1);
    const Stopwatch run;
    const std::vector<NDArray> results = state.begin(inputs);
    times[0] = run.seconds();
    for (size_t i = 0; i < steps; ++i) {
      state.runSteps(i, i + 1);
      times[i + 1] = run.seconds();
    }
  }
  return all;
}

void recordTimes(std::vector<Timestamps> runs, Profile& profile) {
  const size_t middle = runs.size() / 2;
  std::ranges::sort(runs, {}, [](const Timestamps& times) { return times.back(); });
  profile.runs = static_cast<int>(runs.size());
  profile.medianSeconds = runs[middle].back();
  std::vector<double> durations(runs.size());
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    std::ranges::transform(runs, durations.begin(), [&](const Timestamps& times) { return times[i + 1] - times[i]; });
    std::ranges::sort(durations);
    profile.steps[i].medianSeconds = durations[middle];
    profile.steps[i].startSeconds = runs[middle][i];
    profile.steps[i].endSeconds = runs[middle][i + 1];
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
    const ops::KernelOptions& options = impl.program.options();
    const ThreadPool::Caller caller;
    const FlushDenormals flush;
    const RunStatePool::Lease state = impl.states.borrow();
    state->setPlan(impl.planFor(arrays));

    const double packSeconds = impl.firstPackSeconds;
    Profile result{.loadPhases = {{"rewrite", impl.rewriteSeconds},
                                  {"plan", impl.firstPlanSeconds - packSeconds},
                                  {"pack weights", packSeconds}},
                   .isa = options.isa,
                   .threads = ThreadPool::instance().resolve(options.threads),
                   .arenaBytes = state->plan()->arenaBytes,
                   .weightBytes = impl.weights.bytes()};
    int64_t weightsRead = 0;
    for (StepSummary& step : model.describe(aligned).steps) {
      weightsRead += step.weightBytes;
      result.steps.push_back({std::move(step)});
    }
    timeRuns(*state, arrays, 1, runs == 0 ? kWarmUpSeconds : 0);
    recordTimes(runs == 0 ? timeRuns(*state, arrays, kFewestRuns, kDefaultSeconds) : timeRuns(*state, arrays, runs, 0),
                result);
    result.ceilings = measureCeilings(result.isa, result.threads, weightsRead);
    for (StepProfile& step : result.steps) result.floorSeconds += step.floorSeconds = floorOf(step, result.ceilings);
    return result;
  });
}

}  // namespace sd::graph
