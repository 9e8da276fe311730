#include "graph/training/variants.h"

#include <utility>

#include "array/ndarray_factory.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/training.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {

using ops::BatchNormArgs;

bool isBatchNorm(const Node& node) {
  return node.op == &ops::batchnorm::kDef || node.op == &ops::batchnorm_training::kDef;
}

std::vector<int> countUses(const Graph& graph) {
  std::vector<int> uses(graph.values().size());
  for (const Node& node : graph.nodes()) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) ++uses[input];
    }
  }
  return uses;
}

void copyGivenValues(const Graph& graph, GraphCopy& copy, const NamedArrays& contents) {
  std::vector<ValueId> ids = graph.inputs();
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) {
    const Value& value = graph.values()[id];
    if (value.constant && !value.input && !value.name.starts_with(kTrainingPrefix)) ids.push_back(id);
  }
  for (const ValueId id : ids) {
    Value value = graph.values()[id];
    if (contents.contains(value.name)) value.constant = contents.at(value.name);
    copy.addValue(id, value);
  }
}

void addFixedBatchNorm(GraphCopy& copy, Node node) {
  if (node.op == &ops::batchnorm::kDef) return copy.addNode(node);
  const std::vector<ValueId> outputs = std::exchange(node.outputs, {kNoValue});
  node.op = &ops::batchnorm::kDef;
  // The further results are means and variances in turn.
  for (size_t i = 1; i < outputs.size(); ++i) copy.set(outputs[i], copy[inputOf(node, 2 - i % 2)]);
  const double ceiling = ops::BatchTrainingArgs::from(node.args).ceiling;
  if (ceiling <= 0) node.outputs = {outputs[0]};
  const std::vector<ValueId> results = copy.addNode(node, copy[node.inputs]);
  if (ceiling > 0)
    copy.addNode({node.name, &ops::clipbyvalue::kDef, {.tArgs = {0, ceiling}}, {}, {outputs[0]}}, results);
}

Graph separateVariables(const Graph& graph) {
  GraphCopy copy(graph);
  copyGivenValues(graph, copy);
  std::vector<int> uses = countUses(graph);
  // PyTorch's exporter writes equal initializers once, and names the others through Identity nodes. Equal matrices are
  // tied weights, but equal vectors are only biases and gains that have not been trained yet.
  const auto isMerged = [&](const Node& node) {
    if (!isCall(&node, ops::identity::kDef, 1) || !node.name.starts_with("Identity_")) return false;
    const Value& original = graph.values()[node.inputs[0]];
    return original.isVariable && original.constant && original.constant->rankOf() == 1;
  };
  for (const Node& node : graph.nodes()) {
    if (!isMerged(node)) continue;
    copy.addValue(node.outputs[0], {.constant = graph.values()[node.inputs[0]].constant, .isVariable = true});
    --uses[node.inputs[0]];
  }
  for (const Node& node : graph.nodes()) {
    if (isMerged(node)) continue;
    std::vector<ValueId> inputs = copy[node.inputs];
    for (const size_t i : {BatchNormArgs::kMean, BatchNormArgs::kVariance}) {
      const ValueId id = isBatchNorm(node) ? inputOf(node, i) : kNoValue;
      if (id == kNoValue || !graph.values()[id].constant || uses[id] == 1) continue;
      const std::string_view what = i == BatchNormArgs::kMean ? "mean" : "variance";
      inputs[i] = copy.graph().addVariable(verifiedConstant(graph, id),
                                           formatText("{}/running_{}", graph.values()[node.outputs[0]].name, what));
      --uses[id];
    }
    copy.addNode(node, inputs);
  }
  copy.addOutputs(graph.outputs());
  return std::move(copy.graph());
}

Graph withConstants(const Graph& graph, const NamedArrays& contents) {
  GraphCopy copy(graph);
  copyGivenValues(graph, copy, contents);
  for (const Node& node : graph.nodes()) copy.addNode(node);
  copy.addOutputs(graph.outputs());
  return std::move(copy.graph());
}

Graph forInference(const Graph& graph, const std::vector<ValueId>& outputs) {
  GraphCopy copy(graph);
  const std::vector<bool> needed = valuesBehind(graph, outputs);
  for (const ValueId id : graph.inputs()) {
    if (needed[id]) copy[id];
  }
  for (Node node : graph.nodes()) {
    if (!givesAnyOf(node, needed)) continue;
    if (node.op == &ops::dropout_training::kDef && node.outputs.size() == 2) {
      if (needed[node.outputs[1]]) copy.addValue(node.outputs[1], {.constant = NDArrayFactory::scalar(int64_t{0})});
      node.op = &ops::dropout_layer::kDef;
      node.inputs.resize(std::min<size_t>(node.inputs.size(), ops::DropoutArgs::kKey));
      node.outputs.resize(1);
    }
    isBatchNorm(node) ? addFixedBatchNorm(copy, node) : copy.addNode(node);
  }
  copy.addOutputs(outputs);
  return std::move(copy.graph());
}

}  // namespace sd::graph
