#pragma once

#include "graph/plan.h"
#include "graph/schedule.h"

namespace sd::graph {

/// Binds a schedule for the device of `weights`. Adds to `refused` the fused instructions that the device does not
/// take; the plan is then of no use.
void bindOnDevice(const Program& program, WeightStore& weights, const Schedule& schedule,
                  std::span<const ValueId> results, Plan& plan, PlanSummary* summary, Refused& refused);

}  // namespace sd::graph
