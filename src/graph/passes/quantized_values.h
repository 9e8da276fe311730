#pragma once

#include "graph/rewriter.h"
#include "ops/declarable/quantized.h"

// What the passes on quantized graphs share.
namespace sd::graph {

/// The constant parameters of a node that quantizes f32 to 8 bits, or that undoes it.
struct Quantization {
  /// The node's input 0.
  ValueId source;
  ValueId scale;
  /// May be kNoValue.
  ValueId zero;
  DataType type;
  /// Empty if there is one scale and one zero point.
  std::optional<int64_t> axis;

  /// `op` is quantize_linear or dequantize_linear. Empty if `node` is null, another op, or of other types.
  static std::optional<Quantization> of(const Rewriter& graph, const ops::OpDef& op, const Node* node);
  /// For the node that makes `value`, if it dequantizes.
  static std::optional<Quantization> behind(const Rewriter& graph, ValueId value) {
    return of(graph, ops::dequantize_linear::kDef, graph.producer(value));
  }

  /// Whether both have one and the same positive scale and zero point.
  bool equals(const Rewriter& graph, const Quantization& other) const;
  bool hasOnePositiveScale(const Rewriter& graph) const;
};

/// Turns convolutions, matmuls and average pools of dequantized values into quantized layers with f32 results.
void findQuantizedLayers(Rewriter& graph);
/// Quantizes before elements are moved or max-pooled rather than after, and drops quantizing that undoes dequantizing.
void hoistQuantizing(Rewriter& graph);
/// Gives a quantized layer the scale, bias, addend, activation and quantizing that follow it.
void fuseLayerEpilogues(Rewriter& graph);
/// Turns elementwise work from one 8-bit value to another into a lookup, and a sum or product of two into one pass.
void fuseLevelArithmetic(Rewriter& graph);

}  // namespace sd::graph
