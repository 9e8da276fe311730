#pragma once

#include "graph/device/plan.h"
#include "graph/device/state.h"
#include "graph/plan.h"

namespace sd::graph {

class Trace;

/// One run of a plan that has a DevicePlan.
class DeviceRun {
 public:
  DeviceRun(const Plan& plan, DeviceState& state, const RunOptions& options)
      : plan_(plan), device_(*plan.device), state_(state), options_(options) {}

  void traceInto(Trace& trace, size_t firstRow);

  /// Both fill the results that are new memory.
  void fromHost(InputArrays inputs, std::span<const NDArray> results);
  /// The plan must not read its inputs on the CPU.
  void fromDevice(std::span<const DeviceArray* const> inputs, std::span<const DeviceArray> results);

 private:
  void runSegments(std::span<vulkan::Recording> recordings);
  void submit(const DevicePlan::Segment& segment, vulkan::Recording& recording);
  void runOnCpu(size_t step, const Plan::Step& kernel, std::byte* const* addresses);
  [[noreturn]] void blame(size_t step, const Error& error) const;

  const Plan& plan_;
  const DevicePlan& device_;
  DeviceState& state_;
  const RunOptions& options_;
  Trace* trace_ = nullptr;
  size_t firstRow_ = 0;
  /// They go with the first submit and the last.
  vulkan::Transfers before_;
  vulkan::Transfers after_;
};

}  // namespace sd::graph
