#include "array/data_type.h"

#include <cmath>

#include "array/error.h"

namespace sd {
namespace {

float finiteValue(int bits, int exponentBits, int fractionBits, int bias) {
  const int fraction = bits & ((1 << fractionBits) - 1);
  const int exponent = (bits >> fractionBits) & ((1 << exponentBits) - 1);
  const int significand = exponent == 0 ? 2 * fraction : fraction + (1 << fractionBits);
  const float magnitude = std::ldexp(static_cast<float>(significand), exponent - bias - fractionBits);
  return ((bits >> (exponentBits + fractionBits)) & 1) != 0 ? -magnitude : magnitude;
}

}  // namespace

float decodeNarrow(DataType type, uint8_t stored) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int magnitude = stored & 0x7f;
  switch (type) {
    case DataType::FLOAT8_E4M3FN: return magnitude == 0x7f ? kNan : finiteValue(stored, 4, 3, 7);
    case DataType::FLOAT8_E4M3FNUZ: return stored == 0x80 ? kNan : finiteValue(stored, 4, 3, 8);
    case DataType::FLOAT8_E5M2:
      if (magnitude == 0x7c) return stored == magnitude ? kInfinity : -kInfinity;
      return magnitude > 0x7c ? kNan : finiteValue(stored, 5, 2, 15);
    case DataType::FLOAT8_E5M2FNUZ: return stored == 0x80 ? kNan : finiteValue(stored, 5, 2, 16);
    case DataType::FLOAT8_E8M0: return stored == 0xff ? kNan : std::ldexp(1.0F, stored - 127);
    case DataType::FLOAT4_E2M1: return finiteValue(stored, 2, 1, 1);
    case DataType::INT4:
    case DataType::INT2: return static_cast<int8_t>(stored);
    default: return stored;
  }
}

void throwNotArithmetic(DataType type) { throw badType("elements of type {} cannot be computed with", type); }

std::string_view toString(DataType type) {
  switch (type) {
    case DataType::BOOL: return "bool";
    case DataType::HALF: return "f16";
    case DataType::BFLOAT16: return "bf16";
    case DataType::FLOAT32: return "f32";
    case DataType::DOUBLE: return "f64";
    case DataType::INT8: return "i8";
    case DataType::INT16: return "i16";
    case DataType::INT32: return "i32";
    case DataType::INT64: return "i64";
    case DataType::UINT8: return "u8";
    case DataType::UINT16: return "u16";
    case DataType::UINT32: return "u32";
    case DataType::UINT64: return "u64";
    case DataType::UTF8: return "string";
    case DataType::FLOAT8_E4M3FN: return "f8e4m3fn";
    case DataType::FLOAT8_E4M3FNUZ: return "f8e4m3fnuz";
    case DataType::FLOAT8_E5M2: return "f8e5m2";
    case DataType::FLOAT8_E5M2FNUZ: return "f8e5m2fnuz";
    case DataType::FLOAT8_E8M0: return "f8e8m0";
    case DataType::FLOAT4_E2M1: return "f4e2m1";
    case DataType::INT4: return "i4";
    case DataType::UINT4: return "u4";
    case DataType::INT2: return "i2";
    case DataType::UINT2: return "u2";
    case DataType::SEQUENCE: return "sequence";
    case DataType::NONE: return "none";
  }
  return {};
}

DataType dataTypeFromNumber(int64_t number) {
  const auto type = static_cast<DataType>(number);
  if (static_cast<int64_t>(type) != number || toString(type).empty()) {
    throw badType("{} is not the number of a supported element type", number);
  }
  return type;
}

}  // namespace sd
