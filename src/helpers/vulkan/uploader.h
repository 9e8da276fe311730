#pragma once

#include "helpers/vulkan/gpu.h"
#include "helpers/vulkan/kernel.h"

namespace sd::vulkan {

/// NDArray::assign(), with the CPU's fast kernels.
void convertInto(const NDArray& from, NDArray to);

/// Brings constants to the device, many to a submit.
class Uploader {
 public:
  /// The buffer is filled by the next flush() at the latest.
  std::shared_ptr<const Buffer> add(const Constant& constant, const NDArray& source);
  void flush();

 private:
  std::unique_ptr<Buffer> staging_;
  int64_t used_ = 0;
  Transfers pending_;
};

}  // namespace sd::vulkan
