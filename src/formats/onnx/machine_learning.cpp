#include <cmath>

#include "formats/onnx/term.h"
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

void linearRegressor(NodeReader& node) {
  node.choice<bool>("post_transform", {{"NONE", true}});
  const Term weights = realsAttribute(node, "coefficients").reshape({node.integer("targets", 1), -1});
  const Term bias = node.has("intercepts") ? realsAttribute(node, "intercepts") : Term();
  const Term rows = floatRows(node).reshape({-1, weights.size(1)});
  rows.apply<ops::matmul>({weights, {}, bias}, ops::MatmulArgs{.transposeY = true}.encode()).output();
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
  switch (const int64_t transform = node.integer("post_transform", 0)) {
    case 0: return votes.output();
    case 1: return votes.apply<ops::softmax>().output();
    case 2: return votes.apply<ops::sigmoid>().output();
    default: throw unsupported("post_transform = {}", transform);
  }
}

constexpr Translator kTranslators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", extractFeatures},
    {"ai.onnx.ml.Binarizer", binarizer},
    {"ai.onnx.ml.Imputer", imputer},
    {"ai.onnx.ml.LinearRegressor", linearRegressor},
    {"ai.onnx.ml.Normalizer", normalizer},
    {"ai.onnx.ml.Scaler", scaler},
    {"ai.onnx.ml.TreeEnsemble", treeEnsemble},
};

}  // namespace

std::span<const Translator> machineLearningTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
