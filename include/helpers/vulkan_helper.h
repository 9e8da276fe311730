#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// The process's one Vulkan device.
namespace sd::vulkan {

/// Opens libspindle_vulkan.so now, for a program that is about to delete that file. No driver starts. If the file
/// cannot be opened, later errors give `cause`, unless that is empty.
void openModule(std::string_view cause = {});

// The other functions start the device if need be, and all but the first two throw if that fails.

bool isAvailable();
/// The device, or why there is none.
std::string describe();

struct PipelineCounts {
  /// Pipelines that this process has asked the driver for, by whether the cache held them.
  int64_t cached = 0;
  int64_t compiled = 0;
};
PipelineCounts pipelineCounts();

/// The cache is kept on disk without these. They serve to ship one with a program, or to keep it elsewhere.
std::string exportPipelineCache();
void savePipelineCache(const std::filesystem::path& path);
/// Add to the cache. False, with nothing added, for one that is missing, damaged, or from another device, driver or
/// build.
bool importPipelineCache(std::string_view bytes);
bool loadPipelineCache(const std::filesystem::path& path);

}  // namespace sd::vulkan
