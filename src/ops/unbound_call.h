#pragma once

#include "ops/bound_call.h"

namespace sd::ops {

/// Whether no kernel can be bound for the call: the op sizes its outputs as it runs, or objects are involved.
bool isUnbound(const BoundCall::Request& request);

/// Runs such a call, and copies the results into its outputs if it has any.
std::vector<NDArray> runUnbound(const BoundCall::Request& request);

}  // namespace sd::ops
