#pragma once

#include <optional>

#include "blas/blocks/kernel.h"
#include "helpers/cpu/packed_input.h"
#include "ops/declarable/block_matmul.h"

namespace sd::cpu {

/// How block_matmul's weights are cut into strips of columns, and those into groups of depths with one scale.
struct BlockLayout {
  BlockLayout(const ops::BlockMatmulProblem& problem, Isa isa);

  /// Levels of 2 bits are widened to 4.
  int64_t bits;
  const blas::blocks::Kernel* kernel;
  int64_t strips;
  int64_t groupDepth;
  int64_t groups;

  int64_t wordsPerGroup() const { return groupDepth * bits / 32 * kernel->width; }
};

/// The levels, scales and zero points of a block_matmul in their packed form.
class BlockWeights {
 public:
  BlockWeights(BindContext& context, const ops::BlockMatmulProblem& problem, const BlockLayout& layout);

  /// At the start of the kernel's scratch memory, for inputs that are not constant.
  int64_t scratchBytes() const;
  /// The strip of the first columns. Its column count is that of all strips.
  blas::blocks::Strip first(RunContext run) const;

 private:
  PackedInput levels_;
  PackedInput scales_;
  std::optional<PackedInput> zeros_;
  bool hasFloatZeros_;
  blas::blocks::Strip shape_;
};

}  // namespace sd::cpu
