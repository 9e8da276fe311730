#pragma once

#include <unordered_set>

#include "graph/hash.h"
#include "graph/lowered.h"

namespace sd::graph {

/// Instructions whose shapes all follow from their inputs, so that one plan covers them. It is the part of
/// that plan that holds for every shape. Its values have numbers of their own, from 0.
class Program {
 public:
  struct Output {
    ValueId id;
    /// A result of the model, which is a new c-order array. Other outputs stay as they lie, and are never copied.
    bool isDense;
  };

  /// The arguments number values as `lowered` does. `inputs` lists what the instructions read from elsewhere, apart
  /// from constants.
  Program(const Lowered& lowered, const WeightStore& weights, const ops::KernelOptions& options,
          std::vector<Instruction> instructions, std::vector<ValueId> inputs, std::vector<Output> outputs);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const ops::KernelOptions& options() const { return options_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  size_t valueCount() const { return names_.size(); }
  const std::string& nameOf(ValueId value) const { return *names_[value]; }
  /// Whether a shape depends on the value's contents.
  bool decidesShapes(ValueId value) const { return decidesShapes_[value]; }

  struct Constant {
    ValueId id;
    WeightId weight;
    const NDArray* array;
    /// Equal descriptions have one address.
    const TensorDesc* desc;
  };
  /// Inputs' defaults are among them.
  const std::vector<Constant>& constants() const { return constants_; }

 private:
  class Kinds;
  void analyse(std::vector<Instruction>& instructions, Kinds& kinds);

  const ops::KernelOptions& options_;
  std::vector<Instruction> instructions_;
  std::vector<ValueId> inputs_;
  std::vector<Output> outputs_;
  std::vector<const std::string*> names_;
  std::vector<bool> decidesShapes_;
  std::unordered_set<TensorDesc, DescHash> descs_;
  std::vector<Constant> constants_;
};

}  // namespace sd::graph
