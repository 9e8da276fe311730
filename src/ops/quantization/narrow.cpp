#include "ops/quantization/narrow.h"

#include <cmath>

namespace sd::ops {
namespace {

struct FloatFormat {
  int fractionBits;
  int bias;
  int sign;
  /// The codes of the largest finite value, of what a larger one becomes unless it saturates, and of NaN.
  int largest;
  int overflow;
  int nan;

  uint8_t encode(double value, bool saturate) const {
    const int signBit = std::signbit(value) ? sign : 0;
    if (std::isnan(value)) return nan | signBit;
    const double size = std::min(std::abs(value), 0x1p20);
    const int exponent = std::max(std::ilogb(size), 1 - bias);
    const int code = ((exponent + bias - 1) << fractionBits) +
                     static_cast<int>(std::nearbyint(std::ldexp(size, fractionBits - exponent)));
    // Where the sign alone means NaN, there is no negative zero.
    if (code == 0 && nan == 0x80) return 0;
    return (code <= largest ? code : saturate ? largest : overflow) | signBit;
  }
};

uint8_t encodePowerOfTwo(double value, const CastArgs& rules) {
  constexpr uint8_t kNan = 0xff;
  if (std::isnan(value)) return kNan;
  const double size = std::clamp(std::abs(value), 0x1p-200, 0x1p200);
  const int exponent = std::ilogb(size);
  const double fraction = std::ldexp(size, -exponent);
  const bool up = rules.rounding == CastArgs::Rounding::Up
                      ? fraction > 1
                      : rules.rounding == CastArgs::Rounding::Nearest && fraction >= 1.5;
  const int code = exponent + 127 + (up ? 1 : 0);
  return rules.saturate || (code >= 0 && code < kNan) ? std::clamp(code, 0, kNan - 1) : kNan;
}

}  // namespace

uint8_t encodeNarrow(DataType type, double value, const CastArgs& rules) {
  const auto wrapped = [&](int bits, bool isSigned) {
    const int64_t lowest = isSigned ? -(1 << (bits - 1)) : 0;
    const int64_t mask = (1 << bits) - 1;
    return static_cast<uint8_t>((((convertElement<int64_t>(value) & mask) - lowest) & mask) + lowest);
  };
  switch (type) {
    case DataType::FLOAT8_E4M3FN: return FloatFormat{3, 7, 0x80, 0x7e, 0x7f, 0x7f}.encode(value, rules.saturate);
    case DataType::FLOAT8_E4M3FNUZ: return FloatFormat{3, 8, 0x80, 0x7f, 0x80, 0x80}.encode(value, rules.saturate);
    case DataType::FLOAT8_E5M2: return FloatFormat{2, 15, 0x80, 0x7b, 0x7c, 0x7e}.encode(value, rules.saturate);
    case DataType::FLOAT8_E5M2FNUZ: return FloatFormat{2, 16, 0x80, 0x7f, 0x80, 0x80}.encode(value, rules.saturate);
    case DataType::FLOAT4_E2M1: return FloatFormat{1, 1, 8, 7, 7, 8}.encode(value, true);
    case DataType::FLOAT8_E8M0: return encodePowerOfTwo(value, rules);
    case DataType::INT4: return wrapped(4, true);
    case DataType::UINT4: return wrapped(4, false);
    case DataType::INT2: return wrapped(2, true);
    default: return wrapped(2, false);
  }
}

void storeNarrow(std::span<const double> values, const CastArgs& rules, const NDArray& target) {
  std::byte* to = target.buffer();
  for (const double value : values) *to++ = std::byte{encodeNarrow(target.dataType(), value, rules)};
}

}  // namespace sd::ops
