#pragma once

#include "graph/rewriter.h"

namespace sd::graph {

/// Runs the passes below in their order.
void optimize(Rewriter& graph);

/// Removes nodes that no output depends on.
void removeDeadCode(Rewriter& graph);

}  // namespace sd::graph
