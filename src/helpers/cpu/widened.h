#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

/// Serves a narrow element type with the kernel that `bind` gives for `wide`, casting every array through scratch
/// memory. Worth it for ops that do much arithmetic per element; they then round only once, at the end.
Binding bindWidened(BindContext& context, DataType wide, Binding (*bind)(BindContext&));

}  // namespace sd::cpu
