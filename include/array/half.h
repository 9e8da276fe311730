#pragma once

#include <bit>
#include <cstdint>

namespace sd {

/// IEEE binary16, a storage type: arithmetic happens in float. Conversion rounds to nearest, ties to even.
struct float16 {
  float16() = default;
  explicit float16(double value);
  operator float() const;

  uint16_t bits;
};

/// The upper half of a float, a storage type like float16.
struct bfloat16 {
  bfloat16() = default;
  explicit bfloat16(double value);
  operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

  uint16_t bits;
};

}  // namespace sd
