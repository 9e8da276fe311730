#include "graph/arena_layout.h"

#include <algorithm>

#include "array/error.h"
#include "array/memory.h"
#include "array/shape.h"

namespace sd::graph {
namespace {

// Keeps planning linear in time. Real models have fewer than ten holes at once.
constexpr size_t kMaxHoles = 128;
constexpr int64_t kMaxArenaBytes = int64_t{1} << 60;

}  // namespace

int64_t ArenaLayout::take(int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = roundUp(bytes, kCacheLineBytes);
  // The newest hole is the likeliest to be in cache, so an older one must fit twice as tightly to be preferred.
  auto best = holes_.end();
  for (auto hole = holes_.end(); hole != holes_.begin();) {
    --hole;
    if (hole->bytes >= bytes && (best == holes_.end() || 2 * hole->bytes <= best->bytes)) best = hole;
  }
  if (best == holes_.end()) {
    best = std::ranges::find(holes_, end_, [](const Hole& hole) { return hole.offset + hole.bytes; });
    if (best == holes_.end()) best = holes_.insert(best, {end_, 0});
    best->bytes = bytes;
    end_ = best->offset + bytes;
    if (end_ > kMaxArenaBytes) throw Error(ErrorKind::OutOfMemory, formatText("cannot allocate {} bytes", end_));
  }
  // Taking the far end of a hole at the top leaves the rest beside lower holes, so chains alternate between two ends.
  const bool fromTop = best->offset > 0 && best->offset + best->bytes == end_;
  best->bytes -= bytes;
  const int64_t offset = fromTop ? best->offset + best->bytes : best->offset;
  if (!fromTop) best->offset += bytes;
  if (best->bytes == 0) holes_.erase(best);
  return offset;
}

void ArenaLayout::release(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  Hole merged{offset, roundUp(bytes, kCacheLineBytes)};
  std::erase_if(holes_, [&](const Hole& hole) {
    if (hole.offset + hole.bytes != merged.offset && hole.offset != merged.offset + merged.bytes) return false;
    merged = {std::min(hole.offset, merged.offset), hole.bytes + merged.bytes};
    return true;
  });
  if (holes_.size() == kMaxHoles) holes_.erase(std::ranges::min_element(holes_, {}, &Hole::bytes));
  holes_.push_back(merged);
}

}  // namespace sd::graph
