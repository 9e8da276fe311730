#include <ranges>
#include <unordered_set>

#include "array/ndarray_factory.h"
#include "formats/ncnn/layer_reader.h"
#include "graph/usual_shape.h"
#include "ops/declarable/views.h"

namespace sd::formats::ncnn {
namespace {

using graph::ValueId;

const Translator* findTranslator(std::string_view type) {
  for (const auto family : {attentionTranslators, convolutionTranslators, detectionTranslators, elementwiseTranslators,
                            normalizationTranslators, productTranslators, quantizationTranslators,
                            resamplingTranslators, shapeTranslators}) {
    const std::span<const Translator> translators = family();
    const auto found = std::ranges::find(translators, type, &Translator::type);
    if (found != translators.end()) return &*found;
  }
  return nullptr;
}

// Names all that is missing at once, and before the weights, which an unknown layer makes unreadable.
void refuseUnknownTypes(const std::vector<Layer>& layers) {
  constexpr size_t kMostNamed = 20;
  std::unordered_set<std::string_view> types;
  std::string list;
  for (const Layer& layer : layers) {
    if (layer.type == "Input" || findTranslator(layer.type) != nullptr || !types.insert(layer.type).second) continue;
    if (types.size() <= kMostNamed)
      list += formatText("{}{} (line {})", list.empty() ? "" : ", ", layer.type, layer.line);
  }
  if (!types.empty()) throw unsupported("these types of layer are not supported: {}", list);
}

// What the layers need of the graph's inputs, which the file does not state.
struct InputUses {
  std::unordered_set<std::string> integers;
  std::unordered_set<std::string> caches;

  explicit InputUses(const std::vector<Layer>& layers) {
    for (const Layer& layer : std::views::reverse(layers)) {
      const std::string& type = layer.type;
      const auto holdsIntegers = [&](const std::string& name) { return integers.contains(name); };
      const Translator* translator = findTranslator(type);
      if (type == "Embed" || type == "Dequantize" || type == "Requantize" ||
          (translator != nullptr && translator->keepsValues && std::ranges::any_of(layer.outputs, holdsIntegers))) {
        const size_t count = type == "Concat" ? layer.inputs.size() : std::min<size_t>(layer.inputs.size(), 1);
        integers.insert(layer.inputs.begin(), layer.inputs.begin() + count);
      }
      if ((type == "SDPA" || type == "MultiHeadAttention") && layer.outputs.size() == 3 && layer.inputs.size() > 2) {
        caches.insert(layer.inputs.end() - 2, layer.inputs.end());
      }
    }
  }
};

// The sizes on an Input line, or else in its shape hint, are only the usual ones.
std::optional<std::vector<graph::Dim>> declaredDims(const Parameters& parameters) {
  constexpr int kHint = 30;
  constexpr std::string_view kNames[] = {"w", "h", "d", "c"};
  Shape sizes{parameters.integer(0), parameters.integer(1), parameters.integer(11), parameters.integer(2)};
  const auto isSet = [&](Extent extent) { return sizes[static_cast<int>(extent)] > 0; };
  int64_t rank = isSet(Extent::D) ? 4 : isSet(Extent::C) ? 3 : isSet(Extent::H) ? 2 : isSet(Extent::W) ? 1 : 0;
  if (const Shape hint = parameters.integers(kHint); rank == 0 && (hint.size() == 4 || hint.size() == 5)) {
    rank = hint[0];
    sizes = {hint[1], hint[2], hint.size() == 5 ? hint[3] : 1, hint.back()};
  }
  if (rank < 1 || rank > kMostAxes) return std::nullopt;
  std::vector<graph::Dim> dims;
  for (const Extent extent : extentsOf(static_cast<int>(rank))) {
    const int i = static_cast<int>(extent);
    dims.push_back(sizes[i] > 0 ? graph::usually(kNames[i], sizes[i]) : graph::Dim(std::string(kNames[i])));
  }
  return dims;
}

class Importer final : public graph::TermSink {
 public:
  Importer(const std::vector<Layer>& layers, const WeightFile& weights)
      : layers_(layers), uses_(layers), weights_(weights) {}

  graph::Graph import() && {
    std::unordered_set<std::string_view> consumed;
    for (const Layer& layer : layers_) {
      layer_ = &layer;
      try {
        layer.type == "Input" ? addInputs() : translate();
      } catch (const Error& error) {
        throw error.within(layer.place());
      }
      consumed.insert(layer.inputs.begin(), layer.inputs.end());
    }
    for (const Layer& layer : layers_) {
      for (const std::string& name : layer.outputs) {
        if (!consumed.contains(name)) graph_.addOutput(graph_.find(name));
      }
    }
    graph_.setWeightSource(weights_.source());
    return std::move(graph_);
  }

  std::vector<ValueId> emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                               size_t outputs) override {
    std::vector<std::string> names(outputs);
    for (std::string& name : names) name = innerName();
    return graph_.addNode(op, std::move(inputs), args, std::move(names), layer_->name);
  }
  ValueId emit(NDArray constant) override { return graph_.addConstant(std::move(constant), innerName()); }

  // Every blob gets a value of its name and shape, for callers to ask for. Later layers go round it.
  void finishOutput(size_t index, ValueId value) override {
    graph_.addNode(ops::identity::kDef, {value}, {}, {layer_->outputs[index]}, layer_->name);
  }

 private:
  // No blob's name has a space.
  std::string innerName() { return formatText("{} {}", layer_->name, innerValues_++); }

  void define(const std::string& name, const Blob& blob) {
    if (blob.rank > kMostAxes) throw badShape("its result would have {} axes", blob.rank);
    if (!blobs_.emplace(name, blob).second) throw badFile("blob '{}' is produced twice", name);
  }

  void addInputs() {
    for (const std::string& name : layer_->outputs) {
      graph::InputType type{uses_.integers.contains(name) ? DataType::INT32 : DataType::FLOAT32};
      const bool isCache = uses_.caches.contains(name);
      if (!isCache) type.dims = declaredDims(layer_->parameters);
      const ValueId id =
          graph_.addInput(name, type, isCache ? std::optional(NDArrayFactory::empty<float>()) : std::nullopt);
      define(name, {Term(*this, id), type.dims ? static_cast<int>(type.dims->size()) : Blob::kAnyRank});
    }
  }

  void translate() {
    std::vector<Blob> inputs;
    for (const std::string& name : layer_->inputs) {
      if (!blobs_.contains(name)) throw badFile("no earlier layer produces its input '{}'", name);
      inputs.push_back(blobs_.at(name));
    }
    if (layer_->outputs.empty()) throw badFile("it has no outputs");
    const Translator& translator = *findTranslator(layer_->type);
    LayerReader reader(*layer_, inputs, weights_, *this);
    translator.translate(reader);
    for (const ValueId variable : reader.variables()) graph_.markVariable(variable);
    if (reader.outputs().size() < layer_->outputs.size()) {
      throw badFile("it has {} outputs, but gives {}", layer_->outputs.size(), reader.outputs().size());
    }
    for (size_t i = 0; i < layer_->outputs.size(); ++i) {
      Blob blob = reader.outputs()[i];
      if (translator.keepsValues) {
        blob.isQuantized = reader.input().isQuantized;
        blob.isNonNegative = std::ranges::all_of(inputs, &Blob::isNonNegative);
      }
      define(layer_->outputs[i], blob);
      blob.plain().output(i);
    }
  }

  const std::vector<Layer>& layers_;
  const InputUses uses_;
  Weights weights_;
  graph::Graph graph_;
  std::unordered_map<std::string, Blob> blobs_;
  const Layer* layer_ = nullptr;
  int64_t innerValues_ = 0;
};

}  // namespace

graph::Graph importModel(std::string_view param, const WeightFile& weights) {
  const std::vector<Layer> layers = parseLayers(param);
  refuseUnknownTypes(layers);
  return Importer(layers, weights).import();
}

}  // namespace sd::formats::ncnn
