#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

/// Serves a narrow element type with the kernel that `bind` gives for `wide`, casting arrays through scratch memory, so
/// results round or wrap only once, at the end. Masks and indices stay as they are.
Binding bindWidened(BindContext& context, DataType wide, Binding (*bind)(BindContext&));

/// The same for an op whose input 1 holds indices, which `bind` then sees as i64.
Binding bindWithWideIndices(BindContext& context, Binding (*bind)(BindContext&));

/// kBind, extended to f16 and bf16 by way of f32, and where it declines 8- and 16-bit integers, by way of i32.
template <Binding (*kBind)(BindContext&)>
Binding withNarrowTypes(BindContext& context) {
  const DataType type = context.input(0).dtype;
  if (type == DataType::HALF || type == DataType::BFLOAT16) return bindWidened(context, DataType::FLOAT32, kBind);
  Binding binding = kBind(context);
  const bool widens = std::holds_alternative<Declined>(binding) && isInteger(type) && sizeOf(type) < 4;
  return widens ? bindWidened(context, DataType::INT32, kBind) : binding;
}

}  // namespace sd::cpu
