#include <cmath>

#include "array/ndarray_factory.h"
#include "formats/onnx/tree_tables.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/trees.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

Term floatRows(NodeReader& node) { return input(node, 0).cast(DataType::FLOAT32); }

void extractFeatures(NodeReader& node) {
  const Term x = input(node, 0);
  const Term picked = x.gather(input(node, 1).reshape({-1}), -1);
  // A vector gives one row.
  picked.reshape({x.sizes(0, -2), x.sizes(-2, -1).product(), picked.size(-1)}).output();
}

void binarizer(NodeReader& node) {
  const Term x = input(node, 0);
  const Term wide = x.cast(DataType::DOUBLE);
  (wide > node.real("threshold", 0)).castLike(x).output();
}

void imputer(NodeReader& node) {
  const Term x = input(node, 0);
  const float real = node.real("replaced_value_float", 0);
  const Term whole = x.vector({node.integer("replaced_value_int64", 0)});
  if (node.has("imputed_value_int64s")) {
    return x.equals(whole.castLike(x)).choose(integersAttribute(node, "imputed_value_int64s").castLike(x), x).output();
  }
  const Term missing = std::isnan(real) ? x.apply<ops::isnan>() : x.equals(x.scalar(real));
  missing.choose(realsAttribute(node, "imputed_value_floats").castLike(x), x).output();
}

void scaler(NodeReader& node) {
  ((floatRows(node) - realsAttribute(node, "offset")) * realsAttribute(node, "scale")).output();
}

void normalizer(NodeReader& node) {
  const Term x = floatRows(node);
  const auto* op = node.choice<const ops::OpDef*>(
      "norm", {{"MAX", &ops::reduce_max::kDef}, {"L1", &ops::reduce_norm1::kDef}, {"L2", &ops::reduce_norm2::kDef}});
  const Term norm = x.applyAll(*op, 1, {}, ops::ReduceArgs{{-1}, true}.encode())[0];
  (x / norm.equals(x.scalar(0)).choose(x.scalar(1), norm)).output();
}

// As ONNX numbers them.
enum class Transform { None, Softmax, Logistic };

Transform namedTransform(NodeReader& node) {
  using enum Transform;
  return node.choice<Transform>("post_transform", {{"NONE", None}, {"SOFTMAX", Softmax}, {"LOGISTIC", Logistic}});
}

Term transformed(Term scores, Transform transform) {
  return transform == Transform::Softmax    ? scores.apply<ops::softmax>()
         : transform == Transform::Logistic ? scores.apply<ops::sigmoid>()
                                            : scores;
}

// A vector is one row.
Term asRows(Term x) { return x.reshape({x.sizes(0, -1).product(), x.size(-1)}); }

Term stringsAttribute(NodeReader& node, std::string_view name) {
  const std::vector<std::string> values = node.strings(name);
  return constant(node, NDArrayFactory::strings({std::ssize(values)}, values));
}

// A list that is given either as strings or as integers.
struct Labels {
  Term values;
  int64_t count;
  bool areStrings;

  Labels(NodeReader& node, std::string_view strings, std::string_view integers)
      : count(std::ssize(node.strings(strings))), areStrings(count > 0) {
    values = areStrings ? stringsAttribute(node, strings) : integersAttribute(node, integers);
    count = std::max(count, std::ssize(node.integers(integers)));
  }

  Term ofBest(Term scores) const { return values.gather(scores.reduce<ops::argmax>({1}).squeeze({1})); }
};

Term linearScores(NodeReader& node, int64_t count) {
  const Term rows = asRows(floatRows(node));
  const Term weights = realsAttribute(node, "coefficients").reshape({count, rows.size(1)});
  const Term bias = node.has("intercepts") ? realsAttribute(node, "intercepts") : Term();
  return rows.apply<ops::matmul>({weights, {}, bias}, ops::MatmulArgs{.transposeY = true}.encode());
}

void linearRegressor(NodeReader& node) {
  transformed(linearScores(node, node.integer("targets", 1)), namedTransform(node)).output();
}

void linearClassifier(NodeReader& node) {
  node.dismiss("multi_class");  // says how it was trained
  const Labels labels(node, "classlabels_strings", "classlabels_ints");
  if (labels.count == 2 && node.reals("intercepts").size() == 1) throw unsupported("one score for two classes");
  const Term scores = linearScores(node, labels.count);
  labels.ofBest(scores).output();
  transformed(scores, namedTransform(node)).output(1);
}

void oneHotEncoder(NodeReader& node) {
  node.require("zeros", 1);
  const Labels categories(node, "cats_strings", "cats_int64s");
  const Term x = categories.areStrings ? input(node, 0) : input(node, 0).cast(DataType::INT64);
  x.expand({-1}).equals(categories.values).cast(DataType::FLOAT32).output();
}

void featureVectorizer(NodeReader& node) {
  const Shape widths = node.integers("inputdimensions");
  if (widths.empty()) throw badFile("attribute 'inputdimensions' is missing");
  std::vector<Term> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Term rows = asRows(input(node, i).cast(DataType::FLOAT32));
    parts.push_back(rows.pad(0, rows.vector({widths[i]}) - rows.size(1), {1}));
  }
  parts[0].concat({parts.begin() + 1, parts.end()}, 1).output();
}

Term treeScores(NodeReader& node, std::string_view votes, const ops::TreeArgs& args) {
  const Term scores = asRows(input(node, 0).cast(DataType::DOUBLE))
                          .apply<ops::tree_ensemble>(readTreeTables(node, votes), args.encode());
  const std::vector<double> base = realList(node, "base_values");
  if (!base.empty() && std::ssize(base) != args.targets)
    throw unsupported("{} base values for {} scores", base.size(), args.targets);
  return (base.empty() ? scores : scores + constant(node, NDArrayFactory::create<double>('c', {args.targets}, base)))
      .cast(DataType::FLOAT32);
}

void treeRegressor(NodeReader& node) {
  using enum ops::TreeArgs::Aggregate;
  const ops::TreeArgs args{
      node.integer("n_targets", 1),
      node.choice<ops::TreeArgs::Aggregate>("aggregate_function",
                                            {{"SUM", Sum}, {"AVERAGE", Average}, {"MIN", Minimum}, {"MAX", Maximum}})};
  transformed(treeScores(node, "target", args), namedTransform(node)).output();
}

// With two classes, the trees may vote only once, for the second: with a probability, or with a margin of either sign.
void treeClassifier(NodeReader& node) {
  const Labels labels(node, "classlabels_strings", "classlabels_int64s");
  const Shape classes = node.integers("class_ids");
  const bool votesOnce = labels.count == 2 && std::ranges::count(classes, 0) == std::ssize(classes);
  if (labels.count == 2 && std::ranges::count(classes, 0) == 0) throw unsupported("votes for the second class alone");
  const Transform transform = namedTransform(node);
  Term scores = treeScores(node, "class", {votesOnce ? 1 : labels.count});
  if (votesOnce) {
    const bool isMargin =
        std::ranges::any_of(realList(node, "class_weights"), [](double weight) { return weight < 0; });
    if (transform == Transform::Softmax || (transform == Transform::Logistic && !isMargin))
      throw unsupported("this post_transform of a single vote");
    scores = ((isMargin ? 0 : 1) - scores).concat({scores}, 1);
  }
  labels.ofBest(scores).output();
  transformed(scores, transform).output(1);
}

void treeEnsemble(NodeReader& node) {
  const auto list = [&](std::string_view name) { return integersAttribute(node, name); };
  const auto tensor = [&](std::string_view name) { return constant(node, node.tensor(name)); };
  node.dismiss("nodes_hitrates");
  const Term features = list("nodes_featureids");
  const Term missingIsTrue =
      node.has("nodes_missing_value_tracks_true") ? list("nodes_missing_value_tracks_true") : features * 0;
  const Term votes = input(node, 0).apply<ops::tree_ensemble>(
      {features, tensor("nodes_modes"), tensor("nodes_splits"), list("nodes_truenodeids"), list("nodes_trueleafs"),
       list("nodes_falsenodeids"), list("nodes_falseleafs"), missingIsTrue, list("leaf_targetids"),
       tensor("leaf_weights"), list("tree_roots"),
       node.has("membership_values") ? tensor("membership_values") : Term()},
      {.iArgs = {node.integer("n_targets"), node.integer("aggregate_function", 1)}});
  const int64_t transform = node.integer("post_transform", 0);
  if (transform < 0 || transform > static_cast<int64_t>(Transform::Logistic))
    throw unsupported("post_transform = {}", transform);
  transformed(votes, static_cast<Transform>(transform)).output();
}

constexpr Translator kTranslators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", extractFeatures},
    {"ai.onnx.ml.Binarizer", binarizer},
    {"ai.onnx.ml.FeatureVectorizer", featureVectorizer},
    {"ai.onnx.ml.Imputer", imputer},
    {"ai.onnx.ml.LinearClassifier", linearClassifier},
    {"ai.onnx.ml.LinearRegressor", linearRegressor},
    {"ai.onnx.ml.Normalizer", normalizer},
    {"ai.onnx.ml.OneHotEncoder", oneHotEncoder},
    {"ai.onnx.ml.Scaler", scaler},
    {"ai.onnx.ml.TreeEnsemble", treeEnsemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", treeClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", treeRegressor},
};

}  // namespace

std::span<const Translator> machineLearningTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
