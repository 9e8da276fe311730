#pragma once

#include "array/ndarray.h"

namespace sd {
namespace vulkan {
class Buffer;
}

/// An array in the Vulkan device's memory, dense in c order. It never changes, and copies share it.
class DeviceArray {
 public:
  static DeviceArray upload(const NDArray& array);
  NDArray download() const;

  const TensorType& type() const { return type_; }

  /// For the engine, which fills the buffer before anyone sees the array.
  explicit DeviceArray(const TensorType& type);
  const vulkan::Buffer& buffer() const { return *buffer_; }

 private:
  TensorType type_;
  std::shared_ptr<const vulkan::Buffer> buffer_;
};

}  // namespace sd
