#include "graph/device/residence.h"

#include <utility>

namespace sd::graph {
namespace {

using vulkan::Region;

Region::Space otherThan(Region::Space space) {
  return space == Region::Space::Arena ? Region::Space::Staging : Region::Space::Arena;
}

// Whole blocks keep every offset aligned for a binding.
int64_t inBlocks(int64_t bytes) { return roundUp(bytes, vulkan::driver::kAlignment); }

}  // namespace

Residence::Residence(std::span<const int64_t> bytes) {
  for (const int64_t size : bytes) copies_.push_back({Copy{{.bytes = size}}, Copy{{.bytes = size}}});
}

Region Residence::take(Space space, int64_t bytes) {
  return {space, layouts_[indexOf(space)].take(inBlocks(bytes)), bytes};
}

void Residence::release(const Region& region) {
  layouts_[indexOf(region.space)].release(region.offset, inBlocks(region.bytes));
}

const Region& Residence::regionOf(int32_t buffer, Space space) {
  Copy& copy = copies_[buffer][indexOf(space)];
  if (!std::exchange(copy.isPlaced, true)) copy.region = take(space, copy.region.bytes);
  return copy.region;
}

void Residence::bring(int32_t buffer, Space space, vulkan::CommandList& commands) {
  const Region& target = regionOf(buffer, space);
  if (isCurrent(buffer, space) || !isCurrent(buffer, otherThan(space))) return;
  if (target.bytes > 0) commands.addTransfer(regionOf(buffer, otherThan(space)), target);
  markCurrent(buffer, space);
}

void Residence::markWritten(int32_t buffer, Space space) {
  markCurrent(buffer, space);
  copies_[buffer][indexOf(otherThan(space))].isCurrent = false;
}

void Residence::release(int32_t buffer) {
  for (Copy& copy : copies_[buffer]) {
    if (std::exchange(copy.isPlaced, false)) release(copy.region);
  }
}

}  // namespace sd::graph
