#pragma once

#include <string>
#include <vector>

#include "execution/cpu_features.h"
#include "execution/device.h"

namespace sd::ops {

/// How kernels are chosen and run.
struct KernelOptions {
  /// 0 means the pool's size. Results do not depend on it.
  int threads = 0;
  /// One of availableIsas().
  Isa isa = bestIsa();
  /// A helper to ask before the others, or "reference" for the plain kernels alone.
  std::string helper;
  /// Helpers never to ask.
  std::vector<std::string> disabledHelpers;
  /// F16 needs a model on Device::Vulkan.
  Precision precision = Precision::F32;

  bool operator==(const KernelOptions&) const = default;
};

}  // namespace sd::ops
