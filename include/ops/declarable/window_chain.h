#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// Two-dimensional convolutions and max pools that each feed the next, as one op, so that a kernel can run them band by
/// band with the images between them in cache. Inputs: x, and then each stage's other inputs. Only fusion emits it.
SD_DECLARE_OP(window_chain);

struct WindowChainArgs {
  struct Stage {
    const OpDef* op;
    OpArgs args;
    /// Besides the image.
    size_t inputCount;
  };
  std::vector<Stage> stages;

  static bool canChain(const OpDef& op);
  static WindowChainArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// The operands of a stage whose image is `image` and whose other inputs start at the chain's input `first`.
SmallVector<Operand> stageOperands(const OpCall& chain, const TensorDesc& image, size_t first, size_t count);

}  // namespace sd::ops
