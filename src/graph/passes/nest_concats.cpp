#include <unordered_map>
#include <utility>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/assembly.h"

namespace sd::graph {

void nestGrowingConcats(Rewriter& graph) {
  struct Known {
    std::vector<ValueId> parts;
    ops::OpArgs args;
    ValueId result;
  };
  std::unordered_map<ValueId, Known> latestByFirstPart;
  rewriteEach(graph, [&](Node& node) {
    if (node.inputs.size() < 2 || !isCall(&node, ops::concat::kDef, node.inputs.size())) return;
    Known& known = latestByFirstPart[node.inputs[0]];
    const Known earlier = std::exchange(known, {node.inputs, node.args, node.outputs[0]});
    const size_t shared = earlier.parts.size();
    if (shared == 0 || shared >= node.inputs.size() || earlier.args != node.args ||
        !std::equal(earlier.parts.begin(), earlier.parts.end(), node.inputs.begin())) {
      return;
    }
    std::vector<ValueId> inputs{earlier.result};
    inputs.insert(inputs.end(), node.inputs.begin() + std::ssize(earlier.parts), node.inputs.end());
    graph.change(node, ops::concat::kDef, std::move(inputs), known.args);
  });
}

}  // namespace sd::graph
