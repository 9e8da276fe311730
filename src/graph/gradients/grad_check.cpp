#include "graph/grad_check.h"

#include <cmath>
#include <numbers>

#include "graph/autodiff.h"
#include "graph/gradients/backward.h"
#include "graph/graph_copy.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

DataType widened(DataType type) { return isFloating(type) ? DataType::DOUBLE : type; }
NDArray widened(const NDArray& array) {
  return isFloating(array.dataType()) ? array.cast(DataType::DOUBLE).dup() : array;
}

// Constants in `sources` become inputs that have them as defaults.
Graph widened(const Graph& graph, const std::vector<std::string>& sources = {}) {
  GraphCopy copy(graph);
  const auto addValue = [&](ValueId id) {
    Value value = graph.values()[id];
    if (value.constant) value.constant = widened(verifiedConstant(graph, id));
    if (value.input) value.input->dtype = widened(value.input->dtype);
    if (!value.input && std::ranges::count(sources, value.name) > 0)
      value.input = {widened(value.constant->dataType())};
    copy.addValue(id, value);
  };
  for (const ValueId id : graph.inputs()) addValue(id);
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) {
    if (graph.values()[id].constant && !graph.values()[id].input) addValue(id);
  }
  for (Node node : graph.nodes()) {
    ops::OpArgs& args = node.args;
    const bool makesFloats = (node.op == &ops::fill::kDef || node.op == &ops::range::kDef) && !args.tArgs.empty();
    if (args.dArgs.empty() && (makesFloats || node.op->isRandom)) args.dArgs = {DataType::FLOAT32};
    for (DataType& type : args.dArgs) type = widened(type);
    if (node.op == &ops::cast::kDef && !args.iArgs.empty()) {
      args.iArgs[0] = static_cast<int64_t>(widened(dataTypeFromNumber(args.iArgs[0])));
    }
    for (auto& subgraph : node.subgraphs) subgraph = std::make_shared<Graph>(widened(*subgraph));
    copy.addNode(node);
  }
  for (const ValueId id : graph.outputs()) copy.graph().addOutput(copy[id]);
  return std::move(copy.graph());
}

// The weights are irregular, so that errors in different elements do not cancel.
ValueId addLoss(Graph& graph, const NamedArrays& results) {
  GraphSink sink(graph, "the checked loss");
  Term loss;
  double next = 1;
  for (const auto& [name, result] : results) {
    if (!isFloating(result.dataType())) continue;
    NDArray weights = NDArray::allocate({DataType::DOUBLE, result.shape()});
    for (int64_t i = 0; i < weights.lengthOf(); ++i, ++next) weights.p(i, std::cos(next * next) + 0.25);
    const Term sum = (sink.term(graph.find(name)) * constant(sink, weights)).reduce<ops::reduce_sum>();
    loss = loss ? loss + sum : sum;
  }
  if (!loss) throw badArgument("the graph has no output that holds floats");
  return loss.id();
}

}  // namespace

GradCheck::Result GradCheck::run(const Graph& graph, const NamedArrays& inputs,
                                 std::vector<std::string> sources) const {
  if (step <= 0 || maxElements < 1) throw badArgument("the step and the number of elements must be positive");
  if (sources.empty()) {
    for (const Value& value : graph.values()) {
      if (value.isVariable || (value.input && isFloating(value.input->dtype) && inputs.contains(value.name))) {
        sources.push_back(value.name);
      }
    }
  }
  if (sources.empty()) throw badArgument("the graph has no float inputs and no variables");
  NamedArrays feed;
  for (const auto& [name, array] : inputs) feed.emplace(name, widened(array));
  for (const std::string& name : sources) {
    if (!feed.contains(name)) feed.emplace(name, widened(verifiedConstant(graph, valueNamed(graph, name))));
  }

  Graph wide = widened(graph, sources);
  const std::string loss = wide.values()[addLoss(wide, Model(wide).run(feed))].name;
  const Model forward(wide, {.outputs = {loss}});
  const NamedArrays gradients = Model(withGradients(wide, loss, sources)).run(feed);

  Result result;
  for (const std::string& name : sources) {
    NDArray& source = feed.at(name);
    const int64_t length = source.lengthOf();
    for (int64_t i = 0; i < std::min(length, maxElements); ++i, ++result.elements) {
      const double place = std::fmod(static_cast<double>(i) * std::numbers::phi, 1);
      const int64_t index = length <= maxElements ? i : static_cast<int64_t>(place * static_cast<double>(length));
      const auto original = source.e<double>(index);
      const auto lossAt = [&](double value) {
        source.p(index, value);
        return forward.run(feed).at(loss).e<double>(0);
      };
      const double difference = (lossAt(original + step) - lossAt(original - step)) / (2 * step);
      source.p(index, original);
      const auto gradient = gradients.at(gradientName(name)).e<double>(index);
      double error = std::abs(gradient - difference) / std::max({1.0, std::abs(gradient), std::abs(difference)});
      if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
      if (error >= result.error)
        result = {error <= tolerance, result.elements, name, index, gradient, difference, error};
    }
  }
  return result;
}

std::string toString(const GradCheck::Result& result) {
  return formatText("{}: of {} elements the worst is {} of '{}', with a gradient of {} and a central difference of {}",
                    result.passed ? "passed" : "failed", result.elements, result.index, result.source, result.gradient,
                    result.difference);
}

}  // namespace sd::graph
