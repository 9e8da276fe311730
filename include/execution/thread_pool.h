#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "array/function_ref.h"

namespace sd {

/// The process's one set of worker threads. Any thread may use it at any time, even from inside a task.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;
  /// `slot` is below the call's thread count and is used by one thread at a time, so it can index scratch memory.
  using Task = FunctionRef<void(int64_t task, int slot)>;

  static ThreadPool& instance();

  /// The default thread count, the caller included: SPINDLE_THREADS, or else usableCpuCount().
  int size() const { return size_; }
  /// `threads`, or size() for 0. Throws outside [0, kMaxThreads].
  int resolve(int threads) const;

  /// Runs tasks 0 to count - 1 on the caller and on up to threads - 1 idle workers, and rethrows the first exception.
  /// Slot s starts on the s-th share of the tasks, in order, so successive calls find their data in the same core's
  /// cache; a slot that finishes early takes tasks from the end of another's share.
  void parallelFor(int64_t count, int threads, Task task);

  /// Marks this thread as busy computing, so that callers and workers together don't outnumber the cores.
  class Caller {
   public:
    Caller() { instance().callers_.fetch_add(1, std::memory_order_relaxed); }
    ~Caller() { instance().callers_.fetch_sub(1, std::memory_order_relaxed); }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
  };

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

 private:
  class Worker;

  ThreadPool();
  ~ThreadPool();
  static Worker& worker(int index);

  int size_;
  alignas(64) std::atomic<int> callers_{0};
};

/// ThreadPool::parallelFor(), with no cost for work that needs one thread.
template <typename Task>
void parallelFor(int64_t count, int threads, const Task& task) {
  if (count > 1 && threads > 1) return ThreadPool::instance().parallelFor(count, threads, task);
  for (int64_t i = 0; i < count; ++i) task(i, 0);
}

/// Cuts [0, count) into a few ranges per thread, of about `grain` items or more, and calls body(begin, end, slot).
template <typename Body>
void parallelRanges(int64_t count, int64_t grain, int threads, const Body& body) {
  if (count <= 0) return;
  if (threads == 1 || count < 2 * grain) return body(int64_t{0}, count, 0);
  constexpr int64_t kRangesPerThread = 4;
  int64_t ranges = grain > 1 ? count / grain : count;
  if (ranges > threads) ranges = threads * (ranges / threads < kRangesPerThread ? ranges / threads : kRangesPerThread);
  parallelFor(ranges, threads, [&](int64_t i, int slot) { body(count * i / ranges, count * (i + 1) / ranges, slot); });
}

/// Runs `parts` tasks for each of `groups`, as body(group, part, slot, fresh). `fresh` says that the slot's last task
/// was not of this group, so whatever a group's tasks share in the slot's scratch memory must be made again.
template <typename Body>
void parallelForShared(int64_t groups, int64_t parts, int threads, const Body& body) {
  struct alignas(64) {
    int64_t group;
  } held[ThreadPool::kMaxThreads];
  for (int slot = 0; slot < threads; ++slot) held[slot].group = -1;
  parallelFor(groups * parts, threads, [&](int64_t task, int slot) {
    const bool fresh = held[slot].group != task / parts;
    held[slot].group = task / parts;
    body(task / parts, task % parts, slot, fresh);
  });
}

/// The smaller of the affinity mask and the cgroup's CPU quota, rounded up. `root` is where /proc and /sys are found.
int usableCpuCount(const std::string& root = "");

}  // namespace sd
