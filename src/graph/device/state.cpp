#include "graph/device/state.h"

#include "graph/device/plan.h"

namespace sd::graph {

using vulkan::Buffer;

std::span<vulkan::Recording> DeviceState::prepare(const std::shared_ptr<const DevicePlan>& plan, bool isTimed) {
  const auto reserve = [&](std::unique_ptr<Buffer>& buffer, int64_t bytes, Buffer::Side side) {
    if (buffer && buffer->bytes() >= bytes) return;
    // Growing undoes every recording, so shapes that creep upwards must not do it each time.
    if (buffer) bytes = std::max(bytes, buffer->bytes() * 5 / 4);
    recorded_.clear();
    buffer.reset();
    buffer = std::make_unique<Buffer>(bytes, side);
  };
  reserve(arena_, plan->arenaBytes, Buffer::Side::Device);
  reserve(staging_, plan->stagingBytes, Buffer::Side::Host);
  if (const auto found = recorded_.find(plan); found != recorded_.end() && found->second.isTimed == isTimed) {
    return found->second.segments;
  }
  std::erase_if(recorded_, [](const auto& entry) { return entry.first.expired(); });
  Recorded made{isTimed};
  for (const DevicePlan::Segment& segment : plan->segments) {
    made.segments.push_back(segment.commands.record(*arena_, *staging_, isTimed));
  }
  return (recorded_[plan] = std::move(made)).segments;
}

}  // namespace sd::graph
