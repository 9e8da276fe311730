#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/declarable/op_def.h"

namespace sd::graph {

/// An index into Graph::values().
using ValueId = int32_t;
/// Stands for an optional input that is left out.
inline constexpr ValueId kNoValue = -1;

/// One axis of an input. A free axis takes any size; free axes that share a name are only documented as equal.
struct Dim {
  static constexpr int64_t kFree = -1;

  Dim(int64_t size) : size(size) {}
  Dim(std::string name) : name(std::move(name)) {}

  int64_t size = kFree;
  std::string name;
};

/// What a graph input accepts, or what an output is declared to be.
struct ValueType {
  DataType dtype = DataType::FLOAT32;
  /// Empty if even the rank is free.
  std::optional<std::vector<Dim>> dims;
  /// The value is a sequence of such arrays.
  bool isSequence = false;
  /// The value may be none.
  bool isOptional = false;

  /// Empty unless the value is an array, and every axis has a size.
  std::optional<TensorType> fixed() const;
  /// Throws unless the input called `name` accepts `given`.
  void check(const std::string& name, const TensorType& given) const;
  /// The same for any value.
  void check(const std::string& name, const NDArray& given) const;
};
using InputType = ValueType;
/// "i64[batch,128]".
std::string toString(const ValueType& type);

/// A value is assigned once: it is an input, a constant or the output of one node.
struct Value {
  std::string name;
  std::optional<InputType> input;
  /// An input that has one too uses it as its default.
  std::optional<NDArray> constant;
  /// What an output is said to be. Nothing relies on it.
  std::optional<ValueType> declared;
  /// Training may change the constant. Running treats it like any other.
  bool isVariable = false;
};

class Graph;

struct Node {
  std::string name;
  const ops::OpDef* op = nullptr;
  ops::OpArgs args;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// In a fused node, the nodes that it replaced. They run in its place for shapes that it refuses, so a pass may fuse
  /// without knowing shapes, and errors name the user's own nodes.
  std::vector<Node> unfused;
  /// The branches or the body of a control op. The values that they capture end `inputs`, one subgraph after another.
  std::vector<std::shared_ptr<const Graph>> subgraphs;
};
/// The number of a node's inputs that come before the captured ones.
size_t ownInputCount(const Node& node);
/// The inputs that one of its subgraphs captures.
std::span<const ValueId> capturedBy(const Node& node, size_t subgraph);
/// "node 'name' (op)".
std::string toString(const Node& node);

/// The file behind a graph's constants. Its methods may be called from many threads, and with arrays from elsewhere.
class WeightSource {
 public:
  virtual ~WeightSource() = default;
  /// Call before reading a constant or a view of one. Throws if its bytes are damaged.
  virtual void verify(const NDArray& constant) const = 0;
  /// Says that a constant will probably not be read again, so that its pages can leave memory. It stays valid.
  virtual void evict(const NDArray& constant) const = 0;
  /// Verified bytes that Model::packedWeights() once gave under this key, or null.
  virtual std::shared_ptr<const std::byte> findPacked(std::string_view key, int64_t bytes) const = 0;
};

/// A computation, and the means to build one. Nodes can only use values that exist, so they are in running order.
class Graph {
 public:
  /// The most subgraphs that may lie one inside another.
  static constexpr int kMaxNesting = 24;

  /// Names must be unique. An empty name is replaced with a fresh one.
  ValueId addInput(std::string name, InputType type, std::optional<NDArray> defaultValue = std::nullopt);
  ValueId addConstant(NDArray value, std::string name = {});
  /// A constant of floats that training may change.
  ValueId addVariable(NDArray value, std::string name = {});
  /// Makes a constant of floats, or the default of an input, a variable.
  void markVariable(ValueId value);
  /// Adds a node with one output, which takes `name`.
  ValueId add(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args = {}, std::string name = {});
  template <typename Op>
  ValueId add(std::vector<ValueId> inputs, const ops::OpArgs& args = {}, std::string name = {}) {
    return add(Op::kDef, std::move(inputs), args, std::move(name));
  }
  /// Adds a node with one output per name.
  std::vector<ValueId> addNode(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                               std::vector<std::string> outputNames, std::string nodeName = {});
  void addOutput(ValueId value, std::optional<ValueType> declared = std::nullopt);

  /// For a graph that is to be a subgraph: an input of any type, which the control op supplies.
  ValueId addParameter(std::string name = {}) { return addInput(std::move(name), {}); }
  /// For a subgraph too: stands for the value `outer` of the graph that will enclose this one.
  ValueId capture(ValueId outer, std::string name = {});
  /// Adds an op of ops/declarable/control.h with its branches or its body, and with one output per name.
  std::vector<ValueId> addControl(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                  std::vector<Graph> subgraphs, std::vector<std::string> outputNames,
                                  std::string nodeName = {});
  /// Adds the nodes of a subgraph to this graph, once, with `arguments` for its inputs. Gives its outputs.
  std::vector<ValueId> addInline(const Graph& subgraph, std::span<const ValueId> arguments);

  /// Adds a node like one of another graph, with its name and subgraphs. `inputs` include the captured values.
  std::vector<ValueId> addCopy(const Node& node, std::vector<ValueId> inputs, std::vector<std::string> outputNames);

  const std::vector<Value>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }
  /// The values that capture() made, in order.
  const std::vector<ValueId>& captures() const { return captures_; }
  /// kNoValue if there is none.
  ValueId find(const std::string& name) const;

  const std::shared_ptr<const WeightSource>& weightSource() const { return weightSource_; }
  void setWeightSource(std::shared_ptr<const WeightSource> source) { weightSource_ = std::move(source); }

 private:
  friend class Rewriter;

  ValueId addValue(Value value);
  std::string freshName(std::string name) const;
  void checkNameIsFree(const std::string& name) const;
  void checkExists(ValueId value) const;

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::vector<ValueId> captures_;
  /// What each capture stands for, until the graph is enclosed.
  std::vector<ValueId> captured_;
  int nesting_ = 0;
  std::unordered_map<std::string, ValueId> byName_;
  std::shared_ptr<const WeightSource> weightSource_;
};

}  // namespace sd::graph
