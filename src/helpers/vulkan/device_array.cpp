#include "helpers/device_array.h"

#include "helpers/vulkan/gpu.h"
#include "helpers/vulkan/uploader.h"

namespace sd {

using vulkan::Buffer;

DeviceArray::DeviceArray(const TensorType& type) : type_(type) {
  if (isObject(type.dtype)) throw badType("{} cannot be kept on a device", type);
  buffer_ = std::make_shared<Buffer>(type.bytes(), Buffer::Side::Device);
}

DeviceArray DeviceArray::upload(const NDArray& array) {
  DeviceArray result(array.desc());
  if (array.isEmpty()) return result;
  const int64_t bytes = array.desc().bytes();
  const Buffer staging(bytes, Buffer::Side::Host);
  vulkan::convertInto(array, NDArray::borrow(staging.data(), TensorDesc::dense(array.desc())));
  vulkan::Recording().run({{staging.range(0, bytes), result.buffer().range(0, bytes)}}, {}, staging);
  return result;
}

NDArray DeviceArray::download() const {
  const int64_t bytes = type_.bytes();
  if (bytes == 0) return NDArray::allocate(type_);
  const Buffer staging(bytes, Buffer::Side::Host);
  vulkan::Recording().run({}, {{buffer_->range(0, bytes), staging.range(0, bytes)}}, staging);
  return NDArray::borrow(staging.data(), TensorDesc::dense(type_)).dup();
}

}  // namespace sd
