#pragma once

#include <optional>
#include <vector>

#include "array/function_ref.h"
#include "formats/onnx/model_data.h"
#include "graph/term.h"

namespace sd::formats::onnx {

using graph::kNoValue;
using graph::ValueId;

/// One ONNX node, as its translator sees it. It notes what the translator reads, so that whatever is left
/// over can be refused rather than ignored.
class NodeReader final : public graph::TermSink {
 public:
  using Integers = SmallVector<int64_t>;

  using ImportSubgraph = FunctionRef<graph::Graph(const sdonnx_Graph*)>;

  NodeReader(const sdonnx_Node* node, std::vector<ValueId> inputs, int64_t opset, graph::Graph& graph, ModelData& data,
             ImportSubgraph importSubgraph);

  /// Of the node's own domain.
  int64_t opset() const { return opset_; }

  /// Throws if the input is left out.
  ValueId input(size_t index);
  /// kNoValue if the input is left out.
  ValueId optionalInput(size_t index);
  /// All of them, in ONNX's order.
  std::vector<ValueId> inputs();
  /// Null unless the value is fixed by the file.
  const NDArray* constant(ValueId value) const;
  /// Known only for constants and for the graph's inputs.
  std::optional<size_t> rank(ValueId value) const;

  /// Attributes. Those without a fallback throw if the attribute is missing; a missing list is empty.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name);
  int64_t integer(std::string_view name, int64_t fallback) { return has(name) ? integer(name) : fallback; }
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  float real(std::string_view name, float fallback);
  std::string_view string(std::string_view name, std::string_view fallback);
  Integers integers(std::string_view name);
  std::span<const float> reals(std::string_view name);
  std::vector<std::string> strings(std::string_view name);
  /// A sparse one is made dense.
  NDArray tensor(std::string_view name);
  graph::Graph subgraph(std::string_view name);
  /// Maps a string attribute's value. The first choice is its default.
  template <typename T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view chosen = string(name, choices.begin()->first);
    for (const auto& [label, value] : choices) {
      if (label == chosen) return value;
    }
    throw unsupported("{} = {}", name, chosen);
  }
  /// For an attribute that cannot change the result of inference.
  void dismiss(std::string_view name) { take(name); }
  /// Refuses any other value of the attribute.
  void require(std::string_view name, int64_t supported);

  size_t outputCount() const { return outputs_.size(); }
  /// Whether the node names this optional output.
  bool wantsOutput(size_t index) const { return index < outputs_.size() && outputs_[index].size != 0; }

  /// Adds a step on the way to the node's results.
  ValueId emit(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args = {});
  std::vector<ValueId> emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                               size_t outputs) override;
  ValueId emit(NDArray constant) override { return graph_.addConstant(std::move(constant)); }
  /// Adds the nodes of a graph attribute, with `arguments` for its inputs, and gives its outputs.
  std::vector<ValueId> emitSubgraph(std::string_view name, const std::vector<ValueId>& arguments) {
    return graph_.addInline(subgraph(name), arguments);
  }
  /// Adds the op that gives the node's first `count` results.
  void finish(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args = {}, size_t count = 1);
  void finish(NDArray constant);
  /// Makes a value one of the node's results, if it wants that one.
  void finishOutput(size_t index, ValueId value) override;
  void finishControl(const ops::OpDef& op, const ops::OpArgs& args, std::vector<ValueId> inputs,
                     std::vector<graph::Graph> subgraphs);

  /// Refuses attributes and inputs that were not read.
  void checkNothingIsLeft() const;

 private:
  /// Marks the attribute as read. Null if it is missing.
  const sdonnx_Attribute* take(std::string_view name);
  const sdonnx_Attribute* take(std::string_view name, int32_t type);

  std::string_view name_;
  std::vector<ValueId> inputs_;
  std::span<const upb_StringView> outputs_;
  SmallVector<const sdonnx_Attribute*> unread_;
  std::span<const sdonnx_Attribute* const> attributes_;
  size_t inputsRead_ = 0;
  int64_t opset_;
  graph::Graph& graph_;
  ModelData& data_;
  ImportSubgraph importSubgraph_;
};

}  // namespace sd::formats::onnx
