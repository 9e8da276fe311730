#include <map>
#include <unordered_map>
#include <unordered_set>

#include "formats/onnx/onnx.h"
#include "formats/onnx/translators.h"

namespace sd::formats::onnx {
namespace {

const Translator* findTranslator(std::string_view opType) {
  static const auto byType = [] {
    std::unordered_map<std::string_view, const Translator*> table;
    for (const auto family :
         {elementwiseTranslators(), layerTranslators(), reductionTranslators(), shapeTranslators()}) {
      for (const Translator& translator : family) table.emplace(translator.opType, &translator);
    }
    return table;
  }();
  const auto found = byType.find(opType);
  return found == byType.end() ? nullptr : found->second;
}

bool isStandardDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// 0 if the model imports only other domains.
int64_t standardOpset(const sdonnx_Model* model) {
  const auto opsets = items(sdonnx_Model_opset_import, model);
  if (opsets.empty()) throw badFile("the ONNX model names no opset; the file may be cut short");
  for (const sdonnx_Opset* opset : opsets) {
    if (isStandardDomain(text(sdonnx_Opset_domain(opset)))) return sdonnx_Opset_version(opset);
  }
  return 0;
}

graph::InputType inputType(const sdonnx_ValueInfo* input) {
  const sdonnx_Type* declared = sdonnx_ValueInfo_type(input);
  const sdonnx_TensorType* tensor = declared != nullptr ? sdonnx_Type_tensor_type(declared) : nullptr;
  if (tensor == nullptr) throw unsupported("values other than tensors");
  graph::InputType type{dataTypeFromOnnx(sdonnx_TensorType_elem_type(tensor))};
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

class Importer {
 public:
  Importer(const sdonnx_Model* model, std::shared_ptr<ModelData> data)
      : source_(sdonnx_Model_graph(model)),
        opset_(standardOpset(model)),
        // Before IR version 4, every initializer had to be listed as an input.
        inputsHaveDefaults_(sdonnx_Model_ir_version(model) >= 4),
        data_(std::move(data)) {}

  graph::Graph run() && {
    if (!items(sdonnx_Graph_sparse_initializer, source_).empty()) refuse("sparse initializers");
    addInputsAndInitializers();
    for (const sdonnx_Node* node : items(sdonnx_Graph_node, source_)) offer(node);
    const auto outputs = items(sdonnx_Graph_output, source_);
    for (const sdonnx_ValueInfo* output : outputs) use(text(sdonnx_ValueInfo_name(output)));
    throwRefusals();
    if (!waiting_.empty()) throwUndefined();
    for (const sdonnx_ValueInfo* output : outputs) {
      const std::string_view name = text(sdonnx_ValueInfo_name(output));
      const ValueId value = use(name);
      if (value == kNoValue) throw badFile("no node computes the output '{}'", name);
      graph_.addOutput(value);
    }
    graph_.setWeightSource(std::move(data_));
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

  void refuse(const std::string& feature) { ++refusals_[feature]; }

  void throwRefusals() const {
    if (refusals_.empty()) return;
    std::string list;
    for (const auto& [feature, count] : refusals_) {
      list.append(list.empty() ? "" : ", ").append(feature);
      if (count > 1) list += formatText(" x{}", count);
    }
    throw unsupported("unsupported ops and features: {}", list);
  }

  /// Lets later nodes be examined although a value could not be imported. The import has failed by then.
  void standIn(std::string_view name) {
    if (!name.empty() && graph_.find(std::string(name)) == kNoValue) graph_.addInput(std::string(name), {});
  }

  void addInputsAndInitializers() {
    const auto initializers = items(sdonnx_Graph_initializer, source_);
    std::unordered_map<std::string_view, const sdonnx_Tensor*> byName(initializers.size());
    for (const sdonnx_Tensor* tensor : initializers) byName[text(sdonnx_Tensor_name(tensor))] = tensor;

    for (const sdonnx_ValueInfo* input : items(sdonnx_Graph_input, source_)) {
      const std::string_view name = text(sdonnx_ValueInfo_name(input));
      const auto initializer = byName.find(name);
      if (initializer != byName.end() && !inputsHaveDefaults_) continue;
      const auto add = [&] {
        std::optional<NDArray> defaultValue;
        if (initializer != byName.end()) defaultValue = data_->read(byName.extract(initializer).mapped());
        graph_.addInput(std::string(name), inputType(input), std::move(defaultValue));
      };
      if (!attempt("input", name, add)) standIn(name);
    }
    for (const sdonnx_Tensor* tensor : initializers) {
      const std::string_view name = text(sdonnx_Tensor_name(tensor));
      if (!byName.contains(name)) continue;
      if (!attempt("tensor", name, [&] { graph_.addConstant(data_->read(tensor), std::string(name)); })) standIn(name);
    }
  }

  /// kNoValue if nothing has defined the name yet.
  ValueId use(std::string_view name) {
    if (const auto unmade = unmadeOutputs_.extract(name)) {
      refuse(unmade.mapped());
      standIn(name);
    }
    return graph_.find(std::string(name));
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
    const std::string_view opType = text(sdonnx_Node_op_type(node));
    const Translator* translator = isStandardDomain(domain) ? findTranslator(opType) : nullptr;
    if (translator == nullptr) {
      refuse(isStandardDomain(domain) ? std::string(opType) : formatText("{}.{}", domain, opType));
      return false;
    }
    return attempt(opType, text(sdonnx_Node_name(node)), [&] {
      if (opset_ < translator->sinceOpset) throw unsupported("opset {}", opset_);
      NodeReader reader(node, std::move(inputs), opset_, graph_, *data_);
      translator->translate(reader);
      reader.checkNothingIsLeft();
    });
  }

  /// Names a value that no node computes, rather than one that only waits for it.
  [[noreturn]] void throwUndefined() const {
    std::unordered_set<std::string_view> promised;
    for (const sdonnx_Node* node : items(sdonnx_Graph_node, source_)) {
      for (const upb_StringView output : items(sdonnx_Node_output, node)) promised.insert(text(output));
    }
    for (const auto& [name, nodes] : waiting_) {
      if (promised.contains(name)) continue;
      throw badFile("{} '{}' reads '{}', which the graph does not define", text(sdonnx_Node_op_type(nodes[0])),
                    text(sdonnx_Node_name(nodes[0])), name);
    }
    throw badFile("the graph has a cycle: '{}' can never be computed", waiting_.begin()->first);
  }

  const sdonnx_Graph* source_;
  int64_t opset_;
  bool inputsHaveDefaults_;
  std::shared_ptr<ModelData> data_;
  graph::Graph graph_;
  std::vector<const sdonnx_Node*> ready_;
  /// Nodes by the first input that they lack.
  std::map<std::string_view, std::vector<const sdonnx_Node*>> waiting_;
  /// What to refuse if one of these names is read.
  std::map<std::string_view, std::string> unmadeOutputs_;
  std::map<std::string, int> refusals_;
};

}  // namespace

std::optional<graph::Graph> importModel(const std::shared_ptr<const MappedFile>& file,
                                        const std::filesystem::path& path) {
  const std::string_view bytes = file->bytes();
  const Arena arena;
  const sdonnx_Model* model = arena.parse(sdonnx_Model_parse_ex, bytes);
  if (model != nullptr && sdonnx_Model_has_graph(model)) {
    return Importer(model, std::make_shared<ModelData>(file, path)).run();
  }
  // ONNX has no signature, but writers put the IR version first: field 1, as a varint.
  if (!bytes.starts_with('\x08')) return std::nullopt;
  if (bytes.size() > kMaxMessageBytes) throw badFile("an ONNX file holds under 2 GiB; larger models use external data");
  if (model != nullptr) throw badFile("it is not an ONNX model, or is cut short: it holds no graph");
  throw badFile("the ONNX file is cut short or damaged");
}

}  // namespace sd::formats::onnx
