#pragma once

#include "graph/plan.h"
#include "graph/schedule.h"

namespace sd::graph {

/// What the last phase of planning does on any device: it describes the results, and binds tasks to the CPU.
class Binder : ops::WeightPacker {
 public:
  /// A step's share of its plan's memory, the kernel's closure included.
  static constexpr int64_t kBytesPerStep = 512;
  /// The same for an input, a result or a known value, apart from its elements.
  static constexpr int64_t kBytesPerArray = 384;

  Binder(const Program& program, WeightStore& weights, const Schedule& schedule, Plan& plan, PlanSummary* summary)
      : program_(program), weights_(weights), schedule_(schedule), plan_(plan), summary_(summary) {}

 protected:
  using Task = Schedule::Task;
  using Tensor = Schedule::Tensor;

  ~Binder() = default;

  void describeResults(std::span<const ValueId> results);
  SmallVector<ops::Operand> operandsOf(const Task& task) const;
  std::optional<ops::Kernel> bindOnCpu(const Task& task, std::vector<ops::Refusal>* refusals);
  /// The plan keeps the memory alive.
  std::byte* addressOfKnown(const Tensor& tensor, bool isTable);

  const Program& program_;
  WeightStore& weights_;
  const Schedule& schedule_;
  Plan& plan_;
  PlanSummary* summary_;
  /// Of the latest call to bindOnCpu().
  std::span<const ValueId> boundInputs_;

 private:
  std::shared_ptr<const std::byte> pack(const NDArray& source, std::string_view recipe, int64_t bytes,
                                        Fill fill) override;
  const NDArray& keep(const Tensor& known);
  Plan::Result describeResult(std::span<const ValueId> results, int32_t position);
};

}  // namespace sd::graph
