#include <map>
#include <unordered_map>
#include <unordered_set>

#include "formats/onnx/count_nodes.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/translators.h"
#include "ops/declarable/declarable_op.h"

namespace sd::formats::onnx {
namespace {

const Translator* findTranslator(std::string_view opType) {
  const auto found = allTranslators().find(opType);
  return found == allTranslators().end() ? nullptr : found->second;
}

graph::ValueType valueType(const sdonnx_ValueInfo* value) {
  const sdonnx_Type* declared = sdonnx_ValueInfo_type(value);
  const auto unwrap = [&](auto field) {
    const sdonnx_ContainerType* container = declared != nullptr ? field(declared) : nullptr;
    if (container != nullptr) declared = sdonnx_ContainerType_elem_type(container);
    return container != nullptr;
  };
  graph::ValueType type;
  type.isOptional = unwrap(sdonnx_Type_optional_type);
  type.isSequence = unwrap(sdonnx_Type_sequence_type);
  const sdonnx_TensorType* tensor = declared != nullptr ? sdonnx_Type_tensor_type(declared) : nullptr;
  if (tensor == nullptr) throw unsupported("values other than tensors and sequences of tensors");
  type.dtype = dataTypeFromOnnx(sdonnx_TensorType_elem_type(tensor));
  const sdonnx_Shape* shape = sdonnx_TensorType_shape(tensor);
  if (shape == nullptr) return type;
  auto& dims = type.dims.emplace();
  for (const sdonnx_Dim* dim : items(sdonnx_Shape_dim, shape)) {
    graph::Dim& added = dims.emplace_back(std::string(text(sdonnx_Dim_dim_param(dim))));
    // Some exporters write -1 for a free axis.
    if (sdonnx_Dim_has_dim_value(dim) && sdonnx_Dim_dim_value(dim) >= 0) added.size = sdonnx_Dim_dim_value(dim);
  }
  return type;
}

/// An output need not state its type, and nothing relies on it.
std::optional<graph::ValueType> declaredType(const sdonnx_ValueInfo* output) {
  try {
    return valueType(output);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string_view nameOf(const sdonnx_SparseTensor* sparse) {
  const sdonnx_Tensor* values = sdonnx_SparseTensor_values(sparse);
  return values != nullptr ? text(sdonnx_Tensor_name(values)) : "";
}

using Names = std::unordered_set<std::string_view>;

Names namesDefinedIn(const sdonnx_Graph* graph) {
  Names names;
  for (const sdonnx_ValueInfo* input : items(sdonnx_Graph_input, graph))
    names.insert(text(sdonnx_ValueInfo_name(input)));
  for (const sdonnx_Tensor* tensor : items(sdonnx_Graph_initializer, graph))
    names.insert(text(sdonnx_Tensor_name(tensor)));
  for (const sdonnx_SparseTensor* sparse : items(sdonnx_Graph_sparse_initializer, graph)) names.insert(nameOf(sparse));
  for (const sdonnx_Node* node : items(sdonnx_Graph_node, graph)) {
    for (const upb_StringView output : items(sdonnx_Node_output, node)) names.insert(text(output));
  }
  return names;
}

/// The names that a node's subgraphs read from the graphs around them.
std::vector<std::string_view> namesCapturedBy(const sdonnx_Node* node) {
  std::vector<std::string_view> captured;
  for (const sdonnx_Attribute* attribute : items(sdonnx_Node_attribute, node)) {
    const sdonnx_Graph* graph = sdonnx_Attribute_g(attribute);
    if (graph == nullptr) continue;
    Names seen = namesDefinedIn(graph);
    const auto note = [&](std::string_view name) {
      if (!name.empty() && seen.insert(name).second) captured.push_back(name);
    };
    for (const sdonnx_Node* inner : items(sdonnx_Graph_node, graph)) {
      for (const upb_StringView input : items(sdonnx_Node_input, inner)) note(text(input));
      for (const std::string_view name : namesCapturedBy(inner)) note(name);
    }
    for (const sdonnx_ValueInfo* output : items(sdonnx_Graph_output, graph)) note(text(sdonnx_ValueInfo_name(output)));
  }
  return captured;
}

/// What a model's graph and its subgraphs share.
struct Import {
  Import(const sdonnx_Model* model, std::shared_ptr<ModelData> modelData)
      : inputsHaveDefaults(sdonnx_Model_ir_version(model) >= 4), data(std::move(modelData)) {
    const auto add = [&](std::span<const sdonnx_Opset* const> list) {
      for (const sdonnx_Opset* opset : list) {
        opsets.emplace(qualifiedName(text(sdonnx_Opset_domain(opset)), ""), sdonnx_Opset_version(opset));
      }
    };
    add(items(sdonnx_Model_opset_import, model));
    if (opsets.empty()) throw badFile("the ONNX model names no opset; the file may be cut short");
    for (const sdonnx_Function* function : items(sdonnx_Model_functions, model)) {
      add(items(sdonnx_Function_opset_import, function));
    }
  }

  /// 0 if the model does not import the domain.
  int64_t opsetOf(std::string_view domain) { return opsets[qualifiedName(domain, "")]; }

  std::map<std::string, int64_t> opsets;
  /// Before IR version 4, every initializer had to be listed as an input.
  bool inputsHaveDefaults;
  std::shared_ptr<ModelData> data;
  std::map<std::string, int> refusals;
};

class Importer {
 public:
  /// `outer` imports the graph around a subgraph.
  Importer(const sdonnx_Graph* source, Import& import, Importer* outer)
      : source_(source), import_(import), outer_(outer) {
    if (outer == nullptr) return;
    depth_ = outer->depth_ + 1;
    if (depth_ > graph::Graph::kMaxNesting) throw badFile("subgraphs may be nested only {} deep", outer->depth_);
    own_ = namesDefinedIn(source);
  }

  graph::Graph run() && {
    addInputsAndInitializers();
    for (const sdonnx_Node* node : items(sdonnx_Graph_node, source_)) offer(node);
    const auto outputs = items(sdonnx_Graph_output, source_);
    for (const sdonnx_ValueInfo* output : outputs) use(text(sdonnx_ValueInfo_name(output)));
    if (outer_ == nullptr) throwRefusals();
    if (!waiting_.empty()) throwUndefined();
    for (const sdonnx_ValueInfo* output : outputs) {
      const std::string_view name = text(sdonnx_ValueInfo_name(output));
      const ValueId value = use(name);
      if (value == kNoValue) throw badFile("no node computes the output '{}'", name);
      graph_.addOutput(value, declaredType(output));
    }
    graph_.setWeightSource(import_.data);
    return std::move(graph_);
  }

 private:
  /// Runs `step`. What it does not support is noted under `feature`, so that one error can list everything.
  template <typename Step>
  bool attempt(std::string_view feature, std::string_view name, const Step& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(formatText("{} '{}'", feature, name));
      refuse(formatText("{} ({})", feature, error.what()));
      return false;
    }
  }

  void refuse(const std::string& feature) { ++import_.refusals[feature]; }

  void throwRefusals() const {
    if (import_.refusals.empty()) return;
    std::string list;
    for (const auto& [feature, count] : import_.refusals) {
      list.append(list.empty() ? "" : ", ").append(feature);
      if (count > 1) list += formatText(" x{}", count);
    }
    throw unsupported("unsupported ops and features: {}", list);
  }

  /// Lets later nodes be examined although a value could not be imported. The import has failed by then.
  void standIn(std::string_view name) {
    if (!name.empty() && graph_.find(std::string(name)) == kNoValue)
      graph_.addNode(ops::copy::kDef, {}, {}, {std::string(name)});
  }

  void addInputsAndInitializers() {
    const auto initializers = items(sdonnx_Graph_initializer, source_);
    std::unordered_map<std::string_view, const sdonnx_Tensor*> byName(initializers.size());
    for (const sdonnx_Tensor* tensor : initializers) byName[text(sdonnx_Tensor_name(tensor))] = tensor;

    for (const sdonnx_ValueInfo* input : items(sdonnx_Graph_input, source_)) {
      const std::string_view name = text(sdonnx_ValueInfo_name(input));
      const auto initializer = byName.find(name);
      if (initializer != byName.end() && (!import_.inputsHaveDefaults || outer_ != nullptr)) continue;
      // The types that subgraphs state are often those of the first turn only.
      if (outer_ != nullptr) {
        graph_.addParameter(std::string(name));
        continue;
      }
      const auto add = [&] {
        std::optional<NDArray> defaultValue;
        if (initializer != byName.end()) defaultValue = import_.data->read(byName.extract(initializer).mapped());
        graph_.addInput(std::string(name), valueType(input), std::move(defaultValue));
      };
      if (!attempt("input", name, add)) standIn(name);
    }
    for (const sdonnx_Tensor* tensor : initializers) {
      const std::string_view name = text(sdonnx_Tensor_name(tensor));
      if (!byName.contains(name)) continue;
      if (!attempt("tensor", name, [&] { graph_.addConstant(import_.data->read(tensor), std::string(name)); }))
        standIn(name);
    }
    for (ValueId id = 0; id < std::ssize(graph_.values()); ++id) {
      const std::optional<NDArray>& weights = graph_.values()[id].constant;
      if (weights && isFloating(weights->dataType()) && weights->rankOf() > 0) graph_.markVariable(id);
    }
    for (const sdonnx_SparseTensor* sparse : items(sdonnx_Graph_sparse_initializer, source_)) {
      const std::string name(nameOf(sparse));
      if (!attempt("sparse tensor", name, [&] { graph_.addConstant(import_.data->read(sparse), name); })) standIn(name);
    }
  }

  /// kNoValue if nothing has defined the name yet.
  ValueId use(std::string_view name) {
    if (outer_ != nullptr && !own_.contains(name)) return capture(name);
    if (const auto unmade = unmadeOutputs_.extract(name)) {
      refuse(unmade.mapped());
      standIn(name);
    }
    return graph_.find(std::string(name));
  }

  ValueId capture(std::string_view name) {
    if (const auto known = captures_.find(name); known != captures_.end()) return known->second;
    const ValueId id = outer_->use(name);
    if (id == kNoValue) return id;
    // Translators must see a constant as one. The two graphs share its elements.
    const graph::Value& value = outer_->graph_.values()[id];
    return captures_[name] = value.constant && !value.input ? graph_.addConstant(*value.constant, std::string(name))
                                                            : graph_.capture(id, std::string(name));
  }

  /// ONNX wants nodes in running order, but graph editors often leave them otherwise. A node that comes early waits.
  void offer(const sdonnx_Node* first) {
    ready_.push_back(first);
    while (!ready_.empty()) {
      const sdonnx_Node* node = ready_.back();
      ready_.pop_back();
      if (!tryAdd(node) || waiting_.empty()) continue;
      for (const upb_StringView output : items(sdonnx_Node_output, node)) {
        if (const auto woken = waiting_.extract(text(output))) {
          ready_.insert(ready_.end(), woken.mapped().begin(), woken.mapped().end());
        }
      }
    }
  }

  bool tryAdd(const sdonnx_Node* node) {
    const auto names = items(sdonnx_Node_input, node);
    std::vector<ValueId> inputs(names.size(), kNoValue);
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].size == 0) continue;
      inputs[i] = use(text(names[i]));
      if (inputs[i] != kNoValue) continue;
      waiting_[text(names[i])].push_back(node);
      return false;
    }
    for (const std::string_view name : namesCapturedBy(node)) {
      if (use(name) != kNoValue) continue;
      waiting_[name].push_back(node);
      return false;
    }
    const auto outputs = items(sdonnx_Node_output, node);
    if (!translate(node, std::move(inputs))) {
      for (const upb_StringView output : outputs) standIn(text(output));
    }
    // Exporters name optional outputs that nothing reads, such as Dropout's mask. Only reading one is refused.
    for (size_t i = 1; i < outputs.size(); ++i) {
      if (outputs[i].size == 0 || graph_.find(std::string(text(outputs[i]))) != kNoValue) continue;
      unmadeOutputs_[text(outputs[i])] = formatText("{} (output {})", text(sdonnx_Node_op_type(node)), i);
    }
    return true;
  }

  bool translate(const sdonnx_Node* node, std::vector<ValueId> inputs) {
    const std::string_view domain = text(sdonnx_Node_domain(node));
    const std::string opType = qualifiedName(domain, text(sdonnx_Node_op_type(node)));
    const Translator* translator = findTranslator(opType);
    if (translator == nullptr) {
      refuse(opType);
      return false;
    }
    return attempt(opType, text(sdonnx_Node_name(node)), [&] {
      const int64_t opset = import_.opsetOf(domain);
      if (opset < translator->sinceOpset) throw unsupported("opset {}", opset);
      const auto importSubgraph = [&](const sdonnx_Graph* source) { return Importer(source, import_, this).run(); };
      NodeReader reader(node, std::move(inputs), opset, graph_, *import_.data, importSubgraph);
      translator->translate(reader);
      reader.checkNothingIsLeft();
    });
  }

  /// Names a value that no node computes, rather than one that only waits for it.
  [[noreturn]] void throwUndefined() const {
    const Names promised = namesDefinedIn(source_);
    for (const auto& [name, nodes] : waiting_) {
      if (promised.contains(name)) continue;
      throw badFile("{} '{}' reads '{}', which the graph does not define", text(sdonnx_Node_op_type(nodes[0])),
                    text(sdonnx_Node_name(nodes[0])), name);
    }
    throw badFile("the graph has a cycle: '{}' can never be computed", waiting_.begin()->first);
  }

  const sdonnx_Graph* source_;
  Import& import_;
  Importer* outer_;
  int depth_ = 0;
  /// In a subgraph, the names that it defines, and the others that it has read.
  Names own_;
  std::unordered_map<std::string_view, ValueId> captures_;
  graph::Graph graph_;
  std::vector<const sdonnx_Node*> ready_;
  /// Nodes by the first input that they lack.
  std::map<std::string_view, std::vector<const sdonnx_Node*>> waiting_;
  /// What to refuse if one of these names is read.
  std::map<std::string_view, std::string> unmadeOutputs_;
};

}  // namespace

std::optional<graph::Graph> importModel(const std::shared_ptr<const MappedFile>& file,
                                        const std::filesystem::path& path) {
  const std::string_view bytes = file->bytes();
  checkNodeLimit(*file);
  const Arena arena;
  const sdonnx_Model* model = arena.parse(sdonnx_Model_parse_ex, bytes);
  if (model != nullptr && sdonnx_Model_has_graph(model)) {
    Import import(model, std::make_shared<ModelData>(file, path));
    return Importer(inlineFunctions(model, arena), import, nullptr).run();
  }
  // ONNX has no signature, but writers put the IR version first: field 1, as a varint.
  if (!bytes.starts_with('\x08')) return std::nullopt;
  if (bytes.size() > kMaxMessageBytes) throw badFile("an ONNX file holds under 2 GiB; larger models use external data");
  if (model != nullptr) throw badFile("it is not an ONNX model, or is cut short: it holds no graph");
  throw badFile("the ONNX file is cut short or damaged");
}

}  // namespace sd::formats::onnx
