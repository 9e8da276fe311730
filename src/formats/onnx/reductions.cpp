#include "ops/declarable/reductions.h"

#include "formats/onnx/translators.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

/// The axes moved from an attribute to an input, in an opset that depends on the op. Our ops take both.
ops::OpArgs reduceArgs(NodeReader& node) {
  return ops::ReduceArgs{node.integers("axes"), node.flag("keepdims", true), node.flag("noop_with_empty_axes")}
      .encode();
}

template <typename Op>
void reduce(NodeReader& node) {
  node.finish(Op::kDef, node.inputs(), reduceArgs(node));
}

void reduceLogSum(NodeReader& node) {
  node.finish(ops::log::kDef, {node.emit(ops::reduce_sum::kDef, node.inputs(), reduceArgs(node))});
}

template <typename Op>
void extremeIndex(NodeReader& node) {
  const ops::ReduceArgs args{.axes = {node.integer("axis", 0)},
                             .keepDims = node.flag("keepdims", true),
                             .lastIndex = node.flag("select_last_index")};
  node.finish(Op::kDef, {node.input(0)}, args.encode());
}

void cumSum(NodeReader& node) {
  node.finish(ops::cumsum::kDef, {node.input(0), node.input(1)},
              {.iArgs = {node.integer("exclusive", 0), node.integer("reverse", 0)}});
}

constexpr Translator kTranslators[] = {
    {"ArgMax", extremeIndex<ops::argmax>},
    {"ArgMin", extremeIndex<ops::argmin>},
    {"CumSum", cumSum},
    {"GlobalAveragePool", direct<ops::global_avgpool>},
    {"GlobalMaxPool", direct<ops::global_maxpool>},
    {"ReduceL1", reduce<ops::reduce_norm1>},
    {"ReduceL2", reduce<ops::reduce_norm2>},
    {"ReduceLogSum", reduceLogSum},
    {"ReduceMax", reduce<ops::reduce_max>},
    {"ReduceMean", reduce<ops::reduce_mean>},
    {"ReduceMin", reduce<ops::reduce_min>},
    {"ReduceProd", reduce<ops::reduce_prod>},
    {"ReduceSum", reduce<ops::reduce_sum>},
    {"ReduceSumSquare", reduce<ops::reduce_sqnorm>},
};

}  // namespace

std::span<const Translator> reductionTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
