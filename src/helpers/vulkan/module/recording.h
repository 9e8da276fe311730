#pragma once

#include <vector>

#include "helpers/vulkan/module/context.h"

namespace sd::vulkan::driver {

/// A command buffer with all that it needs. It has pools of its own, so that threads share nothing but the queue.
struct Recording {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void record(List<Command> commands);
  void submit(List<Transfer> before, List<Transfer> after, const Buffer& shared);
  void readTimestamps(double* seconds) const;

 private:
  /// The transfers at one end, which are recorded again only when they change.
  struct Edge {
    VkCommandBuffer commands{};
    std::vector<int64_t> key;
  };

  void createPools(uint32_t dispatches);
  void dispatch(const Command& command) const;
  void recordEdge(Edge& edge, List<Transfer> transfers);

  VkCommandPool commandPool_{};
  VkDescriptorPool descriptorPool_{};
  VkQueryPool queryPool_{};
  VkFence fence_{};
  VkCommandBuffer body_{};
  Edge before_;
  Edge after_;
  uint32_t timestamps_ = 0;
};

}  // namespace sd::vulkan::driver
