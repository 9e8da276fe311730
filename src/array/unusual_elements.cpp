#include <array>
#include <charconv>
#include <cmath>

#include "array/error.h"
#include "array/row_copy.h"

namespace sd {
namespace {

template <typename T>
T read(const std::byte* from, DataType type) {
  T value;
  rowCopy(type, dataTypeOf<T>())(from, 0, reinterpret_cast<std::byte*>(&value), 0, 1);
  return value;
}

template <typename T>
void write(T value, std::byte* to, DataType type) {
  rowCopy(dataTypeOf<T>(), type)(reinterpret_cast<const std::byte*>(&value), 0, to, 0, 1);
}

// The shortest text that reads back as the same number, with ONNX's names for the rest.
template <typename T>
std::string floatText(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-INF" : "INF";
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string numberText(const std::byte* from, DataType type) {
  if (type == DataType::DOUBLE) return floatText(read<double>(from, type));
  if (isFloating(type)) return floatText(read<float>(from, type));
  return isUnsigned(type) ? std::to_string(read<uint64_t>(from, type)) : std::to_string(read<int64_t>(from, type));
}

template <typename T>
bool parseAs(std::string_view text, std::byte* to, DataType type) {
  T value{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size()) return false;
  write(value, to, type);
  return true;
}

void parseNumber(std::string_view text, std::byte* to, DataType type) {
  std::string_view digits = text.substr(0, text.find_last_not_of(' ') + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(" +"), digits.size()));
  if (isInteger(type) && (parseAs<int64_t>(digits, to, type) || parseAs<uint64_t>(digits, to, type))) return;
  if (!parseAs<double>(digits, to, type)) throw badArgument("the string '{}' is not a number", text.substr(0, 100));
}

}  // namespace

void convertUnusual(const std::byte* from, DataType fromType, std::byte* to, DataType toType) {
  if (isNarrow(fromType) && fromType == toType) {
    *to = *from;
  } else if (fromType >= DataType::SEQUENCE || toType >= DataType::SEQUENCE || isNarrow(toType)) {
    throw badType("elements of type {} cannot be assigned to an array of type {}", fromType, toType);
  } else if (isNarrow(fromType)) {
    const float value = decodeNarrow(fromType, static_cast<uint8_t>(*from));
    if (toType == DataType::UTF8) {
      *reinterpret_cast<std::string*>(to) = floatText(value);
    } else if (fromType >= DataType::INT4) {
      write(static_cast<int32_t>(value), to, toType);
    } else {
      write(value, to, toType);
    }
  } else if (fromType != DataType::UTF8) {
    *reinterpret_cast<std::string*>(to) = numberText(from, fromType);
  } else if (toType == DataType::UTF8) {
    *reinterpret_cast<std::string*>(to) = *reinterpret_cast<const std::string*>(from);
  } else {
    parseNumber(*reinterpret_cast<const std::string*>(from), to, toType);
  }
}

}  // namespace sd
