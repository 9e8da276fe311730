#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "graph/quantize/layers.h"
#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

// A residual holds only for some shapes, so such a convolution gives way to the nodes that it replaced.
void appendPlain(const Node& node, std::vector<const Node*>& nodes) {
  if (node.unfused.empty() || inputOf(node, ops::ConvArgs::kResidual) == kNoValue) return nodes.push_back(&node);
  for (const Node& part : node.unfused) appendPlain(part, nodes);
}

Graph copyLive(const Graph& graph, const ConstantFactors& factors, const std::vector<std::string>& outputNames) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) appendPlain(node, nodes);
  std::vector<bool> live(graph.values().size());
  for (const ValueId id : graph.outputs()) live[id] = true;
  const auto isLive = [&](const Node* node) {
    return std::ranges::any_of(node->outputs, [&](ValueId id) { return live[id]; });
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const ValueId id : (*node)->inputs) {
      if (id != kNoValue && isLive(*node)) live[id] = true;
    }
  }

  Graph copy;
  copy.setWeightSource(graph.weightSource());
  std::vector<ValueId> ids(live.size(), kNoValue);
  for (const ValueId id : graph.inputs()) {
    const Value& value = graph.values()[id];
    ids[id] = copy.addInput(value.name, value.input.value_or(InputType{}), value.constant);
  }
  for (ValueId id = 0; id < std::ssize(ids); ++id) {
    const Value& value = graph.values()[id];
    if (!live[id] || value.input || !value.constant) continue;
    const auto factor = factors.find(id);
    if (graph.weightSource()) graph.weightSource()->verify(*value.constant);
    ids[id] = copy.addConstant(
        factor == factors.end() ? *value.constant : ops::multiply().evaluate({&*value.constant, &factor->second})[0],
        value.name);
  }
  for (const Node* node : nodes) {
    if (!isLive(node)) continue;
    std::vector<ValueId> inputs;
    std::vector<std::string> names;
    for (const ValueId id : node->inputs) inputs.push_back(id == kNoValue ? id : ids[id]);
    for (const ValueId id : node->outputs) names.push_back(graph.values()[id].name);
    const std::vector<ValueId> outputs = copy.addCopy(*node, std::move(inputs), std::move(names));
    for (size_t i = 0; i < outputs.size(); ++i) ids[node->outputs[i]] = outputs[i];
  }
  for (size_t i = 0; i < outputNames.size(); ++i) {
    // A pass may have replaced an output with an equal value of another name.
    const ValueId named = copy.find(outputNames[i]);
    const ValueId id = named != kNoValue ? named : copy.add<ops::copy>({ids[graph.outputs()[i]]}, {}, outputNames[i]);
    copy.addOutput(id, graph.values()[graph.find(outputNames[i])].declared);
  }
  return copy;
}

std::vector<std::string> outputNamesOf(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueId id : graph.outputs()) names.push_back(graph.values()[id].name);
  return names;
}

}  // namespace

Graph foldedForQuantizing(const Graph& graph, const ops::KernelOptions& options) {
  Rewriter rewriter(graph, graph.outputs(), options);
  // Gated activations are left spelled out, and a convolution does not take a part of one.
  for (const auto pass : {removeDeadCode, foldConstants, mergeDuplicates, removeDeadCode, fuseConvolutionPadding,
                          fuseConvolutionEpilogues}) {
    pass(rewriter);
  }
  const Rewriter::Result folded = std::move(rewriter).finish();
  return copyLive(folded.graph, folded.factors, outputNamesOf(graph));
}

Graph liveCopy(const Graph& graph) { return copyLive(graph, {}, outputNamesOf(graph)); }

}  // namespace sd::graph
