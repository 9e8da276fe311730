#pragma once

#include "ops/bound_call.h"

namespace sd::ops {

/// Whether no kernel can be bound for the call: the op sizes its outputs as it runs, or objects are involved.
inline bool isUnbound(const BoundCall::Request& request) {
  if (request.def.compute != nullptr) return true;
  for (const NDArray* input : request.inputs) {
    if (input != nullptr && isObject(input->dataType())) return true;
  }
  return request.def.elements == ElementUse::Any && givesObjects(request.def, request.args);
}

/// Runs such a call, and copies the results into its outputs if it has any.
std::vector<NDArray> runUnbound(const BoundCall::Request& request);

}  // namespace sd::ops
