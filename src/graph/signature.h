#pragma once

#include "graph/program.h"

namespace sd::graph {

/// A run's inputs by position. A null one takes its default.
using InputArrays = std::span<const NDArray* const>;

/// Everything about a run's inputs that its plan depends on.
class Signature {
 public:
  Signature(const Program& program, InputArrays inputs);

  const Program& program() const { return *program_; }
  bool matches(InputArrays inputs) const;
  /// Equal for inputs that match one signature.
  static uint64_t hashOf(const Program& program, InputArrays inputs);

  struct Input {
    bool given = false;
    TensorDesc desc;
    /// A dense copy, if a shape depends on the contents.
    std::optional<NDArray> contents;
  };
  const std::vector<Input>& inputs() const { return inputs_; }

 private:
  const Program* program_;
  std::vector<Input> inputs_;
};

}  // namespace sd::graph
