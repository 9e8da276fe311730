#pragma once

#include <atomic>
#include <new>

#include "graph/device/weights.h"
#include "graph/model.h"
#include "graph/plan_cache.h"
#include "graph/result_pool.h"
#include "graph/run_state.h"
#include "graph/stages.h"

namespace sd::graph {

template <typename Action>
auto reportingOutOfMemory(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::OutOfMemory, "out of memory");
  }
}

class Trace;

/// What all runs of a model share.
class CompiledModel {
 public:
  CompiledModel(Graph graph, const std::vector<ValueId>& chosen, const ModelOptions& modelOptions,
                ResultLayout layout = ResultLayout::Dense);

  SmallVector<const NDArray*> byPosition(const NamedArrays& named) const;
  /// Throws unless the graph accepts these.
  void check(InputArrays arrays) const;
  std::shared_ptr<const Plan> planFor(const Program& program, InputArrays arrays);
  std::vector<NDArray> run(InputArrays arrays, const RunOptions& runOptions, Trace* trace = nullptr);

  /// For all that runs on the CPU.
  const ops::KernelOptions options;
  std::vector<ModelInput> inputs;
  std::vector<ModelOutput> outputs;
  std::vector<std::string> outputNames;
  /// Null on the CPU.
  std::unique_ptr<DeviceWeights> deviceWeights;
  WeightStore weights;
  Lowered lowered;
  const Stages stages;
  PlanCache plans;
  RunStatePool states;
  /// Room for the results of two runs, as when those of one are the inputs of the next.
  ResultPool results;

  double rewriteSeconds = 0;
  /// Making the first plans, as many as there are stages, and the part of that which went into weights.
  std::atomic<double> firstPlanSeconds = 0;
  std::atomic<double> firstPackSeconds = 0;
  std::atomic<int64_t> plansMade = 0;
};

class Model::Impl : public CompiledModel {
 public:
  using CompiledModel::CompiledModel;
};

}  // namespace sd::graph
