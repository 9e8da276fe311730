#pragma once

#include <vma/vk_mem_alloc.h>
#include <vulkan/vulkan.h>

#include <atomic>
#include <mutex>
#include <span>
#include <string>

#include "helpers/vulkan/module.h"

// The inside of the module. These functions throw Failure, which table.cpp turns into a Status.
namespace sd::vulkan::driver {

struct Failure {
  Status::Code code;
  std::string message;
};

void check(VkResult result, const char* action);

/// It is never destroyed, since models may outlive any static object.
struct Context {
  VkInstance instance{};
  VkPhysicalDevice physical{};
  VkPhysicalDeviceProperties physicalProperties{};
  VkDevice device{};
  uint32_t queueFamily = 0;
  uint32_t timestampBits = 0;
  VkQueue queue{};
  std::mutex queueMutex;
  std::atomic<bool> isLost = false;
  VmaAllocator allocator{};
  VkDescriptorSetLayout setLayout{};
  VkPipelineLayout pipelineLayout{};
  VkPipelineCache cache{};
  Properties properties{};
  std::string description;
  std::string identity;
};

Context& context();
void open();

struct Shader {
  const char* name;
  std::span<const uint32_t> code;
};
/// The build writes this function.
std::span<const Shader> shaders();

struct Buffer {
  Buffer(int64_t bytes, std::byte** mapped);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  VkBuffer handle{};
  VmaAllocation allocation{};
  /// Unlike a handle, it is never used again.
  int64_t serial;
};

struct Pipeline {
  Pipeline(std::string_view shader, List<uint32_t> constants);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  VkPipeline handle{};
};

void importCache(List<char> bytes);
std::string exportCache();

}  // namespace sd::vulkan::driver
