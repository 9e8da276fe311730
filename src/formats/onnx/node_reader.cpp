#include "formats/onnx/node_reader.h"

#include <algorithm>

#include "ops/declarable/control.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

enum AttributeType : int32_t {
  kUnstated = 0,
  kFloat = 1,
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kFloats = 6,
  kInts = 7,
  kStrings = 8
};

std::string_view nameOf(const sdonnx_Attribute* attribute) { return text(sdonnx_Attribute_name(attribute)); }

}  // namespace

NodeReader::NodeReader(const sdonnx_Node* node, std::vector<ValueId> inputs, int64_t opset, graph::Graph& graph,
                       ModelData& data, ImportSubgraph importSubgraph)
    : name_(text(sdonnx_Node_name(node))),
      inputs_(std::move(inputs)),
      outputs_(items(sdonnx_Node_output, node)),
      attributes_(items(sdonnx_Node_attribute, node)),
      opset_(opset),
      graph_(graph),
      data_(data),
      importSubgraph_(importSubgraph) {
  unread_.append(attributes_.begin(), attributes_.end());
  while (!inputs_.empty() && inputs_.back() == kNoValue) inputs_.pop_back();
  if (outputs_.empty()) throw badFile("it has no outputs");
}

ValueId NodeReader::input(size_t index) {
  const ValueId value = optionalInput(index);
  if (value == kNoValue) throw badFile("input {} is missing", index);
  return value;
}

ValueId NodeReader::optionalInput(size_t index) {
  inputsRead_ = std::max(inputsRead_, index + 1);
  return index < inputs_.size() ? inputs_[index] : kNoValue;
}

std::vector<ValueId> NodeReader::inputs() {
  inputsRead_ = inputs_.size();
  return inputs_;
}

const NDArray* NodeReader::constant(ValueId value) const {
  const graph::Value& known = graph_.values()[value];
  return known.constant && !known.input ? &*known.constant : nullptr;
}

std::optional<size_t> NodeReader::rank(ValueId value) const {
  const graph::Value& known = graph_.values()[value];
  if (known.constant) return known.constant->shape().size();
  if (known.input && known.input->dims) return known.input->dims->size();
  return std::nullopt;
}

bool NodeReader::has(std::string_view name) const {
  return std::ranges::find(attributes_, name, nameOf) != attributes_.end();
}

const sdonnx_Attribute* NodeReader::take(std::string_view name) {
  if (const auto* unread = std::ranges::find(unread_, name, nameOf); unread != unread_.end()) {
    unread_.eraseAt(unread - unread_.begin());
  }
  const auto found = std::ranges::find(attributes_, name, nameOf);
  return found == attributes_.end() ? nullptr : *found;
}

const sdonnx_Attribute* NodeReader::take(std::string_view name, int32_t type) {
  const sdonnx_Attribute* attribute = take(name);
  const int32_t actual = attribute != nullptr ? sdonnx_Attribute_type(attribute) : type;
  if (actual != type && actual != kUnstated) throw badFile("attribute '{}' has the wrong type", name);
  return attribute;
}

int64_t NodeReader::integer(std::string_view name) {
  const sdonnx_Attribute* attribute = take(name, kInt);
  if (attribute == nullptr) throw badFile("attribute '{}' is missing", name);
  return sdonnx_Attribute_i(attribute);
}

float NodeReader::real(std::string_view name, float fallback) {
  const sdonnx_Attribute* attribute = take(name, kFloat);
  return attribute != nullptr ? sdonnx_Attribute_f(attribute) : fallback;
}

std::string_view NodeReader::string(std::string_view name, std::string_view fallback) {
  const sdonnx_Attribute* attribute = take(name, kString);
  return attribute != nullptr ? text(sdonnx_Attribute_s(attribute)) : fallback;
}

NodeReader::Integers NodeReader::integers(std::string_view name) {
  const sdonnx_Attribute* attribute = take(name, kInts);
  if (attribute == nullptr) return {};
  const auto values = items(sdonnx_Attribute_ints, attribute);
  return {values.begin(), values.end()};
}

std::span<const float> NodeReader::reals(std::string_view name) {
  const sdonnx_Attribute* attribute = take(name, kFloats);
  return attribute != nullptr ? items(sdonnx_Attribute_floats, attribute) : std::span<const float>();
}

std::vector<std::string> NodeReader::strings(std::string_view name) {
  std::vector<std::string> values;
  if (const sdonnx_Attribute* attribute = take(name, kStrings)) {
    for (const upb_StringView value : items(sdonnx_Attribute_strings, attribute)) values.emplace_back(text(value));
  }
  return values;
}

graph::Graph NodeReader::subgraph(std::string_view name) {
  const sdonnx_Attribute* attribute = take(name, kGraph);
  if (attribute == nullptr || !sdonnx_Attribute_has_g(attribute)) throw badFile("attribute '{}' is missing", name);
  return importSubgraph_(sdonnx_Attribute_g(attribute));
}

void NodeReader::finishControl(const ops::OpDef& op, const ops::OpArgs& args, std::vector<ValueId> inputs,
                               std::vector<graph::Graph> subgraphs) {
  std::vector<std::string> names;
  for (const upb_StringView name : outputs_) names.emplace_back(text(name));
  // Outputs that nothing reads may be left off the end.
  const size_t given = subgraphs[0].outputs().size();
  names.resize(std::max(names.size(), &op == &ops::loop::kDef && given > 0 ? given - 1 : given));
  graph_.addControl(op, std::move(inputs), args, std::move(subgraphs), std::move(names), std::string(name_));
}

NDArray NodeReader::tensor(std::string_view name) {
  if (const sdonnx_Attribute* any = take(name); any != nullptr && sdonnx_Attribute_has_sparse_tensor(any)) {
    return data_.read(sdonnx_Attribute_sparse_tensor(any));
  }
  const sdonnx_Attribute* attribute = take(name, kTensor);
  const sdonnx_Tensor* value = attribute != nullptr ? sdonnx_Attribute_t(attribute) : nullptr;
  if (value == nullptr) throw badFile("attribute '{}' is missing", name);
  return data_.read(value);
}

void NodeReader::require(std::string_view name, int64_t supported) {
  const int64_t value = integer(name, supported);
  if (value != supported) throw unsupported("{} = {}", name, value);
}

ValueId NodeReader::emit(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args) {
  return emitAll(op, std::move(inputs), args, 1).front();
}

std::vector<ValueId> NodeReader::emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                         size_t outputs) {
  // Errors name the ONNX node, which goes by its first output if it has no name.
  const std::string_view name = name_.empty() ? text(outputs_.front()) : name_;
  return graph_.addNode(op, std::move(inputs), args, std::vector<std::string>(outputs), std::string(name));
}

void NodeReader::finishOutput(size_t index, ValueId value) {
  if (!wantsOutput(index)) return;
  graph_.addNode(ops::identity::kDef, {value}, {}, {std::string(text(outputs_[index]))}, std::string(name_));
}

void NodeReader::finish(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args, size_t count) {
  while (!inputs.empty() && inputs.back() == kNoValue) inputs.pop_back();
  if (std::ssize(inputs) > op.maxInputs) throw unsupported("{} inputs", inputs.size());
  std::vector<std::string> names;
  names.reserve(count);
  for (const upb_StringView name : outputs_.first(count)) names.emplace_back(text(name));
  graph_.addNode(op, std::move(inputs), args, std::move(names), std::string(name_));
}

void NodeReader::finish(NDArray constant) {
  graph_.addConstant(std::move(constant), std::string(text(outputs_.front())));
}

void NodeReader::checkNothingIsLeft() const {
  if (!unread_.empty()) throw unsupported("attribute '{}'", nameOf(unread_[0]));
  if (inputsRead_ < inputs_.size()) throw unsupported("{} inputs", inputs_.size());
}

}  // namespace sd::formats::onnx
