#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include "array/half.h"

namespace sd {

/// Element types, with libnd4j's names and numbers. The numbers are stored in files.
enum class DataType : uint8_t {
  BOOL = 1,
  HALF = 3,
  FLOAT32 = 5,
  DOUBLE = 6,
  INT8 = 7,
  INT16 = 8,
  INT32 = 9,
  INT64 = 10,
  UINT8 = 11,
  UINT16 = 12,
  UINT32 = 13,
  UINT64 = 14,
  BFLOAT16 = 17,
  /// Each element is a std::string.
  UTF8 = 50,
  /// Narrow types, for storage: one byte per element. Floats keep their bits in its low end, and integers their
  /// value, so that they can be read as i8 or u8. The numbers from here on are Spindle's own.
  FLOAT8_E4M3FN = 60,
  FLOAT8_E4M3FNUZ = 61,
  FLOAT8_E5M2 = 62,
  FLOAT8_E5M2FNUZ = 63,
  FLOAT8_E8M0 = 64,
  FLOAT4_E2M1 = 65,
  INT4 = 66,
  UINT4 = 67,
  INT2 = 68,
  UINT2 = 69,
  /// A scalar that holds a list of arrays; see NDArray::items().
  SEQUENCE = 80,
  /// A scalar that stands for an optional without a value. An optional that has one is just that value.
  NONE = 81,
};

/// Bools, integers and floats that have a C++ type, and that ops compute with.
constexpr bool isArithmetic(DataType type) { return type <= DataType::BFLOAT16; }
constexpr bool isNarrow(DataType type) { return type >= DataType::FLOAT8_E4M3FN && type <= DataType::UINT2; }
/// Strings, sequences and none: their elements are objects, which no kernel sees and which cannot be borrowed.
constexpr bool isObject(DataType type) { return type == DataType::UTF8 || type >= DataType::SEQUENCE; }
/// The value of one element of a narrow type.
float decodeNarrow(DataType type, uint8_t stored);
[[noreturn]] void throwNotArithmetic(DataType type);

/// Throws for a number that names no type.
DataType dataTypeFromNumber(int64_t number);
/// "f32", "i64", "u8", "bool" and so on.
std::string_view toString(DataType type);

/// Calls visitor(T{}) with the C++ type of `type`, which must be arithmetic. Code that only moves data should go by
/// sizeOf() instead.
template <typename Visitor>
constexpr decltype(auto) visitType(DataType type, const Visitor& visitor) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (type) {
    case DataType::BOOL: return visitor(bool{});
    case DataType::HALF: return visitor(float16{});
    case DataType::BFLOAT16: return visitor(bfloat16{});
    case DataType::DOUBLE: return visitor(double{});
    case DataType::INT8: return visitor(int8_t{});
    case DataType::INT16: return visitor(int16_t{});
    case DataType::INT32: return visitor(int32_t{});
    case DataType::INT64: return visitor(int64_t{});
    case DataType::UINT8: return visitor(uint8_t{});
    case DataType::UINT16: return visitor(uint16_t{});
    case DataType::UINT32: return visitor(uint32_t{});
    case DataType::UINT64: return visitor(uint64_t{});
    case DataType::FLOAT32: break;
    default: throwNotArithmetic(type);
  }
  // NOLINTEND(bugprone-branch-clone)
  return visitor(float{});
}

template <typename T>
consteval DataType dataTypeOf() {
  using enum DataType;
  for (const DataType type :
       {BOOL, HALF, FLOAT32, DOUBLE, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BFLOAT16}) {
    if (visitType(type, [](auto value) { return std::is_same_v<decltype(value), std::remove_const_t<T>>; }))
      return type;
  }
  __builtin_unreachable();  // not a constant expression, so other types fail to compile
}

constexpr int64_t sizeOf(DataType type) {
  if (!isArithmetic(type)) return type == DataType::UTF8 ? int64_t{sizeof(std::string)} : 1;
  return visitType(type, [](auto value) { return static_cast<int64_t>(sizeof(value)); });
}
constexpr bool isFloating(DataType type) {
  return type == DataType::FLOAT32 || type == DataType::DOUBLE || type == DataType::HALF || type == DataType::BFLOAT16;
}
constexpr bool isInteger(DataType type) { return type >= DataType::INT8 && type <= DataType::UINT64; }
constexpr bool isUnsigned(DataType type) { return type >= DataType::UINT8 && type <= DataType::UINT64; }

/// The one rule for casts: floats truncate and saturate into integers (NaN gives 0), and integers wrap.
template <typename To, typename From>
To convertElement(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convertElement<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value <= 0 ? Limits::min() : To{0};
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number here
  }
}

}  // namespace sd
