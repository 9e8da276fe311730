#include "formats/onnx/term.h"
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

void dynamicQuantize(NodeReader& node) {
  const Term x = input(node, 0);
  const Term low = x.reduce<ops::reduce_min>().min(x.scalar(0));
  const Term span = x.reduce<ops::reduce_max>().max(x.scalar(0)) - low;
  const Term scale = span.equals(x.scalar(0)).choose(x.scalar(1), span / 255);
  const Term zero = low.apply<ops::neg>().apply<ops::quantize_linear>({scale});
  x.apply<ops::quantize_linear>({scale, zero}).output();
  scale.output(1);
  zero.output(2);
}

void quantizedMatMul(NodeReader& node) {
  const Term sums = input(node, 0).apply<ops::matmul_integer>({input(node, 3), input(node, 2), input(node, 5)});
  const auto scale = [&](size_t i) { return input(node, i).cast(DataType::FLOAT32); };
  // A vector of scales for the left side runs down its rows.
  const Term left = scale(1).reshape({scale(1).size(0), scale(1).sizes(1, -1), 1});
  const Term scaled = (sums.cast(DataType::FLOAT32) * (left * scale(4) / scale(6))).reshape({sums.sizes()});
  scaled.apply<ops::quantize_linear>({scaled.scalar(1), input(node, 7)}).output();
}

constexpr Translator kTranslators[] = {
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", dynamicQuantize},
    {"MatMulInteger", direct<ops::matmul_integer>, 10},
    {"QLinearMatMul", quantizedMatMul},
    {"QuantizeLinear", quantize},
    {"com.microsoft.DequantizeLinear", dequantize},
    {"com.microsoft.QuantizeLinear", quantize},
};

}  // namespace

std::span<const Translator> quantizationTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
