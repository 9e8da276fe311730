#include "array/control_groups.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>

namespace sd {

std::vector<ControlGroup> controlGroups(const std::string& controller, const std::string& root) {
  std::vector<ControlGroup> found;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool isVersion2 = controllers.empty();
    if (!isVersion2 && ("," + controllers).append(",").find("," + controller + ",") == std::string::npos) continue;
    const std::string mount = root + "/sys/fs/cgroup" + (isVersion2 ? "" : "/" + controller);
    // Every ancestor limits the group, and a container sees its own group at the top of the mount.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      found.push_back({mount + path, isVersion2});
    }
  }
  return found;
}

int64_t usableMemory(const std::string& root) {
  struct sysinfo machine{};
  sysinfo(&machine);
  auto bytes = static_cast<int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit);
  for (const ControlGroup& group : controlGroups("memory", root)) {
    int64_t limit = 0;  // as "max" leaves it
    std::ifstream(group.folder + (group.isVersion2 ? "/memory.max" : "/memory.limit_in_bytes")) >> limit;
    if (limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace sd
