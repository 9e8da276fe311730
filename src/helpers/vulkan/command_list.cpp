#include "helpers/vulkan/command_list.h"

namespace sd::vulkan {
namespace {

using Kind = driver::Command::Kind;

// Constants are never written.
bool meets(const Region& written, std::span<const Region> others) {
  return std::ranges::any_of(others, [&](const Region& other) {
    return other.space == written.space && other.offset < written.offset + written.bytes &&
           written.offset < other.offset + other.bytes;
  });
}

}  // namespace

void CommandList::addDispatch(const Dispatch& dispatch, FunctionRef<Region(const Array&)> locate, size_t step) {
  Entry entry{{.kind = Kind::Dispatch, .workgroups = dispatch.workgroups}, {}, dispatch.pipeline, step};
  for (int slot = 0; slot < driver::kSlots; ++slot) {
    // A slot that the shader does not use must hold something all the same.
    const Array& array = dispatch.operands[dispatch.operands[slot] ? slot : 1];
    Region& region = entry.regions[slot] = locate(array);
    const int64_t size = sizeOf(array.dtype);
    const int64_t first = region.offset + array.offset * size;
    const auto [begin, end] = array.byteRange();
    region.offset = (first + begin) / driver::kAlignment * driver::kAlignment;
    region.bytes = roundUp(first + end, 16) - region.offset;
    entry.command.origins[slot] = static_cast<int32_t>((first - region.offset) / size);
  }
  add(std::move(entry));
}

void CommandList::addTransfer(const Region& from, const Region& to) { add({{Kind::Transfer}, {to, from}}); }

void CommandList::add(Entry entry) {
  entry.followsBarrier = std::ranges::any_of(std::span(entries_).subspan(unfenced_), [&](const Entry& earlier) {
    return meets(earlier.regions[0], entry.regions) || meets(entry.regions[0], earlier.regions);
  });
  if (entry.followsBarrier) unfenced_ = entries_.size();
  entries_.push_back(std::move(entry));
}

void CommandList::compile(std::span<CommandList* const> lists) {
  std::vector<const PipelineKey*> keys;
  for (const CommandList* list : lists) {
    for (const Entry& entry : list->entries_) {
      if (entry.command.kind == Kind::Dispatch) keys.push_back(&entry.key);
    }
  }
  const std::vector<Pipeline> pipelines = obtainPipelines(keys);
  auto next = pipelines.begin();
  for (CommandList* list : lists) {
    for (Entry& entry : list->entries_) {
      if (entry.command.kind == Kind::Dispatch) entry.command.pipeline = list->pipelines_.emplace_back(*next++).get();
      entry.key = {};
    }
  }
}

int64_t CommandList::dispatches() const { return std::ssize(pipelines_); }
int64_t CommandList::barriers() const { return std::ranges::count_if(entries_, &Entry::followsBarrier); }

Recording CommandList::record(const Buffer& arena, const Buffer& staging, bool isTimed) const {
  std::vector<driver::Command> commands;
  if (isTimed) commands.push_back({Kind::Timestamp});
  for (const Entry& entry : entries_) {
    if (entry.followsBarrier || isTimed) commands.push_back({Kind::Barrier});
    std::ranges::transform(entry.regions, commands.emplace_back(entry.command).ranges, [&](const Region& region) {
      const std::array buffers{&arena, &staging, region.constant};
      return buffers[static_cast<size_t>(region.space)]->range(region.offset, region.bytes);
    });
    if (isTimed) commands.push_back({Kind::Timestamp});
  }
  return Recording(commands);
}

void CommandList::addTimes(const Recording& recording, std::span<double> stepSeconds) const {
  const std::vector<double> times = recording.timestamps();
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].command.kind == Kind::Dispatch) stepSeconds[entries_[i].step] += times[i + 1] - times[i];
  }
}

}  // namespace sd::vulkan
