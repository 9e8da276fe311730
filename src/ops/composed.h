#pragma once

#include "ops/declarable/op_def.h"

// Ops that are spelled out in others. src/graph/composed defines these functions, so ops know nothing of graphs.
namespace sd::ops {

std::vector<const OpDef*> composedOps();
/// The composed op that serves a call: `op` itself, or one for a rare form of libnd4j's arguments. Else null.
const OpDef* compositionFor(const OpDef& op, const OpArgs& args, size_t inputs);

}  // namespace sd::ops
