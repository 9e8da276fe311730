#include "graph/graph.h"
#include "ops/declarable/control.h"

namespace sd::graph {
namespace {

void expectCount(std::string_view what, size_t count, size_t expected) {
  if (count != expected) throw badArgument("it needs {} {}, not {}", expected, what, count);
}

// Runs rely on these counts.
void checkControl(const ops::OpDef& op, std::span<const ValueId> inputs, const ops::OpArgs& args,
                  const std::vector<Graph>& subgraphs, size_t outputs) {
  if (!ops::isControl(op)) throw badArgument("it takes no subgraphs");
  const bool isBranch = &op == &ops::branch::kDef;
  const bool isLoop = &op == &ops::loop::kDef;
  expectCount("subgraphs", subgraphs.size(), isBranch ? 2 : 1);
  if (isBranch) expectCount("inputs", inputs.size(), 1);
  if (inputs.empty()) throw badArgument("it has no inputs");
  for (size_t i = isLoop ? 2 : 0; i < inputs.size(); ++i) {
    if (inputs[i] == kNoValue) throw badArgument("input {} is missing", i);
  }
  for (const Graph& subgraph : subgraphs) {
    expectCount("inputs in its subgraph", subgraph.inputs().size(), isBranch ? 0 : inputs.size());
    expectCount("outputs in its subgraph", subgraph.outputs().size(), outputs + (isLoop ? 1 : 0));
  }
  if (isLoop && outputs < inputs.size() - 2) expectCount("outputs or more", outputs, inputs.size() - 2);
  if (&op == &ops::scan::kDef) {
    const auto scan = ops::ScanArgs::from(args);
    if (scan.inputs.size() > inputs.size()) expectCount("inputs or more", inputs.size(), scan.inputs.size());
    expectCount("outputs", outputs, inputs.size() - scan.inputs.size() + scan.outputs.size());
  }
}

}  // namespace

size_t ownInputCount(const Node& node) {
  size_t count = node.inputs.size();
  for (const auto& subgraph : node.subgraphs) count -= subgraph->captures().size();
  return count;
}

std::span<const ValueId> capturedBy(const Node& node, size_t subgraph) {
  size_t first = ownInputCount(node);
  for (size_t i = 0; i < subgraph; ++i) first += node.subgraphs[i]->captures().size();
  return std::span(node.inputs).subspan(first, node.subgraphs[subgraph]->captures().size());
}

ValueId Graph::capture(ValueId outer, std::string name) {
  if (outer < 0) throw badArgument("there is no value {} to capture", outer);
  captures_.push_back(addValue({std::move(name)}));
  captured_.push_back(outer);
  return captures_.back();
}

std::vector<ValueId> Graph::addControl(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                       std::vector<Graph> subgraphs, std::vector<std::string> outputNames,
                                       std::string nodeName) {
  if (&op == &ops::loop::kDef && inputs.size() < 2) inputs.resize(2, kNoValue);
  try {
    checkControl(op, inputs, args, subgraphs, outputNames.size());
  } catch (const Error& error) {
    throw error.within(op.name);
  }
  int nesting = nesting_;
  for (const Graph& subgraph : subgraphs) {
    nesting = std::max(nesting, subgraph.nesting_ + 1);
    inputs.insert(inputs.end(), subgraph.captured_.begin(), subgraph.captured_.end());
  }
  if (nesting > kMaxNesting) throw badArgument("subgraphs may be nested only {} deep", kMaxNesting);
  std::vector<ValueId> outputs = addNode(op, std::move(inputs), args, std::move(outputNames), std::move(nodeName));
  for (Graph& subgraph : subgraphs) nodes_.back().subgraphs.push_back(std::make_shared<Graph>(std::move(subgraph)));
  nesting_ = nesting;
  return outputs;
}

std::vector<ValueId> Graph::addCopy(const Node& node, std::vector<ValueId> inputs,
                                    std::vector<std::string> outputNames) {
  expectCount("inputs", inputs.size(), node.inputs.size());
  expectCount("outputs", outputNames.size(), node.outputs.size());
  std::vector<ValueId> outputs = addNode(*node.op, std::move(inputs), node.args, std::move(outputNames), node.name);
  nodes_.back().subgraphs = node.subgraphs;
  for (const auto& subgraph : node.subgraphs) nesting_ = std::max(nesting_, subgraph->nesting_ + 1);
  return outputs;
}

std::vector<ValueId> Graph::addInline(const Graph& subgraph, std::span<const ValueId> arguments) {
  expectCount("inputs in its subgraph", subgraph.inputs_.size(), arguments.size());
  for (const ValueId id : arguments) checkExists(id);
  for (const ValueId id : subgraph.captured_) checkExists(id);
  std::vector<ValueId> ids(subgraph.values_.size(), kNoValue);
  for (size_t i = 0; i < arguments.size(); ++i) ids[subgraph.inputs_[i]] = arguments[i];
  for (size_t i = 0; i < subgraph.captures_.size(); ++i) ids[subgraph.captures_[i]] = subgraph.captured_[i];
  for (size_t id = 0; id < ids.size(); ++id) {
    if (ids[id] == kNoValue) ids[id] = addValue({.constant = subgraph.values_[id].constant});
  }
  const auto renumber = [&](std::vector<ValueId> values) {
    for (ValueId& id : values) id = id == kNoValue ? id : ids[id];
    return values;
  };
  for (const Node& node : subgraph.nodes_) {
    nodes_.push_back(
        {node.name, node.op, node.args, renumber(node.inputs), renumber(node.outputs), {}, node.subgraphs});
  }
  nesting_ = std::max(nesting_, subgraph.nesting_);
  return renumber(subgraph.outputs_);
}

}  // namespace sd::graph
