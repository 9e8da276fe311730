#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// The process's one Vulkan device. Each function starts it if need be, and all but the first two throw if that fails.
namespace sd::vulkan {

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
