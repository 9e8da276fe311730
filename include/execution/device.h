#pragma once

#include <cstdint>
#include <string_view>

namespace sd {

/// Where a model runs.
enum class Device : uint8_t { Cpu, Vulkan };

/// How f32 values may be stored and multiplied inside a model. Its inputs and results keep their types.
enum class Precision : uint8_t { F32, BF16, F16 };

constexpr std::string_view toString(Device device) { return device == Device::Cpu ? "cpu" : "vulkan"; }
constexpr std::string_view toString(Precision precision) {
  if (precision == Precision::F32) return "f32";
  return precision == Precision::BF16 ? "bf16" : "f16";
}

}  // namespace sd
