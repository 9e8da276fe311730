#pragma once

#include "graph/arena_layout.h"
#include "helpers/vulkan/command_list.h"

namespace sd::graph {

/// Follows a schedule's buffers between the device's arena and the host's staging buffer, as steps are added to a plan.
class Residence {
 public:
  using Space = vulkan::Region::Space;

  explicit Residence(std::span<const int64_t> bytes = {});

  /// Memory that belongs to no buffer.
  vulkan::Region take(Space space, int64_t bytes);
  void release(const vulkan::Region& region);
  int64_t bytes(Space space) const { return layouts_[indexOf(space)].bytes(); }

  /// The buffer's memory in a space, which is taken on first use.
  const vulkan::Region& regionOf(int32_t buffer, Space space);
  bool isCurrent(int32_t buffer, Space space) const { return copies_[buffer][indexOf(space)].isCurrent; }
  void markCurrent(int32_t buffer, Space space) { copies_[buffer][indexOf(space)].isCurrent = true; }
  /// Transfers the buffer if only the other space has its contents. Writers need that too, since they may write a part.
  void bring(int32_t buffer, Space space, vulkan::CommandList& commands);
  void markWritten(int32_t buffer, Space space);
  void release(int32_t buffer);

 private:
  struct Copy {
    vulkan::Region region;
    bool isPlaced = false;
    bool isCurrent = false;
  };
  static size_t indexOf(Space space) { return static_cast<size_t>(space); }

  std::array<ArenaLayout, 2> layouts_;
  std::vector<std::array<Copy, 2>> copies_;
};

}  // namespace sd::graph
