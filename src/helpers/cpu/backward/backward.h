#pragma once

#include "helpers/cpu/kernel_table.h"

// The kernels of training. All take f32 only.
namespace sd::cpu {

Binding bindBatchNormTraining(BindContext& context);
Binding bindBatchNormGradient(BindContext& context);
Binding bindConvInputGradient(BindContext& context);
Binding bindConvWeightGradient(BindContext& context);
Binding bindPoolGradient(BindContext& context);
Binding bindResizeGradient(BindContext& context);
Binding bindViewGradient(BindContext& context);
Binding bindRecurrentGradient(BindContext& context);

/// Has the first `inputs` inputs and output 0 made dense in this order.
inline void requireOrder(BindContext& context, size_t inputs, const AxisOrder& order) {
  for (size_t i = 0; i < inputs; ++i) context.requireInput(i, denseStrides(context.input(i).shape, order));
  context.requireOutput(0, denseStrides(context.output().shape, order));
}

inline AxisOrder channelsInnermostOrder(int rank, bool channelsLast) {
  return channelsLast ? axisOrder(rank) : channelsLastOrder(rank);
}

inline constexpr int64_t kFloatSize = sizeof(float);

}  // namespace sd::cpu
