#include "graph/passes/block_matmuls.h"

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/block_matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/quantized.h"

namespace sd::graph {
namespace {

using ops::BlockMatmulArgs;
using ops::MatmulArgs;
using ops::QuantizeArgs;
using enum BlockMatmulArgs::Input;

bool isBias(const Rewriter& graph, ValueId value, int64_t columns) {
  const TensorDesc* desc = graph.constantDesc(value);
  return desc != nullptr && desc->shape == Shape{columns};
}

// Whether a node dequantizes a constant matrix to f32, by parameters that have passed its shape rule.
bool dequantizesMatrix(const Rewriter& graph, const Node* node) {
  if (!isCall(node, ops::dequantize_linear::kDef, 2) && !isCall(node, ops::dequantize_linear::kDef, 3)) return false;
  const TensorType* result = graph.typeOf(node->outputs[0]);
  return result != nullptr && result->dtype == DataType::FLOAT32 && result->rank() == 2 &&
         std::ranges::all_of(node->inputs, [&](ValueId id) { return graph.constantDesc(id) != nullptr; }) &&
         ops::BlockMatmulProblem::holdsLevels(graph.constantDesc(node->inputs[QuantizeArgs::kX])->dtype) &&
         graph.constantDesc(node->inputs[QuantizeArgs::kScale])->dtype == DataType::FLOAT32;
}

void takeQuantizedWeights(Rewriter& graph, Node& matmul) {
  const auto product = MatmulArgs::from(matmul.args);
  if (product.transposeX || product.transposeResult || product.alpha != 1 ||
      inputOf(matmul, MatmulArgs::kAddend) != kNoValue || matmul.inputs.size() > MatmulArgs::kBias + 1) {
    return;
  }
  BlockMatmulArgs args{.depthFirst = !product.transposeY, .activation = product.activation};
  const Node* source = graph.producer(inputOf(matmul, MatmulArgs::kY));
  if (permutationOf(graph, source) == AxisOrder{1, 0}) {
    source = graph.producer(source->inputs[0]);
    args.depthFirst = !args.depthFirst;
  }
  if (!dequantizesMatrix(graph, source)) return;
  const Shape& shape = graph.constantDesc(source->inputs[QuantizeArgs::kX])->shape;
  const int depthAxis = args.depthFirst ? 0 : 1;
  args.depth = shape[depthAxis];
  const auto isOneValue = [&](ValueId id) { return graph.constantDesc(id)->length() == 1; };
  if (!std::ranges::all_of(std::span(source->inputs).subspan(QuantizeArgs::kScale), isOneValue)) {
    const auto quantization = QuantizeArgs::from(source->args);
    args.blockSize = quantization.blockSize;
    // Blocks must run along the depth, and a vector of scales across it.
    if ((normalizeAxis(quantization.axis, 2) == depthAxis) != (args.blockSize != 0)) return;
    if (args.blockSize < args.depth && args.blockSize % ops::kBlockSizeUnit != 0) return;
  }
  const ValueId bias = inputOf(matmul, MatmulArgs::kBias);
  if (bias != kNoValue && !isBias(graph, bias, shape[1 - depthAxis])) return;
  graph.change(matmul, ops::block_matmul::kDef,
               {matmul.inputs[MatmulArgs::kX], source->inputs[QuantizeArgs::kX], source->inputs[QuantizeArgs::kScale],
                inputOf(*source, QuantizeArgs::kZero), bias},
               args.encode());
}

// The block_matmul behind `value`, if it can still take more.
Node* openProduct(const Rewriter& graph, ValueId value) {
  Node* product = graph.soleUseOf(ops::block_matmul::kDef, value);
  return product != nullptr && !BlockMatmulArgs::from(product->args).activation ? product : nullptr;
}

bool takeTerm(Rewriter& graph, Node& sum, ValueId value, ValueId term) {
  Node* product = openProduct(graph, value);
  if (product == nullptr) return false;
  const TensorDesc* weights = graph.constantDesc(inputOf(*product, kWeights));
  const bool bias = weights != nullptr && weights->rank() == 2 &&
                    isBias(graph, term, weights->shape[BlockMatmulArgs::from(product->args).depthFirst ? 1 : 0]);
  const size_t input = bias ? kBias : kAddend;
  return inputOf(*product, input) == kNoValue &&
         graph.fuse({product, &sum}, *product->op, withInput(product->inputs, input, term), product->args) != nullptr;
}

void takeActivation(Rewriter& graph, Node& node, const Activation& activation) {
  Node* product = openProduct(graph, node.inputs[0]);
  if (product == nullptr) return;
  auto args = BlockMatmulArgs::from(product->args);
  args.activation = activation;
  graph.fuse({product, &node}, *product->op, product->inputs, args.encode());
}

}  // namespace

void fuseBlockMatmuls(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (node.op == &ops::matmul::kDef) {
      takeQuantizedWeights(graph, node);
    } else if (const std::optional<Activation> activation = activationOf(graph, node)) {
      takeActivation(graph, node, *activation);
    } else if (isCall(&node, ops::add::kDef, 2)) {
      eitherWay(node, [&](ValueId value, ValueId term) { return takeTerm(graph, node, value, term); });
    }
  });
  removeDeadCode(graph);
}

}  // namespace sd::graph
