#pragma once

#include <atomic>
#include <new>

#include "graph/model.h"
#include "graph/plan_cache.h"
#include "graph/run_state.h"

namespace sd::graph {

template <typename Action>
auto reportingOutOfMemory(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::OutOfMemory, "out of memory");
  }
}

class Model::Impl {
 public:
  Impl(Rewriter::Result rewritten, std::vector<std::string> outputNames, const ops::KernelOptions& options);

  SmallVector<const NDArray*> byPosition(const NamedArrays& named) const;
  /// Throws unless the graph accepts these.
  void check(InputArrays arrays) const;
  std::shared_ptr<const Plan> planFor(InputArrays arrays);
  std::vector<NDArray> run(InputArrays arrays, const RunOptions& options);

  const Program program;
  std::vector<ModelInput> inputs;
  std::vector<ModelOutput> outputs;
  const std::vector<std::string> outputNames;
  WeightStore weights;
  PlanCache plans;
  RunStatePool states;

  double rewriteSeconds = 0;
  /// Making the first plan, and the part of that which went into weights.
  std::atomic<double> firstPlanSeconds = 0;
  std::atomic<double> firstPackSeconds = 0;
};

}  // namespace sd::graph
