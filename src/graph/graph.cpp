#include "graph/graph.h"

#include <unordered_set>

#include "graph/composed/composed.h"
#include "graph/usual_size.h"
#include "ops/composed.h"

namespace sd::graph {

std::string toString(const ValueType& type) {
  if (type.isOptional) return formatText("optional {}", ValueType{type.dtype, type.dims, type.isSequence});
  if (type.isSequence) return formatText("sequence of {}", ValueType{type.dtype, type.dims});
  if (!type.dims) return formatText("{} of any shape", type.dtype);
  std::vector<std::string> dims;
  for (const Dim& dim : *type.dims) {
    dims.push_back(dim.size != Dim::kFree ? toText(dim.size) : dim.name.empty() ? "?" : dim.name);
    if (dim.size != Dim::kFree && takesAnySize(dim)) dims.back() += '?';
  }
  return formatText("{}{}", type.dtype, dims);
}

std::optional<TensorType> ValueType::fixed() const {
  if (!dims || isSequence || isOptional) return std::nullopt;
  TensorType type{dtype};
  for (const Dim& dim : *dims) {
    if (takesAnySize(dim)) return std::nullopt;
    type.shape.push_back(dim.size);
  }
  return type;
}

void ValueType::check(const std::string& name, const NDArray& given) const {
  if (isOptional && given.isNone()) return;
  if (!isSequence || !given.isSequence()) return check(name, given.desc());
  // Exporters declare the shape of one item for sequences whose items differ, so only the type is checked.
  if (given.itemType() != dtype) {
    throw badType("input '{}' must be {}, not a sequence of {}", name, *this, given.itemType());
  }
}

void ValueType::check(const std::string& name, const TensorType& given) const {
  if (isSequence || given.dtype != dtype) throw badType("input '{}' must be {}, not {}", name, *this, given);
  const auto fits = [](const Dim& dim, int64_t size) { return takesAnySize(dim) || dim.size == size; };
  if (dims && !std::ranges::equal(*dims, given.shape, fits)) {
    throw badShape("input '{}' must be {}, not {}", name, *this, given);
  }
}

std::string toString(const Node& node) { return formatText("node '{}' ({})", node.name, node.op->name); }

void Graph::checkNameIsFree(const std::string& name) const {
  if (byName_.contains(name)) throw badArgument("the graph already has a value named '{}'", name);
}

void Graph::checkExists(ValueId value) const {
  if (value < 0 || static_cast<size_t>(value) >= values_.size()) throw badArgument("the graph has no value {}", value);
}

std::string Graph::freshName(std::string name) const {
  while (byName_.contains(name)) name += '\'';
  return name;
}

ValueId Graph::addValue(Value value) {
  const auto id = static_cast<ValueId>(values_.size());
  if (value.name.empty()) value.name = freshName("%" + std::to_string(id));
  checkNameIsFree(value.name);
  byName_.emplace(value.name, id);
  values_.push_back(std::move(value));
  return id;
}

ValueId Graph::addInput(std::string name, InputType type, std::optional<NDArray> defaultValue) {
  if (type.dims) {
    Shape smallest;
    for (const Dim& dim : *type.dims) smallest.push_back(dim.size == Dim::kFree ? 1 : dim.size);
    try {
      checkShape(smallest);
    } catch (const Error& error) {
      throw error.within(formatText("input '{}'", name));
    }
  }
  if (defaultValue) type.check(name, *defaultValue);
  inputs_.push_back(addValue({std::move(name), std::move(type), std::move(defaultValue)}));
  return inputs_.back();
}

ValueId Graph::addConstant(NDArray value, std::string name) {
  return addValue({std::move(name), std::nullopt, std::move(value)});
}

ValueId Graph::addVariable(NDArray value, std::string name) {
  if (!isFloating(value.dataType())) throw badType("a variable must hold floats, not {}", value.dataType());
  const ValueId id = addConstant(std::move(value), std::move(name));
  markVariable(id);
  return id;
}

void Graph::markVariable(ValueId value) {
  checkExists(value);
  const std::optional<NDArray>& contents = values_[value].constant;
  if (!contents || !isFloating(contents->dataType()))
    throw badType("'{}' is not a constant of floats", values_[value].name);
  values_[value].isVariable = true;
}

ValueId Graph::add(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args, std::string name) {
  return addNode(op, std::move(inputs), args, {std::move(name)})[0];
}

std::vector<ValueId> Graph::addNode(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                    std::vector<std::string> outputNames, std::string nodeName) {
  // Everything is checked first, so that a refused node leaves the graph as it was.
  if (outputNames.empty()) throw badArgument("a {} node needs at least one output", op.name);
  for (const ValueId input : inputs) {
    if (input != kNoValue) checkExists(input);
  }
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : outputNames) {
    checkNameIsFree(name);
    if (outputNames.size() > 1 && !name.empty() && !seen.insert(name).second) {
      throw badArgument("a {} node has two outputs named '{}'", op.name, name);
    }
  }
  if (const ops::OpDef* composed = ops::compositionFor(op, args, inputs.size())) {
    return addComposed(*this, *composed, inputs, args, std::move(outputNames), std::move(nodeName));
  }
  Node node{std::move(nodeName), &op, args, std::move(inputs)};
  for (std::string& name : outputNames) node.outputs.push_back(addValue({std::move(name)}));
  if (node.name.empty()) node.name = values_[node.outputs[0]].name;
  return nodes_.emplace_back(std::move(node)).outputs;
}

void Graph::addOutput(ValueId value, std::optional<ValueType> declared) {
  checkExists(value);
  if (declared) values_[value].declared = std::move(declared);
  outputs_.push_back(value);
}

ValueId Graph::find(const std::string& name) const {
  const auto found = byName_.find(name);
  return found == byName_.end() ? kNoValue : found->second;
}

}  // namespace sd::graph
