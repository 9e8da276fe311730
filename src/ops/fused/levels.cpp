#include "ops/fused/levels.h"

#include "ops/common/rules.h"

namespace sd::ops {

const OpDef map_levels::kDef{
    .name = "map_levels",
    .summary = "x, table: the table's entry for each byte of x",
    .minInputs = 2,
    .maxInputs = 2,
    .infer =
        [](const OpCall& call) {
          return TensorTypes{{call.input(1).dtype, inputOfType(call, 0, call.args.d(0, DataType::UINT8)).shape}};
        },
    .reference =
        [](const OpCall&, const ReferenceArrays& arrays) {
          const std::byte* table = arrays.inputs[1].buffer();
          std::ranges::transform(std::span(arrays.inputs[0].buffer(), arrays.inputs[0].lengthOf()),
                                 arrays.outputs[0].buffer(),
                                 [&](std::byte level) { return table[std::to_integer<size_t>(level)]; });
        },
    .outputOrder = orderOfFirstInput,
};

CombineArgs CombineArgs::from(const OpArgs& args) {
  const auto grid = [&](size_t i) {
    return Grid{args.d(i, DataType::UINT8), static_cast<float>(args.t(i)), static_cast<int>(args.i(i))};
  };
  return {args.b(0, false), {grid(0), grid(1), grid(2)}};
}

OpArgs CombineArgs::encode() const {
  OpArgs args{.bArgs = {multiplies}};
  for (const auto& [type, scale, zero] : grids) {
    args.dArgs.push_back(type);
    args.tArgs.push_back(scale);
    args.iArgs.push_back(zero);
  }
  return args;
}

const OpDef combine_levels::kDef{
    .name = "combine_levels",
    .summary = "x, y: the quantized sum or product of two quantized arrays",
    .minInputs = 2,
    .maxInputs = 2,
    .infer =
        [](const OpCall& call) {
          const auto [x, y, result] = CombineArgs::from(call.args).grids;
          return TensorTypes{
              {result.type, broadcastShapes(inputOfType(call, 0, x.type).shape, inputOfType(call, 1, y.type).shape)}};
        },
    .outputOrder = orderOfWidestInput,
};

}  // namespace sd::ops
