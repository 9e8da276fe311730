#include "graph/device/weights.h"

namespace sd::graph {

std::unique_ptr<DeviceWeights> DeviceWeights::openFor(const ModelOptions& options) {
  if (options.device == Device::Cpu) return nullptr;
  const Precision precision = options.kernels.precision;
  if (precision == Precision::BF16) throw unsupported("Vulkan has no bf16 precision; it has f32 and f16");
  const vulkan::Properties& device = vulkan::properties();
  if (precision == Precision::F16 && !device.storesHalves) throw unsupported("{} cannot store f16", device.description);
  return std::make_unique<DeviceWeights>(precision);
}

int64_t DeviceWeights::bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t total = 0;
  for (const auto& [key, buffer] : forms_) total += buffer->bytes();
  return total;
}

std::shared_ptr<const vulkan::Buffer> DeviceWeights::Upload::shared(WeightId weight, const vulkan::Constant& form) {
  const Forms::key_type key{weight, form.recipe()};
  if (const auto found = owner_.forms_.find(key); found != owner_.forms_.end()) return found->second;
  std::shared_ptr<const vulkan::Buffer>& buffer = added_[key];
  if (!buffer) store_.read(weight, [&](const NDArray& array) { buffer = own(array, form); });
  return buffer;
}

std::shared_ptr<const vulkan::Buffer> DeviceWeights::Upload::own(const NDArray& array, const vulkan::Constant& form) {
  return uploader_.add(form, array);
}

void DeviceWeights::Upload::commit() {
  uploader_.flush();
  owner_.forms_.merge(added_);
}

}  // namespace sd::graph
