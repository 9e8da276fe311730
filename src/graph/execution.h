#pragma once

#include "graph/model_impl.h"

namespace sd::graph {

/// One run of a model: it takes the stages in turn.
class Execution {
 public:
  Execution(CompiledModel& model, RunState& state, const RunOptions& options, Trace* trace);

  /// `inputs` are aligned, and as many as the model's.
  std::vector<NDArray> run(InputArrays inputs);

  // For control ops.
  /// Null for an input that is left out.
  const NDArray* find(Register at) const;
  const NDArray& get(Register at) const { return *find(at); }
  /// Kernels need aligned arrays, and a sequence's items need not be.
  void set(Register at, NDArray value) { state_.registers[at] = value.isAligned() ? std::move(value) : value.dup(); }
  /// Leaves the routine's outputs in their registers, until release(routine.released).
  void runRoutine(const Routine& routine);
  void release(std::span<const Register> registers);

 private:
  void chooseTargets(InputArrays inputs);
  std::vector<NDArray> runStages(InputArrays inputs);
  void deliver(std::vector<NDArray>& results) const;
  void runStage(const Stage& stage);
  void runProgram(const Stage& stage, InputArrays inputs, std::vector<NDArray>& results);
  void makeResults(const Stage& stage, const Plan& plan, InputArrays inputs, std::vector<NDArray>& results);
  void runSteps(const Stage& stage, const RunState::Slot& slot, InputArrays inputs);
  void runNode(const Stage& stage, std::vector<NDArray>& results);
  bool appendInPlace(const Stage& stage, std::vector<NDArray>& results);

  CompiledModel& model_;
  RunState& state_;
  const RunOptions& options_;
  Trace* trace_;
  /// Whether anything is to be done between steps.
  bool isWatched_;
  /// The caller's outputs that kernels may write into, and null for the others.
  SmallVector<const NDArray*> targets_;
};

void throwIfStopped(const RunOptions& options);

/// Runs a stage whose node has subgraphs.
std::vector<NDArray> runControl(const Stage& stage, Execution& execution);

}  // namespace sd::graph
