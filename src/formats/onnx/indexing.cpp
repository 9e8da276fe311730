#include "ops/declarable/indexing.h"
#include "formats/onnx/term.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/selection.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

void gatherElements(NodeReader& node) {
  node.finish(ops::gather_elements::kDef, node.inputs(), {.iArgs = {node.integer("axis", 0)}});
}

void gatherNd(NodeReader& node) {
  node.finish(ops::gather_nd::kDef, node.inputs(), {.iArgs = {node.integer("batch_dims", 0)}});
}

int64_t scatterMode(NodeReader& node) {
  using enum ops::ScatterMode;
  return static_cast<int64_t>(node.choice<ops::ScatterMode>(
      "reduction", {{"none", Replace}, {"add", Add}, {"mul", Multiply}, {"max", Maximum}, {"min", Minimum}}));
}

void scatterNd(NodeReader& node) {
  node.finish(ops::scatter_nd_update::kDef, node.inputs(), {.iArgs = {scatterMode(node)}});
}

void scatterElements(NodeReader& node) {
  node.finish(ops::scatter_elements::kDef, node.inputs(), {.iArgs = {node.integer("axis", 0), scatterMode(node)}});
}

void tensorScatter(NodeReader& node) {
  const Term cache = input(node, 0);
  const Term update = input(node, 1);
  const int64_t axis = node.integer("axis", -2);
  Term places = update.positions(axis);
  if (const Term starts = optionalInput(node, 2)) places = places + starts.alongAxis(0, update);
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = places.apply<ops::floormod>({cache.size(axis)});
  }
  cache.apply<ops::scatter_elements>({places.broadcastTo({update.sizes()}), update}, {.iArgs = {axis}}).output();
}

void reverseSequence(NodeReader& node) {
  const Term x = input(node, 0);
  const int64_t time = node.integer("time_axis", 0);
  const Term lengths = input(node, 1).alongAxis(node.integer("batch_axis", 1), x);
  const Term step = x.positions(time);
  const Term sources = (step < lengths).choose(lengths - 1 - step, step);
  x.apply<ops::gather_elements>({sources.broadcastTo({x.sizes()})}, {.iArgs = {time}}).output();
}

void topK(NodeReader& node) {
  node.dismiss("sorted");
  const bool byInput = node.opset() >= 10;
  const ops::TopKArgs args{byInput ? 1 : node.integer("k"), node.integer("axis", -1), !node.flag("largest", true)};
  const auto results = input(node, 0).applyAll(ops::top_k::kDef, 2, {byInput ? input(node, 1) : Term()}, args.encode());
  for (const size_t i : {0, 1}) results[i].output(i);
}

void nonMaxSuppression(NodeReader& node) {
  node.finish(ops::suppress_boxes::kDef, node.inputs(), {.bArgs = {node.flag("center_point_box")}});
}

void oneHot(NodeReader& node) {
  const int64_t axis = node.integer("axis", -1);
  const Term depth = input(node, 1).cast(DataType::INT64).reshape({1});
  Term indices = input(node, 0).cast(DataType::INT64).expand({axis});
  if (node.opset() >= 11) indices = (indices < 0).choose(indices + depth, indices);
  const Term values = input(node, 2).reshape({2});
  indices.equals(depth.count().alongAxis(axis, indices)).choose(values.at(0, 1), values.at(0, 0)).output();
}

void hardmax(NodeReader& node) {
  const bool flattens = node.opset() < 13;
  const int64_t given = node.integer("axis", flattens ? 1 : -1);
  const int64_t axis = flattens ? 1 : given;
  const Term x = input(node, 0);
  const Term rows = flattens ? x.apply<ops::flatten_2d>({}, {.iArgs = {given}}) : x;
  rows.reduce<ops::argmax>({axis}).equals(rows.positions(axis)).castLike(x).reshape({x.sizes()}).output();
}

// For each row of x's matrices, the column of diagonal k.
Term diagonal(Term x, Term k) {
  const Term rows = x.size(-2).count().expand({1});
  return rows + k.reshape({}).min(k.scalar(kMaxElements));
}

void trilu(NodeReader& node) {
  const Term x = input(node, 0);
  const Term k = optionalInput(node, 1);
  const Term edge = diagonal(x, k ? k : x.vector({0}));
  const Term columns = x.size(-1).count();
  (node.flag("upper", true) ? columns >= edge : columns <= edge).choose(x, x.scalar(0)).output();
}

void eyeLike(NodeReader& node) {
  const Term x = input(node, 0);
  const Term ones = x.size(-1).count().equals(diagonal(x, x.vector({node.integer("k", 0)})));
  const std::optional<DataType> type = typeAttribute(node, "dtype");
  (type ? ones.cast(*type) : ones.castLike(x)).output();
}

void centerCropPad(NodeReader& node) {
  const Term x = input(node, 0);
  const Term::Integers axes = node.integers("axes");
  const Term sizes = axes.empty() ? x.sizes() : x.sizes().gather(integersAttribute(node, "axes"));
  const Term growth = input(node, 1).cast(DataType::INT64) - sizes;
  const Term before = growth / 2;
  x.pad(before, growth - before, axes).output();
}

int64_t blockSize(NodeReader& node) {
  const int64_t size = node.integer("blocksize");
  if (size < 1 || size > 1 << 20) throw badFile("blocksize = {} is out of range", size);
  return size;
}

bool channelsComeFirst(NodeReader& node) { return node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}); }

void depthToSpace(NodeReader& node) {
  const Term x = input(node, 0);
  const int64_t block = blockSize(node);
  const Term channels = x.size(1) / x.vector({block * block});
  const Term blocks = channelsComeFirst(node)
                          ? x.reshape({x.size(0), channels, block, block, x.sizes(2)}).permute({0, 4, 2, 5, 3, 1})
                          : x.reshape({x.size(0), block, block, channels, x.sizes(2)}).permute({0, 4, 1, 5, 2, 3});
  blocks.reshape({x.size(0), x.sizes(2) * x.vector({block}), channels}).permute({0, 3, 1, 2}).output();
}

void spaceToDepth(NodeReader& node) {
  const Term x = input(node, 0);
  const int64_t block = blockSize(node);
  const Term image = x.sizes(2) / x.vector({block});
  x.reshape({x.sizes(0, 2), image.slice(0, 0, 1), block, image.slice(0, 1), block})
      .permute(channelsComeFirst(node) ? Shape{0, 2, 4, 1, 3, 5} : Shape{0, 2, 4, 3, 5, 1})
      .reshape({x.size(0), image, x.size(1) * x.vector({block * block})})
      .permute({0, 3, 1, 2})
      .output();
}

constexpr Translator kTranslators[] = {
    {"CenterCropPad", centerCropPad},
    {"DepthToSpace", depthToSpace},
    {"EyeLike", eyeLike},
    {"GatherElements", gatherElements},
    {"GatherND", gatherNd},
    {"Hardmax", hardmax},
    {"NonMaxSuppression", nonMaxSuppression},
    {"OneHot", oneHot},
    {"ReverseSequence", reverseSequence},
    {"Scatter", scatterElements},
    {"ScatterElements", scatterElements},
    {"ScatterND", scatterNd},
    {"SpaceToDepth", spaceToDepth},
    {"TensorScatter", tensorScatter},
    {"TopK", topK},
    {"Trilu", trilu},
};

}  // namespace

std::span<const Translator> indexingTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
