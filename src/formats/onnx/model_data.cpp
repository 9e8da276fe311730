#include "formats/onnx/model_data.h"

#include <algorithm>
#include <charconv>

#include "array/ndarray_factory.h"
#include "formats/descriptor.h"

namespace sd::formats::onnx {
namespace {
namespace fs = std::filesystem;

struct ElementType {
  std::string_view name;
  std::optional<DataType> ours;
};

/// By ONNX's number.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float", DataType::FLOAT32},
    {"uint8", DataType::UINT8},
    {"int8", DataType::INT8},
    {"uint16", DataType::UINT16},
    {"int16", DataType::INT16},
    {"int32", DataType::INT32},
    {"int64", DataType::INT64},
    {"string"},
    {"bool", DataType::BOOL},
    {"float16", DataType::HALF},
    {"double", DataType::DOUBLE},
    {"uint32", DataType::UINT32},
    {"uint64", DataType::UINT64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::BFLOAT16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

constexpr int32_t kExternalLocation = 1;

template <typename Stored>
NDArray borrowField(std::span<const Stored> values, const TensorType& type) {
  if (std::ssize(values) != type.length()) {
    throw badFile("{} takes {} values, but {} are stored", type, type.length(), values.size());
  }
  return NDArrayFactory::wrap('c', type.shape, values);
}

/// Copies values out of the repeated field that ONNX assigns to their type.
NDArray readTypedField(const sdonnx_Tensor* tensor, const TensorType& type) {
  const auto copy = [&](auto field, DataType as) { return borrowField(items(field, tensor), type).cast(as).dup(); };
  switch (type.dtype) {
    case DataType::FLOAT32: return borrowField(items(sdonnx_Tensor_float_data, tensor), type).dup();
    case DataType::DOUBLE: return copy(sdonnx_Tensor_double_data, type.dtype);
    case DataType::INT64: return copy(sdonnx_Tensor_int64_data, type.dtype);
    case DataType::UINT32:
    case DataType::UINT64: return copy(sdonnx_Tensor_uint64_data, type.dtype);
    case DataType::HALF:
    case DataType::BFLOAT16:
      return borrowStored(bytesOf(copy(sdonnx_Tensor_int32_data, DataType::UINT16)), type, nullptr).dup();
    default: return copy(sdonnx_Tensor_int32_data, type.dtype);
  }
}

uint64_t parseCount(std::string_view key, std::string_view digits) {
  uint64_t count = 0;
  const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (failure != std::errc() || end != digits.data() + digits.size()) {
    throw badFile("the external data's {} '{}' is not a byte count", key, digits);
  }
  return count;
}

bool liesUnder(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A model must not be able to read its user's other files. Links are fine within the model's folder, or within that
/// of the file that the model itself links to, which is how model caches store them.
fs::path resolveExternal(const fs::path& model, const fs::path& location) {
  if (model.empty()) throw badFile("a model in memory needs to be told the folder of its external data");
  if (location.empty() || location.is_absolute() || std::ranges::count(location, "..") != 0 ||
      location.native().find('\0') != std::string::npos) {
    throw badFile("it must be a relative path inside the model's folder");
  }
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  fs::path target = fs::canonical(folder / location);
  if (!liesUnder(target, folder) && !(model.has_filename() && liesUnder(target, fs::canonical(model).parent_path()))) {
    throw badFile("it links to a file outside the model's folder");
  }
  return target;
}

}  // namespace

DataType dataTypeFromOnnx(int64_t number) {
  if (number < 0 || number >= std::ssize(kElementTypes)) throw unsupported("element type {} is not supported", number);
  const ElementType& type = kElementTypes[number];
  if (!type.ours) throw unsupported("element type {} is not supported", type.name);
  return *type.ours;
}

int32_t dataTypeToOnnx(DataType type) {
  return static_cast<int32_t>(std::ranges::find(kElementTypes, type, &ElementType::ours) - kElementTypes);
}

NDArray ModelData::read(const sdonnx_Tensor* tensor) {
  const auto dims = items(sdonnx_Tensor_dims, tensor);
  const TensorType type{dataTypeFromOnnx(sdonnx_Tensor_data_type(tensor)), Shape(dims.begin(), dims.end())};
  checkShape(type.shape);
  if (sdonnx_Tensor_data_location(tensor) == kExternalLocation) return readExternal(tensor, type);
  const std::string_view raw = text(sdonnx_Tensor_raw_data(tensor));
  return raw.empty() ? readTypedField(tensor, type) : borrowStored(raw, type, file_);
}

NDArray ModelData::readExternal(const sdonnx_Tensor* tensor, const TensorType& type) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = type.bytes();
  for (const sdonnx_Entry* entry : items(sdonnx_Tensor_external_data, tensor)) {
    const std::string_view key = text(sdonnx_Entry_key(entry));
    const std::string_view value = text(sdonnx_Entry_value(entry));
    if (key == "location") location = value;
    if (key == "offset") offset = parseCount(key, value);
    if (key == "length") length = parseCount(key, value);
  }
  const auto& file = externalFile(location);
  const std::string_view bytes = file->bytes();
  if (offset > bytes.size() || length > bytes.size() - offset) {
    throw badFile("{} bytes at offset {} pass the end of '{}', which has {}", length, offset, location, bytes.size());
  }
  return borrowStored(bytes.substr(offset, length), type, file);
}

const std::shared_ptr<const MappedFile>& ModelData::externalFile(const std::string& location) {
  if (const auto known = externalFiles_.find(location); known != externalFiles_.end()) return known->second;
  auto file = withinFile(formatText("external data '{}'", location),
                         [&] { return std::make_shared<const MappedFile>(resolveExternal(path_, location)); });
  return externalFiles_[location] = std::move(file);
}

void ModelData::evict(const NDArray& constant) const {
  file_->evict(constant);
  for (const auto& [location, file] : externalFiles_) file->evict(constant);
}

}  // namespace sd::formats::onnx
