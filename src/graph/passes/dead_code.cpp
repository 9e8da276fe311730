#include "graph/passes/passes.h"

namespace sd::graph {

void removeDeadCode(Rewriter& graph) {
  graph.forEachNodeBackwards([&](Node& node) {
    if (std::ranges::none_of(node.outputs, [&](ValueId output) { return graph.isUsed(output); })) graph.remove(node);
  });
}

}  // namespace sd::graph
