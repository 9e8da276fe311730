#include "graph/test_graph.h"

namespace sd::test {

ValueId TestGraph::input(const NDArray& value, bool fixed) {
  graph::InputType type{value.dataType()};
  if (fixed) type.dims.emplace(value.shape().begin(), value.shape().end());
  const std::string name = "x" + std::to_string(feed.size());
  feed[name] = value;
  return addInput(name, type);
}

ValueId TestGraph::conv(ValueId x, int64_t inChannels, int64_t outChannels, int64_t kernel, int64_t padding) {
  ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst};
  args.window[1] = args.window[2] = {.kernel = kernel, .padBefore = padding, .padAfter = padding};
  const ValueId w = weights({outChannels, inChannels, kernel, kernel}, -0.3, 0.3);
  return add<ops::conv2d>({x, w, weights({outChannels})}, args.encode(ops::conv2d::kDef));
}

Names TestGraph::checkedSteps(ValueId result, double tolerance) {
  addOutput(result);
  const graph::NamedArrays expected = runNodeByNode(*this, feed);
  for (const char* helper : {"", "reference"}) {
    const graph::NamedArrays actual = Model(*this, {.kernels = {.helper = helper}}).run(feed);
    for (const auto& [name, value] : expected) EXPECT_ARRAY_NEAR(actual.at(name), value, tolerance) << helper;
  }
  Names steps;
  for (const graph::StepSummary& step : Model(*this).describe(feed).steps) steps.push_back(step.op);
  return steps;
}

namespace {

using Arrays = std::vector<NDArray>;

Arrays runNodes(const graph::Graph& graph, Arrays values);

Arrays runSubgraph(const graph::Node& node, size_t index, const Arrays& outer, const Arrays& arguments) {
  const graph::Graph& subgraph = *node.subgraphs[index];
  Arrays values;
  for (const graph::Value& value : subgraph.values()) values.push_back(value.constant.value_or(NDArray()));
  for (size_t i = 0; i < arguments.size(); ++i) values[subgraph.inputs()[i]] = arguments[i];
  for (size_t i = 0; i < subgraph.captures().size(); ++i)
    values[subgraph.captures()[i]] = outer[capturedBy(node, index)[i]];
  return runNodes(subgraph, values);
}

// Of control ops, this knows branches, and loops that have a limit and only carry values.
Arrays runNode(const graph::Node& node, const Arrays& values) {
  if (node.op == &ops::branch::kDef) return runSubgraph(node, values[node.inputs[0]].e<bool>(0) ? 0 : 1, values, {});
  if (node.op == &ops::loop::kDef) {
    Arrays state{NDArrayFactory::scalar(true)};
    for (size_t i = 2; i < ownInputCount(node); ++i) state.push_back(values[node.inputs[i]]);
    for (int64_t turn = 0; turn < values[node.inputs[0]].e<int64_t>(0); ++turn) {
      state.insert(state.begin(), NDArrayFactory::scalar(turn));
      state = runSubgraph(node, 0, values, state);
    }
    return {state.begin() + 1, state.end()};
  }
  ops::DeclarableOp::Inputs operands;
  for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? nullptr : &values[id]);
  return ops::DeclarableOp(*node.op).evaluate(operands, node.args, {.helper = "reference"});
}

Arrays runNodes(const graph::Graph& graph, Arrays values) {
  for (const graph::Node& node : graph.nodes()) {
    const Arrays results = runNode(node, values);
    for (size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = results.at(i);
  }
  Arrays outputs;
  for (const ValueId id : graph.outputs()) outputs.push_back(values[id]);
  return outputs;
}

}  // namespace

graph::NamedArrays runNodeByNode(const graph::Graph& graph, const graph::NamedArrays& inputs) {
  Arrays values;
  for (const graph::Value& value : graph.values()) {
    values.push_back(inputs.contains(value.name) ? inputs.at(value.name) : value.constant.value_or(NDArray()));
  }
  const Arrays results = runNodes(graph, values);
  graph::NamedArrays outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[graph.values()[graph.outputs()[i]].name] = results[i];
  return outputs;
}

}  // namespace sd::test
