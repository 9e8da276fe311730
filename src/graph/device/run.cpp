#include "graph/device/run.h"

#include <cstring>

#include "graph/execution.h"
#include "graph/trace.h"
#include "ops/declarable/assembly.h"

namespace sd::graph {

using Port = DevicePlan::Port;

void DeviceRun::traceInto(Trace& trace, size_t firstRow) {
  trace_ = &trace;
  firstRow_ = firstRow;
}

void DeviceRun::fromHost(InputArrays inputs, std::span<const NDArray> results) {
  const std::span<vulkan::Recording> recordings = state_.prepare(plan_.device, trace_ != nullptr);
  const vulkan::Buffer& arena = state_.arena();
  const vulkan::Buffer& staging = state_.staging();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = device_.inputs[i];
    if (port.bytes == 0) continue;
    std::memcpy(staging.data() + port.inStaging, inputs[i]->buffer() - port.origin, port.bytes);
    if (port.inArena == DevicePlan::kNowhere) continue;
    before_.push_back({staging.range(port.inStaging, port.bytes), arena.range(port.inArena, port.bytes)});
  }
  for (const Port& port : device_.results) {
    if (port.bytes == 0 || port.inArena == DevicePlan::kNowhere) continue;
    after_.push_back({arena.range(port.inArena, port.bytes), staging.range(port.inStaging, port.bytes)});
  }
  runSegments(recordings);
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = device_.results[i];
    if (port.bytes > 0) std::memcpy(results[i].buffer() - port.origin, staging.data() + port.inStaging, port.bytes);
  }
}

void DeviceRun::fromDevice(std::span<const DeviceArray* const> inputs, std::span<const DeviceArray> results) {
  const std::span<vulkan::Recording> recordings = state_.prepare(plan_.device, false);
  const auto rangeOf = [&](const Port& port) {
    return port.inArena != DevicePlan::kNowhere ? state_.arena().range(port.inArena, port.bytes)
                                                : state_.staging().range(port.inStaging, port.bytes);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = device_.inputs[i];
    if (port.bytes > 0) before_.push_back({inputs[i]->buffer().range(0, port.bytes), rangeOf(port)});
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = device_.results[i];
    if (port.bytes > 0) after_.push_back({rangeOf(port), results[i].buffer().range(0, port.bytes)});
  }
  runSegments(recordings);
}

void DeviceRun::runSegments(std::span<vulkan::Recording> recordings) {
  std::vector<std::byte*> addresses = plan_.addresses;
  for (const Plan::Relative& address : plan_.inArena)
    addresses[address.entry] = state_.staging().data() + address.offset;
  auto kernel = plan_.steps.begin();
  for (size_t i = 0; i < recordings.size(); ++i) {
    submit(device_.segments[i], recordings[i]);
    for (const size_t step : device_.segments[i].cpuSteps) runOnCpu(step, *kernel++, addresses.data());
  }
}

void DeviceRun::submit(const DevicePlan::Segment& segment, vulkan::Recording& recording) {
  static const vulkan::Transfers kNone;
  const vulkan::Transfers& before = &segment == &device_.segments.front() ? before_ : kNone;
  const vulkan::Transfers& after = &segment == &device_.segments.back() ? after_ : kNone;
  if (before.empty() && segment.commands.isEmpty() && after.empty()) return;
  throwIfStopped(options_);
  std::byte* const staging = state_.staging().data();
  for (const DevicePlan::IndexCheck& check : segment.checks)
    std::memset(staging + check.offset, 0, sizeof(vulkan::Fault));
  double start = trace_ != nullptr ? trace_->now() : 0;
  recording.run(before, after, state_.staging());
  for (const auto& [step, offset, length] : segment.checks) {
    vulkan::Fault fault{};
    std::memcpy(&fault, staging + offset, sizeof(fault));
    try {
      if (fault.isSet != 0) ops::normalizeIndex(fault.index, length);
    } catch (const Error& error) {
      blame(step, error);
    }
  }
  if (trace_ == nullptr) return;
  std::vector<double> seconds(plan_.nodes.size());
  segment.commands.addTimes(recording, seconds);
  for (const size_t step : segment.deviceSteps) start = trace_->record(firstRow_ + step, start, start + seconds[step]);
}

void DeviceRun::runOnCpu(size_t step, const Plan::Step& kernel, std::byte* const* addresses) {
  throwIfStopped(options_);
  const double start = trace_ != nullptr ? trace_->now() : 0;
  try {
    kernel.run(
        {addresses + kernel.inputs, addresses + kernel.outputs, state_.staging().data() + device_.scratchOffset});
  } catch (const Error& error) {
    blame(step, error);
  }
  if (trace_ != nullptr) trace_->record(firstRow_ + step, start, trace_->now());
}

void DeviceRun::blame(size_t step, const Error& error) const {
  throw plan_.nodes[step] != nullptr ? error.within(toString(*plan_.nodes[step])) : error;
}

}  // namespace sd::graph
