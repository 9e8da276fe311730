#include "helpers/cpu/conv/window_stage.h"

#include "helpers/cpu/conv/conv_layout.h"
#include "helpers/cpu/words/layer.h"
#include "helpers/cpu_helper.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized_layer.h"

namespace sd::cpu {
namespace {

using ops::ConvArgs;

// Files a band's packed weights under the chain's own input.
class StagePacker final : public ops::WeightPacker {
 public:
  StagePacker(BindContext& chain, size_t input) : chain_(chain), input_(input) {}

  std::shared_ptr<const std::byte> pack(const NDArray& /*source*/, std::string_view recipe, int64_t bytes,
                                        Fill fill) override {
    return chain_.pack(input_, recipe, bytes, fill);
  }

 private:
  BindContext& chain_;
  size_t input_;
};

}  // namespace

WindowStage::WindowStage(const BindContext& chain, const ops::WindowChainArgs::Stage& stage, const TensorDesc& input,
                         size_t firstInput)
    : stage_(stage), input_(input), firstInput_(firstInput) {
  const SmallVector<ops::Operand> operands = ops::stageOperands(chain.call(), input, firstInput, stage.inputCount);
  const ops::OpCall call{*stage.op, stage.args, operands};
  bool channelsLast = false;
  if (ops::isConvolution(*stage.op)) {
    const auto problem = ops::ConvProblem::from(call);
    window_ = problem.window;
    channelsLast = problem.channelsLast;
    winogradApplies_ = !isDepthwise(problem) && !hasSmallGroups(problem, chain.isa()) && winogradApplies(problem);
    flops_ = problem.flops();
    weightBytes_ = problem.weights.bytes();
    // Winograd's rounding depends on where its tiles start.
    sliceable_ =
        chain.isConstant(firstInput) && problem.algorithm == ops::ConvAlgorithm::Auto &&
        (!winogradApplies_ || !(allowsBf16(chain) && ops::gainsFromBf16(problem) ? halfWinogradPays(problem)
                                                                                 : winogradPays(problem, chain.isa())));
  } else {
    const auto problem = ops::PoolProblem::from(call);
    window_ = problem.window;
    channelsLast = problem.channelsLast;
    sliceable_ = true;
  }
  rowAxis_ = channelsLast ? 1 : 2;
  output_ = TensorDesc::dense(ops::inferOutputs(call)[0], channelsLast ? axisOrder(4) : channelsLastOrder(4));
  // Every window must meet a row of the input, and explicit padding cannot be negative.
  const auto& [depth, height, width] = window_;
  sliceable_ = sliceable_ && height.dilation == 1 && std::max(height.padBefore, height.padAfter) < height.kernel &&
               std::min({height.padBefore, width.padBefore, width.padAfter}) >= 0;
}

blas::Range WindowStage::sourceRows(blas::Range rows) const {
  const ops::WindowAxis& height = window_[1];
  return {std::max<int64_t>(height.source(rows.begin, 0), 0),
          std::min(height.source(rows.end - 1, height.kernel), height.input)};
}

std::array<int64_t, 3> WindowStage::formOf(blas::Range rows) const {
  const blas::Range source = sourceRows(rows);
  const ops::WindowAxis& height = window_[1];
  return {rows.size(), source.begin - height.source(rows.begin, 0),
          height.source(rows.end - 1, height.kernel) - source.end};
}

std::optional<Kernel> WindowStage::bindBand(BindContext& chain, blas::Range rows) const {
  const auto bandOf = [&](TensorDesc image, int64_t count) {
    image.shape[0] = 1;
    image.shape[rowAxis_] = count;
    return image;
  };
  const auto encodeBand = [&](auto args) {
    args.padding = ops::PaddingMode::Explicit;
    args.window = window_;
    args.window[1].padBefore = formOf(rows)[1];
    args.window[1].padAfter = formOf(rows)[2];
    return args.encode(*stage_.op);
  };
  const TensorDesc input = bandOf(input_, sourceRows(rows).size());
  const TensorDesc output = bandOf(output_, rows.size());
  SmallVector<ops::Operand> operands = ops::stageOperands(chain.call(), input, firstInput_, stage_.inputCount);
  TensorDesc residual;
  ops::OpArgs args;
  if (ops::isConvolution(*stage_.op)) {
    ConvArgs conv = ConvArgs::from(*stage_.op, stage_.args);
    if (winogradApplies_) conv.algorithm = ops::ConvAlgorithm::Indirect;
    args = encodeBand(conv);
    if (operands.size() > ConvArgs::kResidual && operands[ConvArgs::kResidual].desc != nullptr) {
      residual = bandOf(*operands[ConvArgs::kResidual].desc, rows.size());
      operands[ConvArgs::kResidual] = {&residual};
    }
  } else {
    args = encodeBand(ops::PoolArgs::from(*stage_.op, stage_.args));
  }
  const ops::OpCall call{*stage_.op, args, operands};
  const ops::KernelOptions options{.threads = 1, .isa = chain.isa(), .precision = chain.options().precision};
  StagePacker packer(chain, firstInput_);
  BindContext context(call, {&output, 1}, options, &packer);
  Binding binding = helper().bind(context);
  if (std::holds_alternative<Declined>(binding)) return std::nullopt;
  return context.complete(std::get<Kernel>(std::move(binding)));
}

}  // namespace sd::cpu
