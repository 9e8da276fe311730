#pragma once

#include <map>

#include "helpers/vulkan/gpu.h"

namespace sd::graph {

struct DevicePlan;

/// What one run writes on the device and beside it, and the plans that have been recorded for that memory.
class DeviceState {
 public:
  /// Makes the buffers large enough, and gives a recording for each of the plan's segments.
  std::span<vulkan::Recording> prepare(const std::shared_ptr<const DevicePlan>& plan, bool isTimed);

  const vulkan::Buffer& arena() const { return *arena_; }
  const vulkan::Buffer& staging() const { return *staging_; }
  int64_t bytes() const { return (arena_ ? arena_->bytes() : 0) + (staging_ ? staging_->bytes() : 0); }

 private:
  struct Recorded {
    bool isTimed = false;
    std::vector<vulkan::Recording> segments;
  };

  std::unique_ptr<vulkan::Buffer> arena_;
  std::unique_ptr<vulkan::Buffer> staging_;
  std::map<std::weak_ptr<const DevicePlan>, Recorded, std::owner_less<>> recorded_;
};

}  // namespace sd::graph
