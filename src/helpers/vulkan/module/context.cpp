#include "helpers/vulkan/module/context.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

namespace sd::vulkan::driver {
namespace {

constexpr uint32_t kSmallestWorkgroupLimit = 128;

template <typename T, typename Call>
std::vector<T> enumerate(const Call& call, const T& blank = {}) {
  uint32_t count = 0;
  call(&count, nullptr);
  std::vector<T> items(count, blank);
  call(&count, items.data());
  items.resize(count);
  return items;
}

template <typename Head, typename Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

VkPhysicalDeviceProperties propertiesOf(VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device, &properties);
  return properties;
}

// 0 if the shaders cannot run on it.
int rankOf(VkPhysicalDevice device) {
  const VkPhysicalDeviceProperties properties = propertiesOf(device);
  if (properties.apiVersion < VK_API_VERSION_1_1 || properties.limits.maxPerStageDescriptorStorageBuffers < kSlots ||
      properties.limits.maxComputeWorkGroupInvocations < kSmallestWorkgroupLimit) {
    return 0;
  }
  switch (properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 1;
    default: return 2;
  }
}

void createInstance(Context& c) {
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Spindle", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const VkResult result = vkCreateInstance(&info, nullptr, &c.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw Failure{Status::Code::Unavailable, "no driver is installed"};
  check(result, "start Vulkan");
}

void chooseDevice(Context& c) {
  const char* variable = std::getenv("SPINDLE_VULKAN_DEVICE");
  const std::string wanted = variable != nullptr ? variable : "";
  std::string names;
  int best = 0;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(std::bind_front(vkEnumeratePhysicalDevices, c.instance))) {
    const std::string name = propertiesOf(device).deviceName;
    names += (names.empty() ? "" : "; ") + name;
    if (name.find(wanted) == std::string::npos || rankOf(device) <= best) continue;
    best = rankOf(device);
    c.physical = device;
  }
  if (names.empty()) throw Failure{Status::Code::Unavailable, "no driver found a device"};
  if (best == 0) {
    const std::string rule = wanted.empty() ? "" : " and '" + wanted + "' (SPINDLE_VULKAN_DEVICE) in its name";
    throw Failure{Status::Code::Unavailable,
                  "no device has Vulkan 1.1, 8 storage buffers per shader" + rule + "; there are: " + names};
  }
  c.physicalProperties = propertiesOf(c.physical);

  const auto families =
      enumerate<VkQueueFamilyProperties>(std::bind_front(vkGetPhysicalDeviceQueueFamilyProperties, c.physical));
  const auto family = std::ranges::find_if(families, [](const auto& f) { return f.queueFlags & VK_QUEUE_COMPUTE_BIT; });
  if (family == families.end()) throw Failure{Status::Code::Unavailable, "the device cannot run compute shaders"};
  c.queueFamily = family - families.begin();
  c.timestampBits = family->timestampValidBits;
}

bool hasExtension(const Context& c, std::string_view name) {
  return std::ranges::any_of(
      enumerate<VkExtensionProperties>(std::bind_front(vkEnumerateDeviceExtensionProperties, c.physical, nullptr)),
      [&](const VkExtensionProperties& extension) { return extension.extensionName == name; });
}

template <typename Part>
Part queryProperties(const Context& c, VkStructureType type) {
  Part part{.sType = type};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &part};
  vkGetPhysicalDeviceProperties2(c.physical, &all);
  return part;
}

std::optional<int> numberIn(const std::string& variable, int least, int most) {
  const char* given = std::getenv(variable.c_str());
  if (given == nullptr || *given == 0) return std::nullopt;
  char* end = nullptr;
  const long number = std::strtol(given, &end, 10);
  if (*end == 0 && number >= least && number <= most) return static_cast<int>(number);
  throw Failure{Status::Code::Unavailable,
                variable + " must be a number from " + std::to_string(least) + " to " + std::to_string(most)};
}

int countComputeUnits(const Context& c) {
  if (const std::optional<int> given = numberIn("SPINDLE_VULKAN_UNITS", 1, 4096)) return *given;
  if (hasExtension(c, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return static_cast<int>(queryProperties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                                c, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                                .shaderSMCount);
  }
  if (hasExtension(c, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    return static_cast<int>(queryProperties<VkPhysicalDeviceShaderCoreProperties2AMD>(
                                c, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
                                .activeComputeUnitCount);
  }
  constexpr std::array kByRank{1, 2, 12, 12, 40};
  return kByRank[rankOf(c.physical)];
}

// The largest that divides the shader's 32 x 32 x 32 share of a tile.
MatrixShape chooseMatrixShape(const Context& c) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vkGetInstanceProcAddr(c.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  MatrixShape best;
  if (list == nullptr) return best;
  for (const auto& shape : enumerate<VkCooperativeMatrixPropertiesKHR>(
           std::bind_front(list, c.physical),
           {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_DEVICE_KHR})) {
    const MatrixShape size{static_cast<int>(shape.MSize), static_cast<int>(shape.NSize), static_cast<int>(shape.KSize)};
    const auto fits = [](int side) { return side == 8 || side == 16 || side == 32; };
    if (shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
        shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
        shape.scope == VK_SCOPE_SUBGROUP_KHR && fits(size.m) && fits(size.n) && fits(size.k) &&
        size.m * size.n * size.k > best.m * best.n * best.k) {
      best = size;
    }
  }
  return best;
}

// Each of these structures holds only features that cost nothing unless a shader uses them, so a device is created with
// all that it reports.
struct Features {
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDevice16BitStorageFeatures storage{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features arithmetic{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures memoryModel{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
};

void createDevice(Context& c) {
  const char* const matrixExtension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
  // A software device only imitates them, at a sixth of the speed of the plain shader.
  const bool isHardware = c.physicalProperties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  const bool mayHaveMatrices = numberIn("SPINDLE_VULKAN_MATRICES", 0, 1).value_or(isHardware ? 1 : 0) == 1 &&
                               c.physicalProperties.apiVersion >= VK_API_VERSION_1_3 &&
                               hasExtension(c, matrixExtension);
  Features features;
  chain(features.all, features.storage);
  if (mayHaveMatrices) {
    chain(features.all, features.arithmetic);
    chain(features.all, features.memoryModel);
    chain(features.all, features.subgroups);
    chain(features.all, features.matrices);
  }
  vkGetPhysicalDeviceFeatures2(c.physical, &features.all);
  // Bounds checks would slow every access.
  features.all.features = {};
  features.matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;

  c.properties.storesHalves = features.storage.storageBuffer16BitAccess != 0;
  if (c.properties.storesHalves && features.arithmetic.shaderFloat16 != 0 &&
      features.memoryModel.vulkanMemoryModel != 0 && features.subgroups.computeFullSubgroups != 0 &&
      features.matrices.cooperativeMatrix != 0) {
    c.properties.matrix = chooseMatrixShape(c);
  }

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = c.queueFamily,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = mayHaveMatrices ? 1U : 0U,
                                .ppEnabledExtensionNames = &matrixExtension};
  check(vkCreateDevice(c.physical, &info, nullptr, &c.device), "start the device");
  vkGetDeviceQueue(c.device, c.queueFamily, 0, &c.queue);
  const VmaAllocatorCreateInfo allocator{
      .physicalDevice = c.physical, .device = c.device, .instance = c.instance, .vulkanApiVersion = VK_API_VERSION_1_1};
  check(vmaCreateAllocator(&allocator, &c.allocator), "start the allocator");
}

void createLayouts(Context& c) {
  std::array<VkDescriptorSetLayoutBinding, kSlots> bindings{};
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    bindings[slot] = {slot, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = kSlots,
                                            .pBindings = bindings.data()};
  check(vkCreateDescriptorSetLayout(c.device, &set, nullptr, &c.setLayout), "create a layout");
  const VkPushConstantRange origins{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Command::origins)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &c.setLayout,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &origins};
  check(vkCreatePipelineLayout(c.device, &layout, nullptr, &c.pipelineLayout), "create a layout");
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  check(vkCreatePipelineCache(c.device, &cache, nullptr, &c.cache), "create the pipeline cache");
}

void describe(Context& c) {
  using std::to_string;
  const VkPhysicalDeviceProperties& device = c.physicalProperties;
  Properties& p = c.properties;
  p.maxBindingBytes = device.limits.maxStorageBufferRange;
  p.maxSharedBytes = device.limits.maxComputeSharedMemorySize;
  p.maxWorkgroupSize = static_cast<int>(
      std::min(device.limits.maxComputeWorkGroupInvocations, device.limits.maxComputeWorkGroupSize[0]));
  p.subgroupSize = static_cast<int>(
      queryProperties<VkPhysicalDeviceSubgroupProperties>(c, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
          .subgroupSize);
  p.computeUnits = std::max(countComputeUnits(c), 1);

  c.description = std::string(device.deviceName) + ", Vulkan " + to_string(VK_API_VERSION_MAJOR(device.apiVersion)) +
                  "." + to_string(VK_API_VERSION_MINOR(device.apiVersion));
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) c.description += ", in software";
  if (p.storesHalves) c.description += ", f16 storage";
  if (p.matrix.m > 0) {
    c.description += ", cooperative matrices of " + to_string(p.matrix.m) + "x" + to_string(p.matrix.n) + "x" +
                     to_string(p.matrix.k);
  }
  c.identity = c.description;
  for (const uint32_t number : {device.vendorID, device.deviceID, device.driverVersion, device.apiVersion}) {
    c.identity += " " + to_string(number);
  }
  for (const uint8_t part : device.pipelineCacheUUID) c.identity += " " + to_string(part);
  for (const Shader& shader : shaders()) {
    const std::string_view code(reinterpret_cast<const char*>(shader.code.data()), shader.code.size_bytes());
    c.identity += " " + to_string(std::hash<std::string_view>()(code));
  }
  p.description = c.description.c_str();
  p.identity = c.identity.c_str();
}

}  // namespace

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  const std::string start = std::string("cannot ") + action + ": ";
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY) throw Failure{Status::Code::OutOfMemory, start + "out of memory"};
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY) throw Failure{Status::Code::OutOfMemory, start + "out of device memory"};
  if (result != VK_ERROR_DEVICE_LOST) throw Failure{Status::Code::Failed, start + "VkResult " + std::to_string(result)};
  context().isLost = true;
  throw Failure{Status::Code::Failed, start + "the device was lost"};
}

Context& context() {
  static auto* const kOnly = new Context;
  return *kOnly;
}

void open() {
  // A process may hold several engines, such as the C++ and the C library, which then share this module.
  Context& c = context();
  const std::lock_guard lock(c.queueMutex);
  if (c.properties.identity != nullptr) return;
  createInstance(c);
  chooseDevice(c);
  createDevice(c);
  createLayouts(c);
  describe(c);
}

}  // namespace sd::vulkan::driver
