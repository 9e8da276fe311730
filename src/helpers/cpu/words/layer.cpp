#include "helpers/cpu/words/layer.h"

#include "helpers/cpu/conv/conv_layout.h"
#include "helpers/cpu/words/layer_layout.h"
#include "ops/declarable/matmul.h"

namespace sd::cpu {
namespace {

using ops::LayerArgs;
using ops::MatmulArgs;

Kernel bindDense(BindContext& context, const LayerLayout& layout) {
  const bool isWinograd = !layout.hasBytes() && halfWinogradPays(layout.problem);
  return isWinograd ? bindHalfWinograd(context, layout) : bindWordGemm(context, layout);
}

Binding bindLayer(BindContext& context) {
  const auto problem = ops::LayerProblem::from(context.call());
  const std::optional<LayerLayout> layout = LayerLayout::of(context, problem, LayerArgs::kBias, LayerArgs::kAddend);
  if (!layout) return Declined{"the addend repeats along some axes of the rows"};
  const bool hasOwnColumns = layout->hasBytes() && problem.groups > 1 && isDepthwise(problem);
  const std::optional<std::vector<int>> zeros = hasOwnColumns ? layout->knownWeightZeros(context) : std::nullopt;
  Kernel kernel = zeros ? bindByteDepthwise(context, *layout, *zeros) : bindDense(context, *layout);
  kernel.inPlaceInputs = 1U << LayerArgs::kAddend;
  return kernel;
}

bool isLayer(const ops::OpCall& call) {
  if (&call.def != &ops::matmul::kDef) return LayerArgs::canWrap(call.def);
  const MatmulArgs args = MatmulArgs::from(call.args);
  const TensorDesc& y = call.input(MatmulArgs::kY);
  if (y.rank() != 2 || args.transposeX || args.transposeResult) return false;
  if (call.has(MatmulArgs::kAddend) && args.beta == 0) return false;
  return !call.has(MatmulArgs::kBias) || call.input(MatmulArgs::kBias).shape == Shape{y.shape[args.transposeY ? 0 : 1]};
}

}  // namespace

bool allowsBf16(const BindContext& context) {
  return context.options().precision == Precision::BF16 && words::multipliesHalves(context.isa());
}

std::optional<Kernel> bindInBf16(BindContext& context) {
  const ops::OpCall& call = context.call();
  if (!allowsBf16(context) || !context.isConstant(LayerArgs::kWeights) || !isLayer(call)) return std::nullopt;
  const auto problem = ops::LayerProblem::of(call.def, call.args, call.input(0), call.input(1));
  if (!ops::gainsFromBf16(problem)) return std::nullopt;
  const size_t addend = problem.isMatmul ? size_t{MatmulArgs::kAddend} : LayerArgs::kAddend;
  const size_t bias = problem.isMatmul ? size_t{MatmulArgs::kBias} : LayerArgs::kBias;
  const std::optional<LayerLayout> layout = LayerLayout::of(context, problem, bias, addend);
  if (!layout) return std::nullopt;
  Kernel kernel = bindDense(context, *layout);
  kernel.inPlaceInputs = 1U << addend;
  return kernel;
}

void addLayerKernels(KernelTable& table) { table[&ops::quantized_layer::kDef] = bindLayer; }

}  // namespace sd::cpu
