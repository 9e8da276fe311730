#pragma once

#include "formats/ncnn/layer_reader.h"

// The functions that elementwise layers, fused activations and expressions share.
namespace sd::formats::ncnn {

struct UnaryFunction {
  /// As expressions spell it.
  std::string_view name;
  Term (*apply)(Term);
};
/// In the order of UnaryOp's numbers.
std::span<const UnaryFunction> unaryFunctions();

struct BinaryFunction {
  std::string_view name;
  Term (*apply)(Term, Term);
};
/// In the order of BinaryOp's numbers. Those with swapped operands have no name.
std::span<const BinaryFunction> binaryFunctions();

Term mish(Term x);

/// Applies the activation whose type is parameter `id`, and whose arguments are the next parameter.
Blob activated(const LayerReader& layer, const Blob& blob, int id = 9);

/// The list of expressions in parameter `id`, such as "+(*(0w,2),1),-1", each as a vector of one integer.
std::vector<Term> evaluateExpressions(const LayerReader& layer, int id);

}  // namespace sd::formats::ncnn
