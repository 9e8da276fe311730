#pragma once

#include <cstdint>

// The tests stand between the module and the Vulkan loader. They turn validation on, and fail on any of its messages.
namespace sd::test {

/// Calls of vkQueueSubmit so far.
int64_t submitCount();
/// The next submit reports that the device is lost.
void loseDevice();

}  // namespace sd::test
