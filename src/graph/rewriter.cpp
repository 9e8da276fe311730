#include "graph/rewriter.h"

#include <utility>

#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

// Bounds the recursion of everything that walks Node::unfused, however long a chain of fusable nodes is.
constexpr int kMaxNesting = 8;

int nestingOf(const Node& node) {
  int nesting = 0;
  for (const Node& part : node.unfused) nesting = std::max(nesting, 1 + nestingOf(part));
  return nesting;
}

}  // namespace

Rewriter::Rewriter(Graph graph, std::vector<ValueId> outputs, const ops::KernelOptions& options)
    : graph_(std::move(graph)), options_(options), facts_(graph_.values_.size()) {
  graph_.outputs_ = std::move(outputs);
  for (const ValueId output : graph_.outputs_) facts_[output].pinned = true;
  for (ValueId id = 0; static_cast<size_t>(id) < facts_.size(); ++id) {
    if (const TensorDesc* desc = constantDesc(id)) setRank(id, desc->rank());
    const std::optional<InputType>& input = graph_.values_[id].input;
    if (!input || !input->dims) continue;
    setRank(id, static_cast<int>(input->dims->size()));
    if (const std::optional<TensorType> type = input->fixed()) setType(id, *type);
  }
  for (Node& node : graph_.nodes_) {
    const auto position = nodes_.insert(nodes_.end(), std::move(node));
    for (const ValueId output : position->outputs) facts_[output].producer = position;
    countUses(*position, 1);
  }
  graph_.nodes_.clear();
}

Rewriter::Result Rewriter::finish() && {
  for (Node& node : nodes_) graph_.nodes_.push_back(std::move(node));
  for (ValueId& output : graph_.outputs_) {
    while (facts_[output].replacement != kNoValue) output = facts_[output].replacement;
  }
  for (ValueId id = 0; static_cast<size_t>(id) < facts_.size(); ++id) releaseIfUnused(id);
  return {std::move(graph_), std::move(factors_)};
}

void Rewriter::forEachNode(FunctionRef<void(Node&)> visit) {
  for (auto next = nodes_.begin(); next != nodes_.end();) {
    Node& node = *next++;
    applyReplacements(node);
    visit(node);
  }
}

void Rewriter::forEachNodeBackwards(FunctionRef<void(Node&)> visit) {
  for (auto after = nodes_.end(); after != nodes_.begin();) {
    const size_t count = nodes_.size();
    visit(*std::prev(after));
    if (nodes_.size() == count) --after;
  }
}

Node* Rewriter::producer(ValueId value) const {
  if (value == kNoValue) return nullptr;
  const std::optional<Position>& position = facts_[value].producer;
  return position ? &**position : nullptr;
}

Node* Rewriter::soleUseOf(const ops::OpDef& op, ValueId value) const {
  Node* node = producer(value);
  return node != nullptr && node->op == &op && soleConsumer(value) != nullptr ? node : nullptr;
}

Node* Rewriter::soleConsumer(ValueId value) const {
  const Facts& facts = facts_[value];
  return facts.uses == 1 && !facts.pinned ? producer(facts.consumers) : nullptr;
}

const TensorDesc* Rewriter::constantDesc(ValueId value) const {
  if (value == kNoValue) return nullptr;
  const Value& entry = graph_.values_[value];
  return entry.constant && !entry.input ? &entry.constant->desc() : nullptr;
}

const NDArray* Rewriter::unreadConstant(ValueId value) const {
  if (value == kNoValue || factors_.contains(value)) return nullptr;
  const Value& entry = graph_.values_[value];
  return entry.constant && !entry.input ? &*entry.constant : nullptr;
}

const NDArray* Rewriter::constant(ValueId value) const {
  const NDArray* array = unreadConstant(value);
  if (array != nullptr && graph_.weightSource_) graph_.weightSource_->verify(*array);
  return array;
}

const TensorType* Rewriter::typeOf(ValueId value) const {
  if (const TensorDesc* desc = constantDesc(value)) return desc;
  return value == kNoValue ? nullptr : facts_[value].type.get();
}

void Rewriter::setType(ValueId value, const TensorType& type) {
  facts_[value].type = std::make_unique<TensorType>(type);
  setRank(value, type.rank());
}

ValueId Rewriter::addValue(Value value) {
  value.name = graph_.freshName(std::move(value.name));
  facts_.emplace_back().rank = value.constant ? value.constant->rankOf() : -1;
  return graph_.addValue(std::move(value));
}

ValueId Rewriter::addConstant(NDArray value, const std::string& name) {
  return addValue({name, std::nullopt, std::move(value)});
}

ValueId Rewriter::addScaledConstant(ValueId weights, const NDArray& factor, const std::string& name) {
  const auto earlier = factors_.find(weights);
  NDArray product = earlier == factors_.end() ? factor : ops::multiply().evaluate({&earlier->second, &factor})[0];
  const ValueId id = addValue({name, std::nullopt, graph_.values_[weights].constant});
  factors_.emplace(id, std::move(product));
  return id;
}

Rewriter::Position Rewriter::positionOf(const Node& node) const {
  return *facts_[node.outputs[0]].producer;  // NOLINT(bugprone-unchecked-optional-access): the node is in the list
}

ValueId Rewriter::insertBefore(const Node& position, const ops::OpDef& op, std::vector<ValueId> inputs,
                               const ops::OpArgs& args) {
  const ValueId output = addValue({formatText("{}/{}", nameOf(position.outputs[0]), op.name)});
  const auto added = nodes_.insert(positionOf(position), {position.name, &op, args, std::move(inputs), {output}});
  facts_[output].producer = added;
  countUses(*added, 1);
  return output;
}

void Rewriter::change(Node& node, const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args) {
  countUses(node, -1);
  node.op = &op;
  node.inputs = std::move(inputs);
  node.args = args;
  node.unfused.clear();
  countUses(node, 1);
}

void Rewriter::remove(Node& node) {
  const auto position = positionOf(node);
  countUses(node, -1);
  for (const ValueId input : node.inputs) releaseIfUnused(input);
  for (const ValueId output : node.outputs) facts_[output].producer.reset();
  nodes_.erase(position);
}

void Rewriter::makeConstant(ValueId value, NDArray array) {
  setRank(value, array.rankOf());
  graph_.values_[value].constant = std::move(array);
}

void Rewriter::replaceUses(ValueId value, ValueId replacement) {
  Facts& from = facts_[value];
  Facts& to = facts_[replacement];
  from.replacement = replacement;
  to.uses += std::exchange(from.uses, 0);
  to.consumers ^= std::exchange(from.consumers, 0);
  to.pinned |= std::exchange(from.pinned, false);
}

void Rewriter::inlineSubgraph(Node& node, size_t index, FunctionRef<void(Node&)> visit) {
  const Graph& subgraph = *node.subgraphs[index];
  std::vector<ValueId> ids(subgraph.values_.size(), kNoValue);
  for (size_t i = 0; i < subgraph.captures_.size(); ++i) ids[subgraph.captures_[i]] = capturedBy(node, index)[i];
  const std::string path = formatText("{}|{}|", nameOf(node.outputs[0]), index);
  const bool hasOwnSource = subgraph.weightSource_ && subgraph.weightSource_ != graph_.weightSource_;
  for (size_t id = 0; id < ids.size(); ++id) {
    const Value& value = subgraph.values_[id];
    if (ids[id] == kNoValue) ids[id] = addValue({path + value.name, std::nullopt, value.constant});
    if (value.constant && hasOwnSource) subgraph.weightSource_->verify(*value.constant);
  }
  std::vector<Position> added;
  for (const Node& part : subgraph.nodes_) {
    const auto position = added.emplace_back(nodes_.insert(positionOf(node), part));
    for (ValueId& id : position->inputs) id = id == kNoValue ? id : ids[id];
    for (ValueId& id : position->outputs) facts_[id = ids[id]].producer = position;
    countUses(*position, 1);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) replaceUses(node.outputs[i], ids[subgraph.outputs_[i]]);
  remove(node);
  for (const Position& position : added) {
    applyReplacements(*position);
    visit(*position);
  }
}

bool Rewriter::isSelfContained(std::span<Node* const> parts) const {
  for (const Node* part : parts.first(parts.size() - 1)) {
    for (const ValueId output : part->outputs) {
      int64_t inside = 0;
      for (const Node* reader : parts) inside += std::ranges::count(reader->inputs, output);
      if (facts_[output].pinned || facts_[output].uses != inside) return false;
    }
  }
  return true;
}

Node* Rewriter::fuse(const std::vector<Node*>& parts, const ops::OpDef& op, std::vector<ValueId> inputs,
                     const ops::OpArgs& args) {
  const auto isMalformedOrDeep = [](const Node* part) {
    return nestingOf(*part) == kMaxNesting || std::ssize(part->inputs) > part->op->maxInputs;
  };
  if (!isSelfContained(parts) || std::ranges::any_of(parts, isMalformedOrDeep)) return nullptr;
  Node& last = *parts.back();
  const auto namesake = std::ranges::find(parts, &op, &Node::op);
  Node fused{(namesake != parts.end() ? *namesake : &last)->name, &op, args, std::move(inputs), last.outputs};
  for (Node* part : parts) {
    countUses(*part, -1);
    for (const ValueId input : part->inputs) {
      if (input != kNoValue && std::ranges::count(fused.inputs, input) == 0) facts_[input].pinned = true;
    }
    const auto position = positionOf(*part);
    fused.unfused.push_back(std::move(*part));
    if (part == &last) break;
    for (const ValueId output : fused.unfused.back().outputs) facts_[output].producer.reset();
    nodes_.erase(position);
  }
  last = std::move(fused);
  countUses(last, 1);
  return &last;
}

void Rewriter::countUses(const Node& node, int change) {
  for (const ValueId input : node.inputs) {
    if (input == kNoValue) continue;
    facts_[input].uses += change;
    facts_[input].consumers ^= node.outputs[0];
  }
}

void Rewriter::applyReplacements(Node& node) const {
  for (ValueId& input : node.inputs) {
    while (input != kNoValue && facts_[input].replacement != kNoValue) input = facts_[input].replacement;
  }
  for (Node& part : node.unfused) applyReplacements(part);
}

void Rewriter::releaseIfUnused(ValueId value) {
  if (constantDesc(value) != nullptr && !isUsed(value)) graph_.values_[value].constant.reset();
}

}  // namespace sd::graph
