#include "ops/declarable/strings.h"

#include "array/ndarray_factory.h"
#include "formats/onnx/translators.h"

namespace sd::formats::onnx {
namespace {

template <typename T>
NDArray vectorOf(std::span<const T> values) {
  return NDArrayFactory::create<T>('c', {std::ssize(values)}, values);
}

NDArray stringsOf(NodeReader& node, std::string_view name) {
  std::vector<std::string> strings = node.strings(name);
  const Shape shape{std::ssize(strings)};
  return NDArrayFactory::strings(shape, std::move(strings));
}

/// A list that is spelled NAME_strings, NAME_int64s, NAME_floats or NAME_tensor.
NDArray typedList(NodeReader& node, const std::string& name) {
  if (node.has(name + "_strings")) return stringsOf(node, name + "_strings");
  if (node.has(name + "_int64s")) return vectorOf<int64_t>(node.integers(name + "_int64s"));
  if (node.has(name + "_floats")) return vectorOf(node.reals(name + "_floats"));
  return node.tensor(name + "_tensor");
}

void labelEncoder(NodeReader& node) {
  const NDArray values = typedList(node, "values");
  const DataType type = values.dataType();
  const NDArray text = NDArrayFactory::strings({}, {std::string(node.string("default_string", "_Unused"))});
  const NDArray real = NDArrayFactory::scalar(node.real("default_float", -0.0F));
  const NDArray integer = NDArrayFactory::scalar(node.integer("default_int64", -1));
  const NDArray fallback = node.has("default_tensor") ? node.tensor("default_tensor")
                           : type == DataType::UTF8   ? text
                                                      : (isFloating(type) ? real : integer).cast(type);
  node.finish(ops::lookup::kDef,
              {node.input(0), node.emit(typedList(node, "keys")), node.emit(values), node.emit(fallback)});
}

void regexFullMatch(NodeReader& node) {
  node.finish(ops::regex_full_match::kDef, node.inputs(), {.sArgs = {std::string(node.string("pattern", ""))}});
}

void stringNormalizer(NodeReader& node) {
  using enum ops::CaseChange;
  const auto change =
      node.choice<ops::CaseChange>("case_change_action", {{"NONE", None}, {"LOWER", Lower}, {"UPPER", Upper}});
  // Only these languages pair their letters differently.
  const std::string_view locale = node.string("locale", "");
  if (locale.starts_with("tr") || locale.starts_with("az")) throw unsupported("locale = {}", locale);
  node.finish(ops::string_normalize::kDef, {node.input(0), node.emit(stringsOf(node, "stopwords"))},
              {.iArgs = {static_cast<int64_t>(change)}, .bArgs = {node.flag("is_case_sensitive")}});
}

void stringSplit(NodeReader& node) {
  node.finish(ops::string_split::kDef, node.inputs(),
              {.iArgs = {node.integer("maxsplit", -1)}, .sArgs = {std::string(node.string("delimiter", ""))}},
              node.outputCount());
}

void tfIdfVectorizer(NodeReader& node) {
  using enum ops::TermWeight;
  const auto mode = node.choice<ops::TermWeight>("mode", {{"TF", Count}, {"IDF", Presence}, {"TFIDF", WeightedCount}});
  const std::span<const float> weights = node.reals("weights");
  node.finish(
      ops::ngram_counts::kDef,
      {node.input(0), node.emit(typedList(node, "pool")), node.emit(vectorOf<int64_t>(node.integers("ngram_counts"))),
       node.emit(vectorOf<int64_t>(node.integers("ngram_indexes"))),
       weights.empty() ? kNoValue : node.emit(vectorOf(weights))},
      {.iArgs = {node.integer("min_gram_length"), node.integer("max_gram_length"), node.integer("max_skip_count"),
                 static_cast<int64_t>(mode)}});
}

constexpr Translator kTranslators[] = {
    {"RegexFullMatch", regexFullMatch},     {"StringConcat", direct<ops::string_concat>},
    {"StringNormalizer", stringNormalizer}, {"StringSplit", stringSplit},
    {"TfIdfVectorizer", tfIdfVectorizer},   {"ai.onnx.ml.LabelEncoder", labelEncoder, 2},
};

}  // namespace

std::span<const Translator> stringTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
