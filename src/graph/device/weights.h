#pragma once

#include <map>

#include "graph/weight_store.h"
#include "helpers/vulkan/uploader.h"

namespace sd::graph {

/// A model's constants on the device. Each form is uploaded once, and shared by all plans. Any thread may call it.
class DeviceWeights {
 public:
  /// Null for the CPU. Throws if there is no such device, or it lacks the precision.
  static std::unique_ptr<DeviceWeights> openFor(const ModelOptions& options);
  explicit DeviceWeights(Precision precision) : precision_(precision) {}

  Precision precision() const { return precision_; }
  int64_t bytes() const;

 private:
  using Forms = std::map<std::pair<WeightId, std::string>, std::shared_ptr<const vulkan::Buffer>>;

 public:
  /// The constants of one plan. Other plans wait for it, and see none of them unless it commits.
  class Upload {
   public:
    Upload(DeviceWeights& owner, WeightStore& store) : owner_(owner), store_(store), lock_(owner.mutex_) {}

    std::shared_ptr<const vulkan::Buffer> shared(WeightId weight, const vulkan::Constant& form);
    /// For an array that belongs to the plan alone.
    std::shared_ptr<const vulkan::Buffer> own(const NDArray& array, const vulkan::Constant& form);
    void commit();

   private:
    DeviceWeights& owner_;
    WeightStore& store_;
    std::lock_guard<std::mutex> lock_;
    vulkan::Uploader uploader_;
    Forms added_;
  };

 private:
  Precision precision_;
  mutable std::mutex mutex_;
  Forms forms_;
};

}  // namespace sd::graph
