#pragma once

#include <span>
#include <string_view>

#include "ops/declarable/op_def.h"

namespace sd::ops {

/// Every op, sorted by name.
std::span<const OpDef* const> allOps();
/// Null if there is no such op.
const OpDef* findOp(std::string_view name);
/// Throws if there is no such op.
const OpDef& opNamed(std::string_view name);

}  // namespace sd::ops
