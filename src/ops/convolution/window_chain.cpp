#include "ops/declarable/window_chain.h"

#include <algorithm>

#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"

namespace sd::ops {
namespace {

constexpr const OpDef* kStageOps[] = {&conv2d::kDef, &depthwise_conv2d::kDef, &maxpool2d::kDef};

TensorDesc resultOf(const OpCall& call) {
  TensorDesc image = call.input(0);
  size_t next = 1;
  for (const auto& [op, args, inputCount] : WindowChainArgs::from(call.args).stages) {
    const SmallVector<Operand> operands = stageOperands(call, image, next, inputCount);
    const OpCall stage{*op, args, operands};
    image = preferredLayout(stage, inferOutputs(stage)[0]);
    next += inputCount;
  }
  return image;
}

}  // namespace

bool WindowChainArgs::canChain(const OpDef& op) { return std::ranges::count(kStageOps, &op) > 0; }

// Each stage is its op, its counts of inputs, integers and floats, and then its integers.
WindowChainArgs WindowChainArgs::from(const OpArgs& args) {
  WindowChainArgs chain;
  for (size_t i = 0, t = 0; i < args.iArgs.size();) {
    const auto op = static_cast<size_t>(args.i(i++));
    if (op >= std::size(kStageOps)) throw badArgument("{} names no kind of stage", op);
    Stage& stage = chain.stages.emplace_back(Stage{kStageOps[op], {}, static_cast<size_t>(args.i(i++))});
    const int64_t integers = args.i(i++);
    const int64_t floats = args.i(i++);
    for (int64_t k = 0; k < integers; ++k) stage.args.iArgs.push_back(args.i(i++));
    for (int64_t k = 0; k < floats; ++k) stage.args.tArgs.push_back(args.t(t++));
  }
  if (chain.stages.empty()) throw badArgument("there are no stages");
  return chain;
}

OpArgs WindowChainArgs::encode() const {
  OpArgs encoded;
  for (const auto& [op, args, inputCount] : stages) {
    const size_t header[] = {static_cast<size_t>(std::ranges::find(kStageOps, op) - kStageOps), inputCount,
                             args.iArgs.size(), args.tArgs.size()};
    encoded.iArgs.append(std::begin(header), std::end(header));
    encoded.iArgs.append(args.iArgs.begin(), args.iArgs.end());
    encoded.tArgs.append(args.tArgs.begin(), args.tArgs.end());
  }
  return encoded;
}

SmallVector<Operand> stageOperands(const OpCall& chain, const TensorDesc& image, size_t first, size_t count) {
  if (count > chain.inputs.size() - first)
    throw badArgument("the stages need more than {} inputs", chain.inputs.size());
  SmallVector<Operand> operands{{&image}};
  const std::span<const Operand> others = chain.inputs.subspan(first, count);
  operands.append(others.begin(), others.end());
  return operands;
}

const OpDef window_chain::kDef{
    .name = "window_chain",
    .summary = "x, the stages' other inputs: fused convolutions and max pools",
    .maxInputs = 32,
    .infer = [](const OpCall& call) { return TensorTypes{resultOf(call)}; },
    .outputOrder = [](const OpCall& call, const TensorType&) { return resultOf(call).memoryOrder(); },
};

}  // namespace sd::ops
