#include "execution/thread_pool.h"

#include <hwy/cache_control.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "array/error.h"
#include "execution/cpu_features.h"

namespace sd {
namespace {

// Outlasts the serial stretches inside a run; waking a sleeper takes about 50 us.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kSpinsPerCheck = 64;

struct Job;

// One thread's share of a job. Plain fields behind atomic_ref, so that unused seats cost no initialisation.
struct alignas(64) Seat {
  uint64_t range;  // the next task in the low half, the end in the high half
  Job* job;
  int worker;
  bool done;

  // The owner takes from the front and thieves from the back, which keeps each thread's tasks contiguous.
  int64_t take(bool front) {
    const std::atomic_ref<uint64_t> shared(range);
    uint64_t seen = shared.load(std::memory_order_relaxed);
    while (static_cast<uint32_t>(seen) < (seen >> 32)) {
      if (shared.compare_exchange_weak(seen, front ? seen + 1 : seen - (uint64_t{1} << 32),
                                       std::memory_order_relaxed)) {
        return static_cast<int64_t>(front ? static_cast<uint32_t>(seen) : (seen >> 32) - 1);
      }
    }
    return -1;
  }
};

struct Job {
  ThreadPool::Task task;
  Seat* seats;
  int seatCount;
  int capacity;  // how many threads may compute at once
  std::atomic<bool> failed{false};
  std::exception_ptr error;

  void work(int slot) noexcept {
    try {
      for (int i = 0; i < seatCount; ++i) {
        Seat& seat = seats[slot + i < seatCount ? slot + i : slot + i - seatCount];
        for (int64_t next; !failed.load(std::memory_order_relaxed) && (next = seat.take(i == 0)) >= 0;)
          task(next, slot);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

template <typename Condition>
void waitUntil(const Condition& condition) {
  // Yielding matters when the awaited thread has lost its core to this one.
  for (int64_t spins = 0; !condition(); ++spins) spins < 4096 ? hwy::Pause() : std::this_thread::yield();
}

int configuredSize() {
  const char* setting = std::getenv("SPINDLE_THREADS");
  if (setting == nullptr || *setting == 0) return std::min(usableCpuCount(), ThreadPool::kMaxThreads);
  const std::string_view text = setting;
  int threads = 0;
  if (std::from_chars(text.begin(), text.end(), threads).ptr != text.end() || threads < 1 ||
      threads > ThreadPool::kMaxThreads) {
    throw badArgument("SPINDLE_THREADS is '{}'; it must be a number from 1 to {}", text, ThreadPool::kMaxThreads);
  }
  return threads;
}

}  // namespace

// Trivially destructible, so that a thread which still runs a model while the process exits meets no freed memory.
class alignas(64) ThreadPool::Worker {
 public:
  // Returns false if the worker is serving somebody else.
  bool offer(Seat& seat) {
    uintptr_t seen = mailbox_.load(std::memory_order_relaxed);
    if (seen > kAsleep || !mailbox_.compare_exchange_strong(seen, reinterpret_cast<uintptr_t>(&seat))) return false;
    if (seen == kUnborn) start();
    if (seen != kIdle && started_) wakeElsewhere();
    return true;
  }

  // A worker that has not yet turned up is not waited for.
  void finish(Seat& seat) {
    const std::atomic_ref<bool> done(seat.done);
    auto offered = reinterpret_cast<uintptr_t>(&seat);
    if (mailbox_.load(std::memory_order_relaxed) == offered && mailbox_.compare_exchange_strong(offered, kIdle)) return;
    waitUntil([&] { return done.load(std::memory_order_acquire); });
  }

  void stop() {
    uintptr_t seen = kBusy;
    waitUntil([&] {
      seen = mailbox_.load();
      return seen <= kAsleep && mailbox_.compare_exchange_strong(seen, kStopped);
    });
    if (!started_) return;
    wake();
    pthread_join(thread_, nullptr);
  }

  // The child of a fork has none of its parent's threads.
  void forget() {
    mailbox_ = kUnborn;
    started_ = false;
  }

 private:
  // Any other value is the address of an offered seat.
  static constexpr uintptr_t kUnborn = 0, kIdle = 1, kAsleep = 2, kBusy = 3, kStopped = 4;

  // If the system has no thread to spare, callers take their offers back and do the work themselves.
  void start() {
    const auto entry = [](void* self) -> void* {
      static_cast<Worker*>(self)->serve();
      return nullptr;
    };
    started_ = pthread_create(&thread_, nullptr, entry, this) == 0;
  }

  // Linux often queues a woken thread behind its waker although another core is idle, and can then take 100 ms to move
  // it. The worker is barred from this core just while the scheduler places it.
  void wakeElsewhere() {
    static std::mutex mutex;
    const std::unique_lock lock(mutex, std::try_to_lock);
    cpu_set_t allowed;
    if (!lock || pthread_getaffinity_np(thread_, sizeof(allowed), &allowed) != 0) return wake();
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    pthread_setaffinity_np(thread_, sizeof(others), &others);
    wake();
    pthread_setaffinity_np(thread_, sizeof(allowed), &allowed);
  }

  void wake() {
    wakeUps_.fetch_add(1);
    wakeUps_.notify_one();
  }

  void serve() {
    pthread_setname_np(pthread_self(), "spindle");
    const FlushDenormals flush;
    int capacity = kMaxThreads;
    for (uintptr_t seen = awaitMail(capacity); seen != kStopped; seen = awaitMail(capacity)) {
      if (!mailbox_.compare_exchange_strong(seen, kBusy)) continue;
      Seat& seat = *reinterpret_cast<Seat*>(seen);  // NOLINT(performance-no-int-to-ptr)
      capacity = seat.job->capacity;
      seat.job->work(static_cast<int>(&seat - seat.job->seats));
      mailbox_.store(kIdle, std::memory_order_release);
      std::atomic_ref<bool>(seat.done).store(true, std::memory_order_release);
    }
  }

  uintptr_t awaitMail(int capacity) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point deadline{};
    for (int64_t spins = 1;; ++spins) {
      uintptr_t seen = mailbox_.load(std::memory_order_acquire);
      if (seen > kBusy) return seen;
      hwy::Pause();
      if (spins % kSpinsPerCheck != 0) continue;
      if (deadline == Clock::time_point{}) deadline = Clock::now() + kSpinTime;
      const bool crowded = pool->callers_.load(std::memory_order_relaxed) + (this - &worker(0)) >= capacity;
      if (!crowded && Clock::now() < deadline) continue;
      const uint32_t wakeUps = wakeUps_.load();
      seen = kIdle;
      if (mailbox_.compare_exchange_strong(seen, kAsleep) || seen == kAsleep) wakeUps_.wait(wakeUps);
      deadline = {};
    }
  }

 public:
  static inline const ThreadPool* pool = nullptr;

 private:
  std::atomic<uintptr_t> mailbox_{kUnborn};
  std::atomic<uint32_t> wakeUps_{0};
  pthread_t thread_{};
  std::atomic<bool> started_ = false;
};

ThreadPool::Worker& ThreadPool::worker(int index) {
  static constinit Worker workers[kMaxThreads - 1];
  return workers[index];
}

ThreadPool& ThreadPool::instance() {
  static ThreadPool pool;
  return pool;
}

ThreadPool::ThreadPool() : size_(configuredSize()) {
  Worker::pool = this;
  pthread_atfork(nullptr, nullptr, [] {
    for (int i = 0; i < kMaxThreads - 1; ++i) worker(i).forget();
  });
}

ThreadPool::~ThreadPool() {
  for (int i = 0; i < kMaxThreads - 1; ++i) worker(i).stop();
}

int ThreadPool::resolve(int threads) const {
  if (threads < 0 || threads > kMaxThreads)
    throw badArgument("threads is {}; it must be 0 to {}", threads, kMaxThreads);
  return threads == 0 ? size_ : threads;
}

void ThreadPool::parallelFor(int64_t count, int threads, Task task) {
  constexpr int64_t kMaxTasks = int64_t{1} << 31;
  if (count > kMaxTasks) {
    parallelFor(kMaxTasks, threads, task);
    return parallelFor(count - kMaxTasks, threads, [&](int64_t i, int slot) { task(kMaxTasks + i, slot); });
  }
  threads = resolve(threads);
  const int capacity = std::max(size_, threads);
  const int workers = capacity - std::max(1, callers_.load(std::memory_order_relaxed));
  const int seatCount = static_cast<int>(std::min<int64_t>({count, threads, std::max(workers, 0) + 1}));
  if (seatCount <= 0) return;

  Seat seats[kMaxThreads];
  Job job{task, seats, seatCount, capacity};
  for (int s = 0; s < seatCount; ++s) {
    const auto begin = static_cast<uint64_t>(count * s / seatCount);
    const auto end = static_cast<uint64_t>(count * (s + 1) / seatCount);
    seats[s] = {begin | (end << 32), &job, -1, false};
  }
  int taken = 1;
  for (int w = 0; w < workers && taken < seatCount; ++w) {
    seats[taken].worker = w;
    if (worker(w).offer(seats[taken])) ++taken;
  }
  job.work(0);
  for (int s = 1; s < taken; ++s) worker(seats[s].worker).finish(seats[s]);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace sd
