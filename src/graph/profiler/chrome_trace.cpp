#include <nlohmann/json.hpp>

#include "graph/profiler/report.h"

namespace sd::graph {
namespace {

using Json = nlohmann::json;
enum Track { kLoad = 1, kRun = 2 };

Json trackName(Track track, const char* name) {
  return {{"ph", "M"}, {"pid", 1}, {"tid", track}, {"name", "thread_name"}, {"args", {{"name", name}}}};
}

Json span(Track track, const std::string& name, double start, double seconds) {
  return {{"ph", "X"}, {"pid", 1}, {"tid", track}, {"name", name}, {"ts", start * 1e6}, {"dur", seconds * 1e6}};
}

}  // namespace

std::string toChromeTrace(const Profile& profile) {
  Json events = Json::array({trackName(kLoad, "load"), trackName(kRun, "run")});
  double loaded = 0;
  for (const LoadPhase& phase : profile.loadPhases) {
    events.push_back(span(kLoad, phase.name, loaded, phase.seconds));
    loaded += phase.seconds;
  }
  for (const StepProfile& step : profile.steps) {
    Json event = span(kRun, step.node, loaded + step.startSeconds, step.endSeconds - step.startSeconds);
    event["cat"] = step.kernel;
    event["args"] = {{"op", step.op},
                     {"fused", step.fused},
                     {"shapes", shapesOf(step)},
                     {"declined", step.refusals},
                     {"flops", step.flops},
                     {"bytes", step.bytes},
                     {"median_us", step.medianSeconds * 1e6},
                     {"floor_us", step.floorSeconds * 1e6}};
    events.push_back(std::move(event));
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace sd::graph
