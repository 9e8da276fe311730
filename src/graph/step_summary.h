#pragma once

#include "graph/plan_summary.h"
#include "graph/schedule.h"

namespace sd::graph {

StepSummary summarize(const Program& program, const Schedule& schedule, const Schedule::Task& task,
                      const ops::Kernel& kernel, std::span<const ops::Refusal> refusals);

}  // namespace sd::graph
