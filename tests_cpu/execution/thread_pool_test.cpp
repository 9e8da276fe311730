#include "execution/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "array/control_groups.h"
#include "execution/cpu_features.h"
#include "support/arrays.h"
#include "support/files.h"

namespace sd::test {
namespace {

// Neither task ends before the other has begun, so a worker must run one of them.
template <typename Body>
void onTwoThreads(const Body& body) {
  std::atomic<int> begun = 0;
  parallelFor(2, 2, [&](int64_t, int slot) {
    ++begun;
    while (begun < 2) std::this_thread::yield();
    body(slot);
  });
}

TEST(ThreadPool, RunsEachTaskOnceAndEachSlotOnOneThread) {
  for (const int threads : {1, 2, 7}) {
    std::vector<int> runs(1000);
    std::vector<std::atomic<bool>> inUse(threads);
    parallelFor(1000, threads, [&](int64_t task, int slot) {
      EXPECT_FALSE(inUse.at(slot).exchange(true));
      ++runs[task];
      inUse[slot] = false;
    });
    EXPECT_EQ(std::ranges::count(runs, 1), 1000);
  }
}

TEST(ThreadPool, ServesNestedCallsFromManyCallers) {
  std::atomic<int64_t> total = 0;
  const auto call = [&] {
    for (int round = 0; round < 200; ++round) {
      parallelFor(4, 3, [&](int64_t, int) {
        parallelRanges(50, 5, 3, [&](int64_t begin, int64_t end, int) { total += end - begin; });
      });
    }
  };
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) caller = std::jthread(call);
  callers.clear();
  EXPECT_EQ(total, 8 * 200 * 4 * 50);
}

TEST(ThreadPool, HandsAWorkersExceptionToTheCaller) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_FAILS(onTwoThreads([](int slot) {
                   if (slot == 1) throw badArgument("from a worker");
                 }),
                 "from a worker");
  }
}

TEST(ThreadPool, WorkersGoToSleep) {
  pid_t worker = 0;
  onTwoThreads([&](int slot) {
    if (slot == 1)
      worker = static_cast<pid_t>(std::stoi(std::filesystem::read_symlink("/proc/thread-self").filename()));
  });
  std::string state;
  for (int tries = 0; tries < 1000 && state != "S"; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::ifstream(formatText("/proc/self/task/{}/stat", worker)) >> state >> state >> state;
  }
  EXPECT_EQ(state, "S");
}

TEST(ThreadPool, RefusesAnAbsurdThreadCount) { EXPECT_FAILS(ThreadPool::instance().resolve(-3), "threads is -3"); }

TEST(FlushDenormals, RestoresTheCallersMode) {
  const volatile float tiny = 1e-40F;
  volatile float doubled = 1;
  {
    const FlushDenormals flush;
    doubled = tiny * 2;
  }
  EXPECT_EQ(doubled, 0);
  EXPECT_GT(tiny * 2, 0);
}

using SystemFiles = std::initializer_list<std::pair<const char*, const char*>>;

template <typename Result>
Result askWith(Result (*ask)(const std::string&), SystemFiles files) {
  const ScratchFolder root;
  for (const auto& [name, text] : files) root.write(name, text);
  return ask(root / "");
}

int countWith(SystemFiles files) { return askWith(usableCpuCount, files); }

TEST(UsableMemory, HonoursTheTightestControlGroup) {
  const auto* group = "proc/self/cgroup";
  EXPECT_EQ(askWith(usableMemory, {{group, "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            askWith(usableMemory, {}));
  EXPECT_EQ(askWith(usableMemory, {{group, "0::/a/b\n"},
                                   {"sys/fs/cgroup/a/b/memory.max", "9000\n"},
                                   {"sys/fs/cgroup/a/memory.max", "5000\n"}}),
            5000);
  EXPECT_EQ(
      askWith(usableMemory, {{group, "4:memory:/box\n"}, {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}}),
      7000);
}

TEST(UsableCpuCount, HonoursTheTightestQuotaRoundedUp) {
  const int unlimited = countWith({});
  const auto* group = "proc/self/cgroup";
  EXPECT_EQ(countWith({{group, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}), unlimited);
  EXPECT_EQ(countWith({{group, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}}), std::min(unlimited, 2));
  EXPECT_EQ(countWith({{group, "0::/a/b\n"},
                       {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                       {"sys/fs/cgroup/a/cpu.max", "50000 100000\n"}}),
            1);
  EXPECT_EQ(countWith({{group, "5:cpuset:/x\n4:cpu,cpuacct:/container\n"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(UsableCpuCount, HonoursTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(usableCpuCount(), 1);
  }).join();
}

}  // namespace
}  // namespace sd::test
