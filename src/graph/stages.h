#pragma once

#include "graph/program.h"

namespace sd::graph {

/// Where a run keeps a value from one stage to another, or kNoValue for an input that is left out.
using Register = int32_t;

struct Routine;

/// Stages meet only in registers, and what a stage is made of is hidden from the others. It is either a program,
/// which is planned for the values that it finds in its inputs, or one node that is called directly.
struct Stage {
  std::vector<Register> inputs;
  std::vector<Register> outputs;
  /// What no later stage reads.
  std::vector<Register> released;
  /// From 0, through all routines of a model.
  int number = 0;

  std::unique_ptr<const Program> program;
  /// For each of a program's outputs, which of the model's outputs it is, or -1.
  std::vector<int> modelOutputs;

  const Node* node = nullptr;
  /// Of a control op.
  std::vector<Routine> routines;
};

/// A graph or a subgraph, cut into stages.
struct Routine {
  std::vector<Register> inputs;
  std::vector<Stage> stages;
  std::vector<Register> outputs;
  /// Its own registers that are still set after the last stage.
  std::vector<Register> released;
};

struct Stages {
  Routine main;
  /// What each register holds while it is not set: a constant, a default, or kNoWeight.
  std::vector<WeightId> fallbacks;
  int count = 0;
  /// If the model is one program that takes its inputs and gives its outputs, so that a run needs no registers.
  const Stage* only = nullptr;
};

enum class ResultLayout : uint8_t {
  /// New arrays in c order, whose memory the model takes back for its later runs.
  Dense,
  /// Any strides, and perhaps views of inputs or constants.
  AsComputed,
};

/// Cuts wherever a shape depends on data, and around each direct node. Takes the instructions out of `lowered`.
Stages cutIntoStages(Lowered& lowered, const WeightStore& weights, const ops::KernelOptions& options,
                     ResultLayout layout);

}  // namespace sd::graph
