#include "array/ndarray_factory.h"
#include "formats/onnx/translators.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

template <typename T>
NDArray vectorOf(std::span<const T> values) {
  return NDArrayFactory::create<T>('c', {std::ssize(values)}, values);
}

void constant(NodeReader& node) {
  if (node.has("value")) return node.finish(node.tensor("value"));
  if (node.has("value_float")) return node.finish(NDArrayFactory::scalar(node.real("value_float", 0)));
  if (node.has("value_floats")) return node.finish(vectorOf(node.reals("value_floats")));
  if (node.has("value_int")) return node.finish(NDArrayFactory::scalar(node.integer("value_int")));
  if (node.has("value_ints")) return node.finish(vectorOf<int64_t>(node.integers("value_ints")));
  if (node.has("sparse_value")) return node.finish(node.tensor("sparse_value"));
  if (node.has("value_string")) {
    return node.finish(NDArrayFactory::strings({}, {std::string(node.string("value_string", ""))}));
  }
  if (!node.has("value_strings")) throw badFile("it has no value");
  const std::vector<std::string> strings = node.strings("value_strings");
  node.finish(NDArrayFactory::strings({std::ssize(strings)}, strings));
}

void constantOfShape(NodeReader& node) {
  const ValueId value = node.emit(node.has("value") ? node.tensor("value") : NDArrayFactory::scalar(0.0F));
  node.finish(ops::fill::kDef, {node.input(0), value});
}

void concat(NodeReader& node) { node.finish(ops::concat::kDef, node.inputs(), {.iArgs = {node.integer("axis")}}); }

void expand(NodeReader& node) { node.finish(ops::broadcast_to::kDef, node.inputs(), {.bArgs = {/*twoWay=*/true}}); }

void flatten(NodeReader& node) {
  node.finish(ops::flatten_2d::kDef, node.inputs(), {.iArgs = {node.integer("axis", 1)}});
}

void gather(NodeReader& node) { node.finish(ops::gather::kDef, node.inputs(), {.iArgs = {node.integer("axis", 0)}}); }

void pad(NodeReader& node) {
  using enum ops::PadMode;
  const auto mode =
      node.choice<ops::PadMode>("mode", {{"constant", Constant}, {"reflect", Reflect}, {"edge", Edge}, {"wrap", Wrap}});
  node.finish(ops::pad::kDef, node.inputs(), ops::PadArgs{mode, node.integers("pads"), node.real("value", 0)}.encode());
}

void range(NodeReader& node) {
  node.dismiss("stash_type");  // each value is rounded once, from f64
  node.finish(ops::range::kDef, {node.input(0), node.input(1), node.input(2)});
}

void reshape(NodeReader& node) {
  const ops::ReshapeArgs args{.zeroCopies = !node.flag("allowzero")};
  node.finish(ops::reshape::kDef, {node.input(0), node.input(1)}, args.encode());
}

void shape(NodeReader& node) {
  const ops::ShapeOfArgs args{node.integer("start", 0), node.integer("end", kMaxRank)};
  node.finish(ops::shape_of::kDef, node.inputs(), args.encode());
}

void slice(NodeReader& node) {
  if (node.opset() >= 10) return direct<ops::slice_axes>(node);
  const ops::SliceAxesArgs args{node.integers("starts"), node.integers("ends"), node.integers("axes")};
  if (args.ends.size() != args.starts.size() || (!args.axes.empty() && args.axes.size() != args.starts.size())) {
    throw badFile("starts = {}, ends = {} and axes = {} differ in length", args.starts, args.ends, args.axes);
  }
  node.finish(ops::slice_axes::kDef, {node.input(0)}, args.encode());
}

void split(NodeReader& node) {
  const int64_t axis = node.integer("axis", 0);
  const auto parts = static_cast<int64_t>(node.outputCount());
  NodeReader::Integers sizes = node.integers("split");
  if (sizes.empty() && node.optionalInput(1) == kNoValue) {
    node.require("num_outputs", parts);
    const ops::OpArgs args{.iArgs = {parts, axis}, .bArgs = {/*uneven=*/node.opset() >= 18}};
    return node.finish(ops::split::kDef, {node.input(0)}, args, parts);
  }
  sizes.insertAt(0, axis);
  node.finish(ops::split_v::kDef, node.inputs(), {.iArgs = sizes}, parts);
}

/// The axes are an attribute before opset 13, and an input from then on. Our ops take both.
template <typename Op>
void withAxes(NodeReader& node) {
  node.finish(Op::kDef, node.inputs(), {.iArgs = node.integers("axes")});
}

void transpose(NodeReader& node) { node.finish(ops::permute::kDef, {node.input(0)}, {.iArgs = node.integers("perm")}); }

constexpr Translator kTranslators[] = {
    {"Concat", concat, 4},
    {"Constant", constant},
    {"ConstantOfShape", constantOfShape},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Gather", gather},
    {"Identity", direct<ops::identity>},
    {"Pad", pad, 2},
    {"Range", range},
    {"Reshape", reshape, 5},
    {"Shape", shape},
    {"Size", direct<ops::size>},
    {"Slice", slice},
    {"Split", split, 2},
    {"Squeeze", withAxes<ops::squeeze>},
    {"Tile", direct<ops::tile>, 6},
    {"Transpose", transpose},
    {"Unsqueeze", withAxes<ops::expand_dims>},
};

}  // namespace

std::span<const Translator> shapeTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
