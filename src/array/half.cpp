#include "array/half.h"

#include <algorithm>
#include <cmath>

namespace sd {
namespace {

// Rounds straight from the double's bits, because going through float would round twice.
template <int kMantissaBits>
uint16_t narrow(double value) {
  constexpr int kExponentBits = 15 - kMantissaBits;
  constexpr int kMinExponent = 2 - (1 << (kExponentBits - 1));
  constexpr uint64_t kInfinity = ((uint64_t{1} << kExponentBits) - 1) << kMantissaBits;
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 48) & 0x8000;
  if (std::isnan(value)) return static_cast<uint16_t>(sign | kInfinity | (1U << (kMantissaBits - 1)));

  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  const int dropped = 52 - kMantissaBits + std::max(0, kMinExponent - exponent);
  if (dropped > 53) return static_cast<uint16_t>(sign);
  const uint64_t mantissa = (bits & ((uint64_t{1} << 52) - 1)) | (uint64_t{1} << 52);
  const uint64_t odd = (mantissa >> dropped) & 1;
  const uint64_t rounded = (mantissa + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading one carries into the exponent field, which also covers rounding up to the next power of two.
  const uint64_t magnitude = (static_cast<uint64_t>(std::max(0, exponent - kMinExponent)) << kMantissaBits) + rounded;
  return static_cast<uint16_t>(sign | std::min(magnitude, kInfinity));
}

}  // namespace

float16::float16(double value) : bits(narrow<10>(value)) {}
bfloat16::bfloat16(double value) : bits(narrow<7>(value)) {}

float16::operator float() const {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude < 0x400) {
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }
  const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

}  // namespace sd
