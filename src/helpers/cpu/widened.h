#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

/// Serves a narrow element type with the kernel that `bind` gives for `wide`, casting arrays through scratch memory, so
/// results round only once, at the end. Arrays of another kind than input 0, such as masks and indices, stay as they
/// are.
Binding bindWidened(BindContext& context, DataType wide, Binding (*bind)(BindContext&));

/// The same for an op whose input 1 holds indices, which `bind` then sees as i64.
Binding bindWithWideIndices(BindContext& context, Binding (*bind)(BindContext&));

/// kBind, extended to f16 and bf16 by way of f32.
template <Binding (*kBind)(BindContext&)>
Binding withHalves(BindContext& context) {
  const DataType type = context.input(0).dtype;
  const bool half = type == DataType::HALF || type == DataType::BFLOAT16;
  return half ? bindWidened(context, DataType::FLOAT32, kBind) : kBind(context);
}

}  // namespace sd::cpu
