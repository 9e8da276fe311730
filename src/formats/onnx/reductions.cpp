#include "ops/declarable/reductions.h"

#include "formats/onnx/term.h"
#include "ops/declarable/pairwise.h"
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

// Each sum is taken relative to its largest term, unless that is infinite.
void reduceLogSumExp(NodeReader& node) {
  const Term x = input(node, 0).widened();
  const Term axes = optionalInput(node, 1);
  ops::ReduceArgs keeping = ops::ReduceArgs::from(reduceArgs(node));
  keeping.keepDims = true;
  const Term largest = x.apply<ops::reduce_max>({axes}, keeping.encode());
  const Term shift = largest.apply<ops::isinf>().choose(x.scalar(0), largest);
  const Term sum = (x - shift).apply<ops::exp>().apply<ops::reduce_sum>({axes}, reduceArgs(node));
  (sum.apply<ops::log>() + shift.reshape({sum.sizes()})).castLike(input(node, 0)).output();
}

void globalLpPool(NodeReader& node) {
  const auto p = static_cast<double>(node.integer("p", 2));
  const Term x = input(node, 0).widened();
  const Term mean = x.apply<ops::abs>().apply<ops::Pow>({x.scalar(p)}).apply<ops::global_avgpool>();
  (mean * x.sizes(2).product().castLike(x)).apply<ops::Pow>({x.scalar(1 / p)}).castLike(input(node, 0)).output();
}

template <typename Op>
void extremeIndex(NodeReader& node) {
  const ops::ReduceArgs args{.axes = {node.integer("axis", 0)},
                             .keepDims = node.flag("keepdims", true),
                             .lastIndex = node.flag("select_last_index")};
  node.finish(Op::kDef, {node.input(0)}, args.encode());
}

template <typename Op>
void scan(NodeReader& node) {
  node.finish(Op::kDef, {node.input(0), node.input(1)},
              {.iArgs = {node.integer("exclusive", 0), node.integer("reverse", 0)}});
}

constexpr Translator kTranslators[] = {
    {"ArgMax", extremeIndex<ops::argmax>},
    {"ArgMin", extremeIndex<ops::argmin>},
    {"CumProd", scan<ops::cumprod>},
    {"CumSum", scan<ops::cumsum>},
    {"GlobalAveragePool", direct<ops::global_avgpool>},
    {"GlobalLpPool", globalLpPool, 2},
    {"GlobalMaxPool", direct<ops::global_maxpool>},
    {"ReduceL1", reduce<ops::reduce_norm1>},
    {"ReduceL2", reduce<ops::reduce_norm2>},
    {"ReduceLogSum", reduceLogSum},
    {"ReduceLogSumExp", reduceLogSumExp},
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
