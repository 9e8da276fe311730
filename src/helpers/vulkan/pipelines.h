#pragma once

#include <string>

#include "helpers/vulkan/gpu.h"

namespace sd::vulkan {

struct PipelineKey {
  std::string shader;
  std::vector<uint32_t> constants;

  auto operator<=>(const PipelineKey&) const = default;
};

using Pipeline = std::shared_ptr<driver::Pipeline>;

/// Shares the pipelines that are alive, makes the others on all threads, and saves the cache if it has grown.
std::vector<Pipeline> obtainPipelines(std::span<const PipelineKey* const> keys);

}  // namespace sd::vulkan
