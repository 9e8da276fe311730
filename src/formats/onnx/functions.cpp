#include "formats/onnx/functions.h"

#include <upb/message/copy.h>

#include <cstring>
#include <unordered_map>

#include "formats/node_limit.h"

namespace sd::formats::onnx {
namespace {

// For what counting nodes misses: long lists of names, and graphs that are passed as attributes.
constexpr int64_t kMaxWork = 4'000'000;
// Of calls and subgraphs together.
constexpr int kMaxDepth = 64;

std::string keyOf(upb_StringView domain, upb_StringView name, upb_StringView overload) {
  return qualifiedName(text(domain), text(name)).append(overload.size == 0 ? "" : ":").append(text(overload));
}

class Inliner {
 public:
  Inliner(const sdonnx_Model* model, const Arena& arena) : arena_(arena.get()) {
    for (const sdonnx_Function* function : items(sdonnx_Model_functions, model)) {
      functions_[keyOf(sdonnx_Function_domain(function), sdonnx_Function_name(function),
                       sdonnx_Function_overload(function))] = function;
    }
  }

  const sdonnx_Graph* run(const sdonnx_Graph* graph) {
    countNodes(items(sdonnx_Graph_node, graph), 0);
    Call outside;
    return copyGraph(graph, outside, 0);
  }

 private:
  /// What the names in one call of a function stand for.
  struct Call {
    /// Makes the call's own names unique. Empty outside of any function.
    std::string prefix;
    std::unordered_map<std::string_view, upb_StringView> names;
    std::unordered_map<std::string_view, const sdonnx_Attribute*> attributes;
  };

  const sdonnx_Function* calledBy(const sdonnx_Node* node) const {
    const auto found =
        functions_.find(keyOf(sdonnx_Node_domain(node), sdonnx_Node_op_type(node), sdonnx_Node_overload(node)));
    return found == functions_.end() ? nullptr : found->second;
  }

  static void checkDepth(int depth) {
    if (depth > kMaxDepth) throw badFile("the model's functions call themselves, or nest over {} deep", kMaxDepth);
  }

  // Before any is made: functions that each call the next one twice double a graph with every level.
  int64_t countNodes(std::span<const sdonnx_Node* const> nodes, int depth) {
    checkDepth(depth);
    int64_t count = 0;
    for (const sdonnx_Node* node : nodes) {
      if (const sdonnx_Function* function = calledBy(node)) {
        if (!sizes_.contains(function)) sizes_[function] = countNodes(items(sdonnx_Function_node, function), depth + 1);
        count += sizes_[function];
      }
      for (const sdonnx_Attribute* attribute : items(sdonnx_Node_attribute, node)) {
        if (!sdonnx_Attribute_has_g(attribute)) continue;
        count += countNodes(items(sdonnx_Graph_node, sdonnx_Attribute_g(attribute)), depth + 1);
      }
      checkNodeCount(++count);
    }
    return count;
  }

  void spend(size_t work) {
    work_ += static_cast<int64_t>(work);
    if (work_ > kMaxWork) throw badFile("the model's functions expand to over {} nodes and names", kMaxWork);
  }

  upb_StringView rename(upb_StringView name, Call& call) {
    if (name.size == 0 || call.prefix.empty()) return name;
    spend(1 + name.size / 64);
    const auto [entry, isNew] = call.names.try_emplace(text(name));
    if (!isNew) return entry->second;
    const std::string full = call.prefix + std::string(text(name));
    void* stored = std::memcpy(allocated(upb_Arena_Malloc(arena_, full.size())), full.data(), full.size());
    return entry->second = {static_cast<const char*>(stored), full.size()};
  }

  template <typename Message>
  void copyFields(Message* to, const Message* from, const upb_MiniTable& table) {
    spend(1);
    upb_Message_ShallowCopy(UPB_UPCAST(to), UPB_UPCAST(from), &table);
  }

  void copyRenamed(sdonnx_Tensor* to, const sdonnx_Tensor* from, Call& call) {
    copyFields(to, from, sdonnx__Tensor_msg_init);
    sdonnx_Tensor_set_name(to, rename(sdonnx_Tensor_name(from), call));
  }
  void copyRenamed(sdonnx_ValueInfo* to, const sdonnx_ValueInfo* from, Call& call) {
    copyFields(to, from, sdonnx__ValueInfo_msg_init);
    sdonnx_ValueInfo_set_name(to, rename(sdonnx_ValueInfo_name(from), call));
  }

  sdonnx_Graph* copyGraph(const sdonnx_Graph* from, Call& call, int depth) {
    sdonnx_Graph* graph = allocated(sdonnx_Graph_new(arena_));
    for (const sdonnx_ValueInfo* input : items(sdonnx_Graph_input, from)) {
      copyRenamed(allocated(sdonnx_Graph_add_input(graph, arena_)), input, call);
    }
    for (const sdonnx_ValueInfo* output : items(sdonnx_Graph_output, from)) {
      copyRenamed(allocated(sdonnx_Graph_add_output(graph, arena_)), output, call);
    }
    for (const sdonnx_Tensor* tensor : items(sdonnx_Graph_initializer, from)) {
      copyRenamed(allocated(sdonnx_Graph_add_initializer(graph, arena_)), tensor, call);
    }
    for (const sdonnx_SparseTensor* sparse : items(sdonnx_Graph_sparse_initializer, from)) {
      sdonnx_SparseTensor* copy = allocated(sdonnx_Graph_add_sparse_initializer(graph, arena_));
      copyFields(copy, sparse, sdonnx__SparseTensor_msg_init);
      if (!sdonnx_SparseTensor_has_values(sparse)) continue;
      sdonnx_Tensor* values = allocated(sdonnx_Tensor_new(arena_));
      copyRenamed(values, sdonnx_SparseTensor_values(sparse), call);
      sdonnx_SparseTensor_set_values(copy, values);
    }
    addNodes(graph, items(sdonnx_Graph_node, from), call, depth);
    return graph;
  }

  void addNodes(sdonnx_Graph* graph, std::span<const sdonnx_Node* const> nodes, Call& call, int depth) {
    checkDepth(depth);
    for (const sdonnx_Node* node : nodes) {
      const sdonnx_Function* function = calledBy(node);
      sdonnx_Node* copy =
          allocated(function != nullptr ? sdonnx_Node_new(arena_) : sdonnx_Graph_add_node(graph, arena_));
      copyNode(copy, node, call, depth);
      if (function != nullptr) addCall(graph, copy, function, depth + 1);
    }
  }

  void copyNode(sdonnx_Node* to, const sdonnx_Node* from, Call& call, int depth) {
    spend(1 + items(sdonnx_Node_input, from).size() + items(sdonnx_Node_output, from).size());
    sdonnx_Node_set_name(to, sdonnx_Node_name(from));
    sdonnx_Node_set_domain(to, sdonnx_Node_domain(from));
    sdonnx_Node_set_op_type(to, sdonnx_Node_op_type(from));
    for (const upb_StringView name : items(sdonnx_Node_input, from)) {
      allocated(sdonnx_Node_add_input(to, rename(name, call), arena_));
    }
    for (const upb_StringView name : items(sdonnx_Node_output, from)) {
      allocated(sdonnx_Node_add_output(to, rename(name, call), arena_));
    }
    for (const sdonnx_Attribute* attribute : items(sdonnx_Node_attribute, from)) {
      const std::string_view reference = text(sdonnx_Attribute_ref_attr_name(attribute));
      const sdonnx_Attribute* value = reference.empty() ? attribute : call.attributes[reference];
      if (value == nullptr) continue;
      sdonnx_Attribute* copy = allocated(sdonnx_Node_add_attribute(to, arena_));
      copyFields(copy, value, sdonnx__Attribute_msg_init);
      sdonnx_Attribute_set_name(copy, sdonnx_Attribute_name(attribute));
      if (!sdonnx_Attribute_has_g(value)) continue;
      // A graph that the caller passed has the caller's names already.
      Call outside;
      sdonnx_Attribute_set_g(copy, copyGraph(sdonnx_Attribute_g(value), reference.empty() ? call : outside, depth + 1));
    }
  }

  void addCall(sdonnx_Graph* graph, const sdonnx_Node* node, const sdonnx_Function* function, int depth) {
    Call call{formatText("{}#{}/", text(sdonnx_Function_name(function)).substr(0, 40), ++calls_)};
    for (const auto attributes : {items(sdonnx_Function_defaults, function), items(sdonnx_Node_attribute, node)}) {
      spend(attributes.size());
      for (const sdonnx_Attribute* value : attributes) call.attributes[text(sdonnx_Attribute_name(value))] = value;
    }
    const auto inputs = items(sdonnx_Function_input, function);
    const auto outputs = items(sdonnx_Function_output, function);
    const auto arguments = items(sdonnx_Node_input, node);
    const auto results = items(sdonnx_Node_output, node);
    if (arguments.size() > inputs.size() || results.size() > outputs.size()) {
      throw badFile("node '{}' has more inputs or outputs than the function '{}'", text(sdonnx_Node_name(node)),
                    text(sdonnx_Function_name(function)));
    }
    spend(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      call.names[text(inputs[i])] = i < arguments.size() ? arguments[i] : view("");
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].size == 0) continue;
      const auto [named, isNew] = call.names.try_emplace(text(outputs[i]), results[i]);
      if (isNew) continue;
      // The function passes an input on, or gives one value twice.
      sdonnx_Node* identity = allocated(sdonnx_Graph_add_node(graph, arena_));
      sdonnx_Node_set_op_type(identity, view("Identity"));
      allocated(sdonnx_Node_add_input(identity, named->second, arena_));
      allocated(sdonnx_Node_add_output(identity, results[i], arena_));
    }
    addNodes(graph, items(sdonnx_Function_node, function), call, depth);
  }

  upb_Arena* arena_;
  std::unordered_map<std::string, const sdonnx_Function*> functions_;
  std::unordered_map<const sdonnx_Function*, int64_t> sizes_;
  int64_t calls_ = 0;
  int64_t work_ = 0;
};

}  // namespace

const sdonnx_Graph* inlineFunctions(const sdonnx_Model* model, const Arena& arena) {
  const sdonnx_Graph* graph = sdonnx_Model_graph(model);
  return items(sdonnx_Model_functions, model).empty() ? graph : Inliner(model, arena).run(graph);
}

}  // namespace sd::formats::onnx
