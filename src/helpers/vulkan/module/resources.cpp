#include <algorithm>
#include <cstring>
#include <vector>

#include "helpers/vulkan/module/context.h"

namespace sd::vulkan::driver {

Buffer::Buffer(int64_t bytes, std::byte** mapped) {
  static std::atomic<int64_t> made = 0;
  serial = ++made;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = static_cast<VkDeviceSize>(bytes),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VmaAllocationCreateInfo memory{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE};
  if (mapped != nullptr) {
    memory = {.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT,
              .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST};
  }
  VmaAllocationInfo result{};
  // CPU kernels want their arrays on cache lines.
  constexpr VkDeviceSize kCacheLine = 64;
  check(vmaCreateBufferWithAlignment(context().allocator, &info, &memory, kCacheLine, &handle, &allocation, &result),
        ("allocate " + std::to_string(bytes) + " bytes").c_str());
  if (mapped != nullptr) *mapped = static_cast<std::byte*>(result.pMappedData);
}

Buffer::~Buffer() { vmaDestroyBuffer(context().allocator, handle, allocation); }

Pipeline::Pipeline(std::string_view shader, List<uint32_t> constants) {
  const Context& c = context();
  const auto source = std::ranges::find(shaders(), shader, &Shader::name);
  if (source == shaders().end()) throw Failure{Status::Code::Failed, "there is no shader " + std::string(shader)};
  std::vector<VkSpecializationMapEntry> entries(constants.count);
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * 4, 4};
  const VkSpecializationInfo specialization{static_cast<uint32_t>(entries.size()), entries.data(), 4 * entries.size(),
                                            constants.first};
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = source->code.size_bytes(),
                                      .pCode = source->code.data()};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .pName = "main",
                                             .pSpecializationInfo = &specialization},
                                   .layout = c.pipelineLayout};
  // In SPIR-V 1.3 this also fixes their size at Properties::subgroupSize.
  if (shader.starts_with("cooperative")) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  check(vkCreateShaderModule(c.device, &code, nullptr, &info.stage.module), "load a shader");
  const VkResult result = vkCreateComputePipelines(c.device, c.cache, 1, &info, nullptr, &handle);
  vkDestroyShaderModule(c.device, info.stage.module, nullptr);
  check(result, "compile a shader");
}

Pipeline::~Pipeline() { vkDestroyPipeline(context().device, handle, nullptr); }

void importCache(List<char> bytes) {
  const Context& c = context();
  VkPipelineCacheHeaderVersionOne header{.headerVersion = VK_PIPELINE_CACHE_HEADER_VERSION_ONE};
  std::memcpy(&header, bytes.first, std::min(sizeof(header), bytes.count));
  if (bytes.count < sizeof(header) || header.vendorID != c.physicalProperties.vendorID ||
      header.deviceID != c.physicalProperties.deviceID ||
      !std::ranges::equal(header.pipelineCacheUUID, c.physicalProperties.pipelineCacheUUID)) {
    throw Failure{Status::Code::Failed, "the pipeline cache is another driver's"};
  }
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = bytes.count,
                                       .pInitialData = bytes.first};
  VkPipelineCache loaded{};
  check(vkCreatePipelineCache(c.device, &info, nullptr, &loaded), "load the pipeline cache");
  const VkResult result = vkMergePipelineCaches(c.device, c.cache, 1, &loaded);
  vkDestroyPipelineCache(c.device, loaded, nullptr);
  check(result, "load the pipeline cache");
}

std::string exportCache() {
  size_t size = 0;
  check(vkGetPipelineCacheData(context().device, context().cache, &size, nullptr), "read the pipeline cache");
  std::string bytes(size, 0);
  check(vkGetPipelineCacheData(context().device, context().cache, &size, bytes.data()), "read the pipeline cache");
  bytes.resize(size);
  return bytes;
}

}  // namespace sd::vulkan::driver
