#include "array/data_type.h"

#include "array/error.h"

namespace sd {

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
