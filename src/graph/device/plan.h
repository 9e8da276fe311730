#pragma once

#include <deque>

#include "helpers/vulkan/command_list.h"

namespace sd::graph {

/// The device's part of a Plan. Arrays lie in an arena on the device, and in a staging buffer while the host needs
/// them.
struct DevicePlan {
  static constexpr int64_t kNowhere = -1;

  /// Where an input's bytes must be at the start, or a result's are at the end.
  struct Port {
    int64_t bytes = 0;
    /// From the first byte to the first element.
    int64_t origin = 0;
    int64_t inArena = kNowhere;
    /// Reserved even if the bytes only pass through.
    int64_t inStaging = kNowhere;
  };
  struct IndexCheck {
    size_t step;
    /// Of its vulkan::Fault, in the staging buffer.
    int64_t offset;
    int64_t length;
  };
  /// One submit, and then the steps that the CPU takes. Most plans are a single segment with none of those.
  struct Segment {
    vulkan::CommandList commands;
    std::vector<IndexCheck> checks;
    /// Positions in Plan::nodes. The CPU's steps are also in Plan::steps, in the same order.
    std::vector<size_t> deviceSteps;
    std::vector<size_t> cpuSteps;
  };

  std::vector<Port> inputs;
  std::vector<Port> results;
  std::deque<Segment> segments;
  bool readsInputsOnCpu = false;
  int64_t arenaBytes = 0;
  int64_t stagingBytes = 0;
  /// Of the CPU's scratch memory, in the staging buffer.
  int64_t scratchOffset = 0;
  /// All that the commands read besides the two buffers.
  std::vector<std::shared_ptr<const vulkan::Buffer>> constants;
};

}  // namespace sd::graph
