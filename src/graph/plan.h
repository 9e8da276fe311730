#pragma once

#include "graph/plan_summary.h"
#include "graph/signature.h"
#include "graph/weight_store.h"

namespace sd::graph {

struct DevicePlan;

/// A program bound to one signature. It never changes, and holds nothing that a run writes.
struct Plan {
  struct Step {
    std::function<void(const ops::RunContext&)> run;
    /// Where its inputs' and outputs' addresses start in a run's address table.
    uint32_t inputs;
    uint32_t outputs;
  };
  /// An entry of the address table that lies `offset` bytes into memory that the plan does not own.
  struct Relative {
    uint32_t entry;
    /// Which input or result.
    int32_t position;
    int64_t offset;
  };

  struct Result {
    /// New memory, a view of another result or of an input, or an array that was known ahead.
    enum class Source : uint8_t { New, Result, Input, Known };
    TensorDesc desc;
    Source source = Source::New;
    /// Which result or input, or which of `computed`.
    int32_t position = 0;
    /// Of the first element, from the start of the new memory or from the first element of the other array.
    int64_t offset = 0;
    /// Of the new memory.
    int64_t bytes = 0;
  };

  Signature signature;
  std::vector<Step> steps;
  /// For each step, the node to blame for an error, or null.
  std::vector<const Node*> nodes;

  /// The address table with the entries that are the same on every run; the lists below give the others.
  std::vector<std::byte*> addresses;
  std::vector<Relative> inArena;
  std::vector<Relative> inInputs;
  std::vector<Relative> inResults;

  /// The arena starts with the kernels' scratch memory.
  int64_t arenaBytes = 0;
  std::vector<Result> results;
  /// Values computed while planning that steps read, or that are results.
  std::vector<NDArray> computed;
  /// Set for a model on a device. The steps above are then those that fall back to the CPU, and their arena is the
  /// staging buffer.
  std::shared_ptr<const DevicePlan> device;
  /// An estimate of the memory that the plan itself takes.
  int64_t bytes = 0;
};

/// Fills `summary` if it is given.
std::shared_ptr<const Plan> makePlan(const Program& program, WeightStore& weights, InputArrays inputs,
                                     PlanSummary* summary = nullptr);

}  // namespace sd::graph
