#include "graph/passes/passes.h"

namespace sd::graph {

void optimize(Rewriter& graph) { removeDeadCode(graph); }

}  // namespace sd::graph
