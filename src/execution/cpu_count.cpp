#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "array/control_groups.h"
#include "array/shape.h"
#include "execution/thread_pool.h"

namespace sd {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int>::max();

// "max" and -1, the two spellings of no limit, both leave the quota at or below zero.
int64_t quotaOf(const ControlGroup& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (group.isVersion2) {
    std::ifstream(group.folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(group.folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group.folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceilDiv(quota, period) : kUnlimited;
}

int64_t cgroupQuota(const std::string& root) {
  int64_t cpus = kUnlimited;
  for (const ControlGroup& group : controlGroups("cpu", root)) cpus = std::min(cpus, quotaOf(group));
  return cpus;
}

}  // namespace

int usableCpuCount(const std::string& root) {
  cpu_set_t masks[8] = {};  // room for 8,192 CPUs
  sched_getaffinity(0, sizeof(masks), masks);
  return static_cast<int>(std::clamp<int64_t>(CPU_COUNT_S(sizeof(masks), masks), 1, cgroupQuota(root)));
}

}  // namespace sd
