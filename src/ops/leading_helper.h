#pragma once

#include "ops/declarable/kernel.h"

namespace sd::ops {

/// The name of the helper to ask first about this call when the user forces none; empty for the usual order.
/// The helpers' layer defines this.
std::string_view leadingHelper(const OpCall& call);

}  // namespace sd::ops
