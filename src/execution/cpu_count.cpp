#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "array/shape.h"
#include "execution/thread_pool.h"

namespace sd {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int>::max();

// "max" and -1, the two spellings of no limit, both leave the quota at or below zero.
int64_t quotaOf(const std::string& group, bool version2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version2) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceilDiv(quota, period) : kUnlimited;
}

int64_t cgroupQuota(const std::string& root) {
  int64_t cpus = kUnlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool version2 = controllers.empty();
    if (!version2 && ("," + controllers).append(",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (version2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor limits the group, and a container sees its own group at the top of the mount.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      cpus = std::min(cpus, quotaOf(mount + path, version2));
    }
  }
  return cpus;
}

}  // namespace

int usableCpuCount(const std::string& root) {
  cpu_set_t masks[8] = {};  // room for 8,192 CPUs
  sched_getaffinity(0, sizeof(masks), masks);
  return static_cast<int>(std::clamp<int64_t>(CPU_COUNT_S(sizeof(masks), masks), 1, cgroupQuota(root)));
}

}  // namespace sd
