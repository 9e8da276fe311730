#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/convolution.h"

namespace sd::graph {
namespace {

using ops::PadArgs;

// All befores and then all afters, if the node pads an array of this rank with zeros, by constant amounts.
std::optional<SmallVector<int64_t>> zeroPaddingOf(const Rewriter& graph, const Node& pad, const TensorType& like) {
  const TensorDesc image = TensorDesc::dense({like.dtype, Shape(like.shape.size(), 1)});
  SmallVector<ops::Operand> operands{{&image}};
  for (size_t i = 1; i < pad.inputs.size(); ++i) {
    const NDArray* value = graph.constant(pad.inputs[i]);
    if (value == nullptr && pad.inputs[i] != kNoValue) return std::nullopt;
    operands.push_back({value != nullptr ? &value->desc() : nullptr, value});
  }
  const ops::OpCall call{*pad.op, pad.args, operands};
  ops::inferOutputs(call);
  const PadArgs args = PadArgs::resolved(call);
  const double value = call.has(PadArgs::kValue) ? call.value(PadArgs::kValue).e<double>(0) : args.value;
  if (args.mode != ops::PadMode::Constant || value != 0) return std::nullopt;
  return args.paddings;
}

void fusePadding(Rewriter& graph, Node& conv) {
  const bool transposed =
      conv.op == &ops::deconv1d::kDef || conv.op == &ops::deconv2d::kDef || conv.op == &ops::deconv3d::kDef;
  if (!ops::isConvolution(*conv.op) || transposed) return;
  Node* pad = graph.soleUseOf(ops::pad::kDef, inputOf(conv, ops::ConvArgs::kImage));
  const TensorType* weights = graph.typeOf(inputOf(conv, ops::ConvArgs::kWeights));
  if (pad == nullptr || inputOf(*pad, 0) == kNoValue || weights == nullptr) return;
  ops::ConvArgs args = ops::ConvArgs::from(*conv.op, conv.args);
  const int rank = weights->rank();
  if (args.padding != ops::PaddingMode::Explicit || rank < 3 || rank > 5) return;
  const std::optional<SmallVector<int64_t>> paddings = zeroPaddingOf(graph, *pad, *weights);
  if (!paddings) return;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t before = (*paddings)[axis];
    const int64_t after = (*paddings)[rank + axis];
    const int spatial = axis - (args.channelsLast ? 1 : 2);
    if (before == 0 && after == 0) continue;
    if (before < 0 || after < 0 || spatial < 0 || spatial >= rank - 2) return;
    ops::WindowAxis& window = args.window[5 - rank + spatial];
    if (window.padBefore < 0 || window.padAfter < 0 || std::max(window.padBefore, window.padAfter) > kMaxElements)
      return;
    window.padBefore += before;
    window.padAfter += after;
  }
  graph.fuse({pad, &conv}, *conv.op, withInput(conv.inputs, 0, pad->inputs[0]), args.encode(*conv.op));
}

}  // namespace

void fuseConvolutionPadding(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) { fusePadding(graph, node); });
}

}  // namespace sd::graph
