#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/fused/packed_forest.h"

namespace sd::graph {

void packForests(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (node.op != &ops::tree_ensemble::kDef || node.outputs.size() != 1) return;
    std::vector<const NDArray*> tables{nullptr};
    for (const ValueId id : std::span(node.inputs).subspan(std::min<size_t>(1, node.inputs.size()))) {
      const bool isOptional = tables.size() >= ops::TreeArgs::kMembers;
      tables.push_back(graph.constant(id));
      if (tables.back() == nullptr ? id != kNoValue || !isOptional : !isArithmetic(tables.back()->dataType())) return;
    }
    const auto args = ops::TreeArgs::from(node.args);
    if (tables.size() < ops::TreeArgs::kMembers || args.aggregate > ops::TreeArgs::Aggregate::Sum) return;
    const ops::Forest forest(tables, args);
    std::vector<ValueId> inputs{node.inputs[0]};
    for (const NDArray& table : ops::packForest(forest)) {
      inputs.push_back(
          graph.addConstant(table, formatText("{}/forest{}", graph.nameOf(node.outputs[0]), inputs.size())));
    }
    if (inputs.size() == 1) return;
    graph.fuse({&node}, ops::packed_forest::kDef, std::move(inputs), {.iArgs = {args.targets, forest.features()}});
  });
}

}  // namespace sd::graph
