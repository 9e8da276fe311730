#include "helpers/cpu/conv/conv_layout.h"
#include "helpers/cpu/widened.h"
#include "helpers/cpu/words/layer.h"
#include "ops/declarable/registry.h"

namespace sd::cpu {
namespace {

using Algorithm = Kernel(BindContext&, ConvLayout);

// The choice must not depend on the thread count, because the algorithms round differently.
Algorithm* chooseAlgorithm(const ops::ConvProblem& problem, Isa isa) {
  if (problem.transposed) return bindTransposedConv;
  if (problem.algorithm == ops::ConvAlgorithm::Winograd && winogradApplies(problem)) return bindWinogradConv;
  if (problem.algorithm != ops::ConvAlgorithm::Auto) return bindIndirectConv;
  if (isDepthwise(problem) || hasSmallGroups(problem, isa)) return bindDepthwiseConv;
  return winogradApplies(problem) && winogradPays(problem, isa) ? bindWinogradConv : bindIndirectConv;
}

Binding bindConv(BindContext& context) {
  const DataType type = context.output().dtype;
  if (type == DataType::HALF || type == DataType::BFLOAT16) return bindWidened(context, DataType::FLOAT32, bindConv);
  if (type != DataType::FLOAT32) return Declined{"convolution kernels take f32, f16 and bf16"};
  const auto problem = ops::ConvProblem::from(context.call());
  if (chooseAlgorithm(problem, context.isa()) != bindDepthwiseConv) {
    if (std::optional<Kernel> lowered = bindInBf16(context)) return std::move(*lowered);
  }
  return bindFloatConv(context, problem);
}

}  // namespace

Kernel bindFloatConv(BindContext& context, const ops::ConvProblem& problem) {
  Kernel kernel = chooseAlgorithm(problem, context.isa())(context, ConvLayout(context, problem));
  kernel.flops = problem.flops();
  return kernel;
}

void addConvolutionKernels(KernelTable& table) {
  for (const ops::OpDef* op : ops::allOps()) {
    if (ops::isConvolution(*op)) table[op] = bindConv;
  }
}

}  // namespace sd::cpu
