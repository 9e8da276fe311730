#pragma once

#include "helpers/vulkan/kernel.h"

namespace sd::vulkan {

/// Bytes of a run's arena or staging buffer, which are known only when a list is recorded, or of a constant.
struct Region {
  enum class Space : uint8_t { Arena, Staging, Constant };
  Space space = Space::Arena;
  int64_t offset = 0;
  int64_t bytes = 0;
  const Buffer* constant = nullptr;
};

/// The work of one submit, with a barrier wherever a command touches what an earlier one may still be using.
class CommandList {
 public:
  /// `locate` gives the start of an operand's memory. `step` is the caller's number for the command.
  void addDispatch(const Dispatch& dispatch, FunctionRef<Region(const Array&)> locate, size_t step);
  void addTransfer(const Region& from, const Region& to);
  /// Gets the pipelines for all lists at once, before any is recorded.
  static void compile(std::span<CommandList* const> lists);

  bool isEmpty() const { return entries_.empty(); }
  int64_t dispatches() const;
  int64_t barriers() const;

  /// If `isTimed`, each command runs alone between timestamps.
  Recording record(const Buffer& arena, const Buffer& staging, bool isTimed) const;
  /// Adds the seconds of each dispatch in the latest run of a timed recording to those of its step.
  void addTimes(const Recording& recording, std::span<double> stepSeconds) const;

 private:
  struct Entry {
    driver::Command command;
    /// The first is written.
    std::array<Region, driver::kSlots> regions;
    PipelineKey key;
    size_t step = 0;
    bool followsBarrier = false;
  };
  void add(Entry entry);

  std::vector<Entry> entries_;
  std::vector<Pipeline> pipelines_;
  /// The first entry after the latest barrier.
  size_t unfenced_ = 0;
};

}  // namespace sd::vulkan
