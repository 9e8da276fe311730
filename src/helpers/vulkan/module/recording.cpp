#include "helpers/vulkan/module/recording.h"

#include <algorithm>
#include <array>

namespace sd::vulkan::driver {
namespace {

constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkPipelineStageFlags kHost = VK_PIPELINE_STAGE_HOST_BIT;

// Drivers act on whole caches, so one barrier for all memory costs no more than one for a buffer.
void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to) {
  const auto access = [](VkPipelineStageFlags stages, VkAccessFlags compute, VkAccessFlags transfer) {
    return ((stages & kCompute) != 0 ? compute : 0) | ((stages & kTransfer) != 0 ? transfer : 0);
  };
  const VkMemoryBarrier memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = access(from, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_TRANSFER_WRITE_BIT),
      .dstAccessMask = to == kHost ? VkAccessFlags{VK_ACCESS_HOST_READ_BIT}
                                   : access(to, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT,
                                            VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)};
  vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void copy(VkCommandBuffer commands, const Range& from, const Range& to) {
  const VkBufferCopy region{static_cast<VkDeviceSize>(from.offset), static_cast<VkDeviceSize>(to.offset),
                            static_cast<VkDeviceSize>(from.bytes)};
  vkCmdCopyBuffer(commands, from.buffer->handle, to.buffer->handle, 1, &region);
}

void begin(VkCommandBuffer commands) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands, &info), "record commands");
}

uint32_t countOf(List<Command> commands, Command::Kind kind) {
  return std::ranges::count(commands, kind, &Command::kind);
}

}  // namespace

Recording::~Recording() {
  VkDevice device = context().device;
  vkDestroyCommandPool(device, commandPool_, nullptr);
  vkDestroyDescriptorPool(device, descriptorPool_, nullptr);
  vkDestroyQueryPool(device, queryPool_, nullptr);
  vkDestroyFence(device, fence_, nullptr);
}

void Recording::createPools(uint32_t dispatches) {
  const Context& c = context();
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = c.queueFamily};
  check(vkCreateCommandPool(c.device, &pool, nullptr, &commandPool_), "create a command pool");
  const VkCommandBufferAllocateInfo one{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = commandPool_, .commandBufferCount = 1};
  for (VkCommandBuffer* commands : {&before_.commands, &body_, &after_.commands}) {
    check(vkAllocateCommandBuffers(c.device, &one, commands), "create a command buffer");
  }
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  check(vkCreateFence(c.device, &fence, nullptr, &fence_), "create a fence");
  if (dispatches > 0) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, dispatches * kSlots};
    const VkDescriptorPoolCreateInfo descriptors{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                 .maxSets = dispatches,
                                                 .poolSizeCount = 1,
                                                 .pPoolSizes = &size};
    check(vkCreateDescriptorPool(c.device, &descriptors, nullptr, &descriptorPool_), "create a descriptor pool");
  }
  if (timestamps_ > 0 && c.timestampBits > 0) {
    const VkQueryPoolCreateInfo queries{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = timestamps_};
    check(vkCreateQueryPool(c.device, &queries, nullptr, &queryPool_), "create a query pool");
  }
}

void Recording::dispatch(const Command& command) const {
  const Context& c = context();
  const VkDescriptorSetAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                               .descriptorPool = descriptorPool_,
                                               .descriptorSetCount = 1,
                                               .pSetLayouts = &c.setLayout};
  VkDescriptorSet set{};
  check(vkAllocateDescriptorSets(c.device, &allocation, &set), "create a descriptor set");
  std::array<VkDescriptorBufferInfo, kSlots> buffers{};
  std::ranges::transform(command.ranges, buffers.begin(), [](const Range& range) {
    return VkDescriptorBufferInfo{range.buffer->handle, static_cast<VkDeviceSize>(range.offset),
                                  static_cast<VkDeviceSize>(range.bytes)};
  });
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = kSlots,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = buffers.data()};
  vkUpdateDescriptorSets(c.device, 1, &write, 0, nullptr);
  vkCmdBindPipeline(body_, VK_PIPELINE_BIND_POINT_COMPUTE, command.pipeline->handle);
  vkCmdBindDescriptorSets(body_, VK_PIPELINE_BIND_POINT_COMPUTE, c.pipelineLayout, 0, 1, &set, 0, nullptr);
  vkCmdPushConstants(body_, c.pipelineLayout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(command.origins), command.origins);
  // Shaders number the workgroups row by row, and ignore those past the end.
  constexpr uint32_t kWidthOnEveryDevice = 65535;
  const uint32_t rows = (command.workgroups + kWidthOnEveryDevice - 1) / kWidthOnEveryDevice;
  vkCmdDispatch(body_, (command.workgroups + rows - 1) / rows, rows, 1);
}

void Recording::record(List<Command> commands) {
  timestamps_ = countOf(commands, Command::Kind::Timestamp);
  createPools(countOf(commands, Command::Kind::Dispatch));
  const VkPipelineStageFlags stages = kCompute | (countOf(commands, Command::Kind::Transfer) > 0 ? kTransfer : 0);
  begin(body_);
  if (queryPool_ != VK_NULL_HANDLE) vkCmdResetQueryPool(body_, queryPool_, 0, timestamps_);
  uint32_t query = 0;
  for (const Command& command : commands) {
    switch (command.kind) {
      case Command::Kind::Dispatch: dispatch(command); break;
      case Command::Kind::Transfer: copy(body_, command.ranges[1], command.ranges[0]); break;
      case Command::Kind::Barrier: barrier(body_, stages, stages); break;
      case Command::Kind::Timestamp:
        if (queryPool_ == VK_NULL_HANDLE) break;
        vkCmdWriteTimestamp(body_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queryPool_, query++);
    }
  }
  check(vkEndCommandBuffer(body_), "record commands");
}

void Recording::recordEdge(Edge& edge, List<Transfer> transfers) {
  std::vector<int64_t> key{static_cast<int64_t>(transfers.count)};
  for (const auto& [from, to] : transfers) {
    key.insert(key.end(), {from.buffer->serial, from.offset, from.bytes, to.buffer->serial, to.offset});
  }
  if (key == edge.key) return;
  edge.key.clear();
  const bool isLast = &edge == &after_;
  begin(edge.commands);
  if (isLast && transfers.count > 0) barrier(edge.commands, kCompute | kTransfer, kTransfer);
  for (const auto& [from, to] : transfers) copy(edge.commands, from, to);
  if (!isLast && transfers.count > 0) barrier(edge.commands, kTransfer, kCompute | kTransfer);
  if (isLast) barrier(edge.commands, kCompute | kTransfer, kHost);
  check(vkEndCommandBuffer(edge.commands), "record commands");
  edge.key = std::move(key);
}

void Recording::submit(List<Transfer> before, List<Transfer> after, const Buffer& shared) {
  Context& c = context();
  // A lost device may go on reporting success, with nothing computed.
  const auto checkNotLost = [&] { check(c.isLost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS, "run commands"); };
  checkNotLost();
  recordEdge(before_, before);
  recordEdge(after_, after);
  check(vmaFlushAllocation(c.allocator, shared.allocation, 0, VK_WHOLE_SIZE), "flush memory");
  check(vkResetFences(c.device, 1, &fence_), "reset a fence");
  const std::array all{before_.commands, body_, after_.commands};
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = all.size(), .pCommandBuffers = all.data()};
  {
    const std::lock_guard lock(c.queueMutex);
    check(vkQueueSubmit(c.queue, 1, &info, fence_), "run commands");
  }
  check(vkWaitForFences(c.device, 1, &fence_, VK_TRUE, UINT64_MAX), "run commands");
  checkNotLost();
  check(vmaInvalidateAllocation(c.allocator, shared.allocation, 0, VK_WHOLE_SIZE), "invalidate memory");
}

void Recording::readTimestamps(double* seconds) const {
  const Context& c = context();
  std::vector<uint64_t> ticks(timestamps_);
  if (queryPool_ != VK_NULL_HANDLE) {
    check(vkGetQueryPoolResults(c.device, queryPool_, 0, timestamps_, ticks.size() * sizeof(uint64_t), ticks.data(),
                                sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read timestamps");
  }
  const uint64_t mask = c.timestampBits < 64 ? (uint64_t{1} << c.timestampBits) - 1 : UINT64_MAX;
  for (size_t i = 0; i < ticks.size(); ++i) {
    seconds[i] = 1e-9 * c.physicalProperties.limits.timestampPeriod * static_cast<double>((ticks[i] - ticks[0]) & mask);
  }
}

}  // namespace sd::vulkan::driver
