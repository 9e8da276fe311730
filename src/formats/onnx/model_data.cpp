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
    {"string", DataType::UTF8},
    {"bool", DataType::BOOL},
    {"float16", DataType::HALF},
    {"double", DataType::DOUBLE},
    {"uint32", DataType::UINT32},
    {"uint64", DataType::UINT64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::BFLOAT16},
    {"float8e4m3fn", DataType::FLOAT8_E4M3FN},
    {"float8e4m3fnuz", DataType::FLOAT8_E4M3FNUZ},
    {"float8e5m2", DataType::FLOAT8_E5M2},
    {"float8e5m2fnuz", DataType::FLOAT8_E5M2FNUZ},
    {"uint4", DataType::UINT4},
    {"int4", DataType::INT4},
    {"float4e2m1", DataType::FLOAT4_E2M1},
    {"float8e8m0", DataType::FLOAT8_E8M0},
    {"uint2", DataType::UINT2},
    {"int2", DataType::INT2},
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

NDArray readStrings(const sdonnx_Tensor* tensor, const Shape& shape) {
  std::vector<std::string> strings;
  for (const upb_StringView stored : items(sdonnx_Tensor_string_data, tensor)) strings.emplace_back(text(stored));
  if (std::ssize(strings) != elementCount(shape)) {
    throw badFile("shape {} takes {} strings, but {} are stored", shape, elementCount(shape), strings.size());
  }
  return NDArrayFactory::strings(shape, std::move(strings));
}

/// The first element of a byte lies in its low bits.
NDArray unpack(const NDArray& bytes, const TensorType& type) {
  const int bits = storedBits(type.dtype);
  if (bits == 8) return bytes.view(TensorDesc::dense(type));
  const int64_t perByte = 8 / bits;
  const int sign = type.dtype == DataType::INT4 || type.dtype == DataType::INT2 ? 1 << (bits - 1) : 0;
  const uint8_t* from = bytes.bufferAsT<uint8_t>();
  NDArray result = NDArray::allocate(type);
  std::byte* to = result.buffer();
  for (int64_t left = type.length(); left > 0; left -= perByte) {
    int packed = *from++;
    for (int64_t i = 0; i < std::min(left, perByte); ++i, packed >>= bits) {
      *to++ = static_cast<std::byte>(((packed & ((1 << bits) - 1)) ^ sign) - sign);
    }
  }
  return result;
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

int storedBits(DataType narrow) { return narrow >= DataType::INT2 ? 2 : narrow >= DataType::FLOAT4_E2M1 ? 4 : 8; }

NDArray ModelData::read(const sdonnx_Tensor* tensor) {
  const auto dims = items(sdonnx_Tensor_dims, tensor);
  const TensorType type{dataTypeFromOnnx(sdonnx_Tensor_data_type(tensor)), Shape(dims.begin(), dims.end())};
  checkShape(type.shape);
  if (type.dtype == DataType::UTF8) return readStrings(tensor, type.shape);
  if (!isNarrow(type.dtype)) return readNumbers(tensor, type);
  return unpack(readNumbers(tensor, {DataType::UINT8, {ceilDiv(type.length() * storedBits(type.dtype), 8)}}), type);
}

NDArray ModelData::read(const sdonnx_SparseTensor* sparse) {
  if (!sdonnx_SparseTensor_has_values(sparse) || !sdonnx_SparseTensor_has_indices(sparse)) {
    throw badFile("a sparse tensor needs values and indices");
  }
  const NDArray values = read(sdonnx_SparseTensor_values(sparse));
  const NDArray indices = read(sdonnx_SparseTensor_indices(sparse));
  const auto dims = items(sdonnx_SparseTensor_dims, sparse);
  const TensorType type{values.dataType(), Shape(dims.begin(), dims.end())};
  checkShape(type.shape);
  if (type.bytes() > int64_t{kMaxMessageBytes}) throw unsupported("a sparse {} would take over 2 GiB", type);
  const int64_t count = values.lengthOf();
  // An index is either a place in c order, or a row of coordinates.
  const Shape limits = indices.rankOf() == 2 ? type.shape : Shape{type.length()};
  if (values.rankOf() != 1 || !isInteger(indices.dataType()) || indices.lengthOf() != count * std::ssize(limits)) {
    throw badFile("indices {} do not fit the values {} of a sparse {}", indices.desc(), values.desc(), type);
  }
  const std::vector<int64_t> coordinates = indices.toVector<int64_t>();
  NDArray dense = NDArrayFactory::create('c', type.shape, type.dtype);
  const TensorDesc scalar{{type.dtype, {}}, {}};
  auto coordinate = coordinates.begin();
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = 0;
    for (const int64_t limit : limits) {
      if (*coordinate < 0 || *coordinate >= limit)
        throw badFile("index {} lies outside a sparse {}", *coordinate, type);
      place = place * limit + *coordinate++;
    }
    dense.view(scalar, place).assign(values.view(scalar, i));
  }
  return dense;
}

NDArray ModelData::readNumbers(const sdonnx_Tensor* tensor, const TensorType& type) {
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
