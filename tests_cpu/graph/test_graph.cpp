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

graph::NamedArrays runNodeByNode(const graph::Graph& graph, const graph::NamedArrays& inputs) {
  std::vector<NDArray> values;
  for (const graph::Value& value : graph.values()) {
    values.push_back(inputs.contains(value.name) ? inputs.at(value.name) : value.constant.value_or(NDArray()));
  }
  for (const graph::Node& node : graph.nodes()) {
    ops::DeclarableOp::Inputs operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? nullptr : &values[id]);
    const std::vector<NDArray> results =
        ops::DeclarableOp(*node.op).evaluate(operands, node.args, {.helper = "reference"});
    for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = results[i];
  }
  graph::NamedArrays outputs;
  for (const ValueId id : graph.outputs()) outputs[graph.values()[id].name] = values[id];
  return outputs;
}

}  // namespace sd::test
