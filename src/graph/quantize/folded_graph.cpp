#include "graph/graph_copy.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "graph/quantize/layers.h"
#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

// A residual holds only for some shapes, so such a convolution gives way to the nodes that it replaced.
void addPlain(const Node& node, GraphCopy& copy) {
  if (node.unfused.empty() || inputOf(node, ops::ConvArgs::kResidual) == kNoValue) return copy.addNode(node);
  for (const Node& part : node.unfused) addPlain(part, copy);
}

}  // namespace

Graph foldedForQuantizing(const Graph& graph, const ops::KernelOptions& options) {
  Rewriter rewriter(graph, graph.outputs(), options);
  for (const auto pass : {removeDeadCode, foldConstants, mergeDuplicates, removeDeadCode, fuseConvolutionPadding,
                          fuseConvolutionEpilogues}) {
    pass(rewriter);
  }
  const auto [folded, factors] = std::move(rewriter).finish();
  GraphCopy copy(folded);
  copy[folded.inputs()];
  for (ValueId id = 0; id < std::ssize(folded.values()); ++id) {
    const Value& value = folded.values()[id];
    if (!value.constant || value.input) continue;
    NDArray contents = verifiedConstant(folded, id);
    if (const auto factor = factors.find(id); factor != factors.end()) {
      contents = ops::multiply().evaluate({&contents, &factor->second})[0];
    }
    copy.addValue(id, {.constant = contents});
  }
  for (const Node& node : folded.nodes()) addPlain(node, copy);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    // A pass may have replaced an output with an equal value of another name.
    const Value& output = graph.values()[graph.outputs()[i]];
    ValueId id = copy.graph().find(output.name);
    if (id == kNoValue) id = copy.graph().add<ops::copy>({copy[folded.outputs()[i]]}, {}, output.name);
    copy.graph().addOutput(id, output.declared);
  }
  return std::move(copy.graph());
}

Graph liveCopy(const Graph& graph) {
  const std::vector<bool> live = valuesBehind(graph, graph.outputs());
  GraphCopy copy(graph);
  copy[graph.inputs()];
  for (const Node& node : graph.nodes()) {
    if (givesAnyOf(node, live)) copy.addNode(node);
  }
  copy.addOutputs(graph.outputs());
  return std::move(copy.graph());
}

}  // namespace sd::graph
