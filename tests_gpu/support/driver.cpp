#include "support/driver.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <vulkan/vulkan.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "helpers/vulkan_helper.h"
#include "support/files.h"

namespace {

constexpr int kSkipped = 77;
constexpr const char* kLayer = "VK_LAYER_KHRONOS_validation";

std::atomic<int64_t> submits = 0;
std::atomic<bool> losesDevice = false;
bool isValidating = false;

template <typename Function>
Function fromLoader(const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name));
}

VkBool32 report(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*context*/) {
  ADD_FAILURE() << data->pMessage;
  return VK_FALSE;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
VkResult vkCreateInstance(const VkInstanceCreateInfo* plain, const VkAllocationCallbacks* allocator,
                          VkInstance* instance) {
  static constexpr VkBool32 kOn = VK_TRUE;
  static constexpr VkBool32 kOff = VK_FALSE;
  const auto set = [](const char* name, const VkBool32& value) {
    return VkLayerSettingEXT{kLayer, name, VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &value};
  };
  const std::array settings{set("validate_sync", kOn), set("syncval_shader_accesses_heuristic", kOn),
                            set("enable_message_limit", kOff)};
  const VkLayerSettingsCreateInfoEXT layerSettings{VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT, nullptr,
                                                   settings.size(), settings.data()};
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
  VkInstanceCreateInfo info = *plain;
  info.pNext = &layerSettings;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = &kLayer;
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  const auto create = fromLoader<PFN_vkCreateInstance>("vkCreateInstance");
  if (create(&info, allocator, instance) != VK_SUCCESS) return create(plain, allocator, instance);

  const VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = report};
  const auto listen = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
      fromLoader<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr")(*instance, "vkCreateDebugUtilsMessengerEXT"));
  VkDebugUtilsMessengerEXT messenger{};
  isValidating = listen(*instance, &listener, nullptr, &messenger) == VK_SUCCESS;
  return VK_SUCCESS;
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  static const auto kSubmit = fromLoader<PFN_vkQueueSubmit>("vkQueueSubmit");
  ++submits;
  return losesDevice.exchange(false) ? VK_ERROR_DEVICE_LOST : kSubmit(queue, count, work, fence);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int64_t sd::test::submitCount() { return submits; }
void sd::test::loseDevice() { losesDevice = true; }

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const sd::test::ScratchFolder folder;
  setenv("SPINDLE_CACHE_DIR", (folder / "cache").c_str(), 1);
  std::cout << "Vulkan: " << sd::vulkan::describe() << '\n';
  if (!isValidating) std::cout << "The validation layer is missing\n";
  if (std::getenv("SPINDLE_REQUIRE_TEST_DATA") != nullptr && !(sd::vulkan::isAvailable() && isValidating)) return 1;
  return sd::vulkan::isAvailable() ? RUN_ALL_TESTS() : kSkipped;
}
