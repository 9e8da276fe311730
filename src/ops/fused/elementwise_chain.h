#pragma once

#include "execution/activation.h"
#include "ops/declarable/reductions.h"

namespace sd::ops {

/// Several f32 or f64 elementwise ops in one pass over memory. Only a fusion pass emits it, so it is not in the
/// registry and has no reference kernel. Every step's result must have the last one's shape, so that nothing is
/// computed twice.
SD_DECLARE_OP(elementwise_chain);

struct ChainArgs {
  static constexpr int kMaxInputs = 7;
  static constexpr int kMaxSteps = 16;

  struct Step {
    /// One for which canChain() holds, or null for `activation`.
    const OpDef* op = nullptr;
    Activation activation;
    /// Below kMaxInputs an input; kMaxInputs + s is the result of step s, which only one operand may name. A step with
    /// one operand has it twice.
    std::array<int, 2> operands{};
  };
  SmallVector<Step, kMaxSteps> steps;

  static bool canChain(const OpDef& op);
  /// For each step, I: its op's number, the activation's kind and the operands. T: the activation's alpha and beta.
  static ChainArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// The same with a sum of the result, which is never stored whole.
SD_DECLARE_OP(summed_chain);

struct SummedChainArgs {
  /// One for which canSum() holds.
  const OpDef* reduction;
  ReduceProblem problem;

  static bool canSum(const OpDef& op);
  /// Those of the chain, then I: the reduction's number, the axes' mask. B: keepDims.
  static SummedChainArgs from(const OpArgs& args);
  OpArgs encode(OpArgs chain) const;
  /// The chain's result, as it would lie in memory.
  static TensorDesc termsOf(const OpCall& call);
};

}  // namespace sd::ops
