#include "formats/onnx/term.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

ops::OpArgs readArgs(NodeReader& node) {
  return ops::QuantizeArgs{node.integer("axis", 1), node.integer("block_size", 0), node.flag("saturate", true),
                           typeAttribute(node, "output_dtype")}
      .encode();
}

void quantize(NodeReader& node) {
  node.dismiss("precision");  // the quotient is f32, which is the most that it can ask for
  node.finish(ops::quantize_linear::kDef, node.inputs(), readArgs(node));
}

void dequantize(NodeReader& node) { node.finish(ops::dequantize_linear::kDef, node.inputs(), readArgs(node)); }

// The levels, the scale and the zero point.
std::array<Term, 3> quantizeByRange(Term x) {
  const Term low = x.reduce<ops::reduce_min>().min(x.scalar(0));
  const Term span = x.reduce<ops::reduce_max>().max(x.scalar(0)) - low;
  const Term scale = span.equals(x.scalar(0)).choose(x.scalar(1), span / 255);
  const Term zero = low.apply<ops::neg>().apply<ops::quantize_linear>({scale});
  return {x.apply<ops::quantize_linear>({scale, zero}), scale, zero};
}

void dynamicQuantize(NodeReader& node) {
  const std::array<Term, 3> results = quantizeByRange(input(node, 0));
  for (size_t i = 0; i < results.size(); ++i) results[i].output(i);
}

void finishScaled(Term sums, Term scale, Term bias) {
  const Term scaled = sums.cast(DataType::FLOAT32) * scale;
  (bias ? scaled + bias : scaled).output();
}

void dynamicMatMul(NodeReader& node) {
  const auto [x, scale, zero] = quantizeByRange(input(node, 0));
  finishScaled(x.apply<ops::matmul_integer>({input(node, 1), zero, optionalInput(node, 3)}), scale * input(node, 2),
               optionalInput(node, 4));
}

void matMulToFloat(NodeReader& node) {
  finishScaled(
      input(node, 0).apply<ops::matmul_integer>({input(node, 1), optionalInput(node, 4), optionalInput(node, 5)}),
      input(node, 2) * input(node, 3), optionalInput(node, 6));
}

void quantizedMatMul(NodeReader& node) {
  const NDArray* weights = node.constant(node.input(3));
  const NDArray* xScale = node.constant(node.input(1));
  if (weights != nullptr && weights->rankOf() == 2 && xScale != nullptr && xScale->lengthOf() == 1 &&
      xScale->dataType() == DataType::FLOAT32) {
    return finishQuantized(node, dequantizedInput(node, 0).apply<ops::matmul>({dequantizedInput(node, 3)}), 6);
  }
  const Term sums = input(node, 0).apply<ops::matmul_integer>({input(node, 3), input(node, 2), input(node, 5)});
  const auto scale = [&](size_t i) { return input(node, i).cast(DataType::FLOAT32); };
  // A vector of scales for the left side runs down its rows.
  const Term left = scale(1).reshape({scale(1).size(0), scale(1).sizes(1, -1), 1});
  const Term scaled = (sums.cast(DataType::FLOAT32) * (left * scale(4) / scale(6))).reshape({sums.sizes()});
  scaled.apply<ops::quantize_linear>({scaled.scalar(1), input(node, 7)}).output();
}

void quantizedGemm(NodeReader& node) {
  const ops::MatmulArgs args{
      .transposeX = node.flag("transA"), .transposeY = node.flag("transB"), .alpha = node.real("alpha", 1)};
  Term bias = optionalInput(node, 6);
  if (bias) bias = bias.cast(DataType::FLOAT32) * (input(node, 1) * input(node, 4) * args.alpha);
  const Term product = dequantizedInput(node, 0).apply<ops::matmul>(
      {dequantizedInput(node, 3, args.transposeY ? 0 : 1), {}, bias}, args.encode());
  optionalInput(node, 7) ? finishQuantized(node, product, 7) : product.output();
}

template <typename Op>
void quantizedPair(NodeReader& node) {
  finishQuantized(node, dequantizedInput(node, 0).apply<Op>({dequantizedInput(node, 3)}), 6);
}

void quantizedSigmoid(NodeReader& node) { finishQuantized(node, dequantizedInput(node, 0).apply<ops::sigmoid>(), 3); }

void quantizedLeakyRelu(NodeReader& node) {
  finishQuantized(node, dequantizedInput(node, 0).apply<ops::lrelu>({}, {.tArgs = {node.real("alpha", 0.01F)}}), 3);
}

void quantizedSoftmax(NodeReader& node) {
  const int64_t axis = node.integer("axis", -1);
  if (node.integer("opset") < 13 && axis != -1) throw unsupported("the meaning before opset 13, with axis {}", axis);
  finishQuantized(node, dequantizedInput(node, 0).apply<ops::softmax>({}, {.iArgs = {axis}}), 3);
}

void quantizedGlobalAverage(NodeReader& node) {
  node.require("channels_last", 0);
  finishQuantized(node, dequantizedInput(node, 0).apply<ops::global_avgpool>(), 3);
}

void quantizedConcat(NodeReader& node) {
  std::vector<Term> others;
  for (size_t i = 5; i < node.inputs().size(); i += 3) others.push_back(dequantizedInput(node, i));
  finishQuantized(node, dequantizedInput(node, 2).concat(others, node.integer("axis")), 0);
}

constexpr Translator kTranslators[] = {
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", dynamicQuantize},
    {"MatMulInteger", direct<ops::matmul_integer>, 10},
    {"QLinearMatMul", quantizedMatMul},
    {"QuantizeLinear", quantize},
    {"com.microsoft.DequantizeLinear", dequantize},
    {"com.microsoft.DynamicQuantizeMatMul", dynamicMatMul},
    {"com.microsoft.MatMulIntegerToFloat", matMulToFloat},
    {"com.microsoft.QGemm", quantizedGemm},
    {"com.microsoft.QLinearAdd", quantizedPair<ops::add>},
    {"com.microsoft.QLinearConcat", quantizedConcat},
    {"com.microsoft.QLinearGlobalAveragePool", quantizedGlobalAverage},
    {"com.microsoft.QLinearLeakyRelu", quantizedLeakyRelu},
    {"com.microsoft.QLinearMul", quantizedPair<ops::multiply>},
    {"com.microsoft.QLinearSigmoid", quantizedSigmoid},
    {"com.microsoft.QLinearSoftmax", quantizedSoftmax},
    {"com.microsoft.QuantizeLinear", quantize},
};

}  // namespace

Term dequantizedInput(NodeReader& node, size_t index, int64_t axis) {
  return input(node, index)
      .apply<ops::dequantize_linear>({input(node, index + 1), optionalInput(node, index + 2)},
                                     ops::QuantizeArgs{axis}.encode());
}

void finishQuantized(NodeReader& node, Term result, size_t scale) {
  result.apply<ops::quantize_linear>({input(node, scale), optionalInput(node, scale + 1)}).output();
}

std::span<const Translator> quantizationTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
