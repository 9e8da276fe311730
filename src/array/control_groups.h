#pragma once

#include <string>
#include <vector>

namespace sd {

struct ControlGroup {
  std::string folder;
  bool isVersion2;
};

/// The groups whose limits on "cpu" or "memory" hold for this process. `root` is where /proc and /sys are found.
std::vector<ControlGroup> controlGroups(const std::string& controller, const std::string& root);

/// The machine's memory and swap, or a control group's limit if that is less.
int64_t usableMemory(const std::string& root = "");

}  // namespace sd
