#include "array/ndarray_factory.h"
#include "formats/onnx/model_data.h"
#include "formats/onnx/onnx.h"
#include "formats/save_file.h"

namespace sd::formats::onnx {
namespace {

enum ElementKind : int32_t { kTensor = 1, kSequence = 3 };

// The three kinds of message number their fields alike, so a foreign field is what tells them apart.
template <typename Message>
bool isWhollyKnown(const Message* message) {
  return message != nullptr && !upb_Message_HasUnknown(reinterpret_cast<const upb_Message*>(message));
}

NDArray readSequence(const sdonnx_Sequence* sequence, DataType typeIfEmpty, ModelData& data) {
  if (!isWhollyKnown(sequence)) throw badFile("it is not a whole ONNX sequence of tensors (.pb)");
  std::vector<NDArray> arrays;
  for (const sdonnx_Tensor* tensor : items(sdonnx_Sequence_tensor_values, sequence)) {
    arrays.push_back(data.read(tensor).dup());
  }
  const DataType type = arrays.empty() ? typeIfEmpty : arrays[0].dataType();
  return NDArrayFactory::sequence(type, std::move(arrays));
}

NDArray pack(const NDArray& dense) {
  const int bits = storedBits(dense.dataType());
  NDArray bytes = NDArrayFactory::create<uint8_t>('c', {ceilDiv(dense.lengthOf() * bits, 8)});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  for (int64_t i = 0, count = dense.lengthOf(); i < count; ++i) {
    bytes.buffer()[i * bits / 8] |= (dense.buffer()[i] & mask) << (i * bits % 8);
  }
  return bytes;
}

class ValueWriter {
 public:
  void save(const NDArray& value, std::string_view name, bool asOptional, const std::filesystem::path& path) {
    if (asOptional || value.isNone()) {
      write(optional(value), sdonnx_Optional_set_name, sdonnx_Optional_serialize, name, path);
    } else if (value.isSequence()) {
      write(sequence(value), sdonnx_Sequence_set_name, sdonnx_Sequence_serialize, name, path);
    } else {
      write(tensor(value), sdonnx_Tensor_set_name, sdonnx_Tensor_serialize, name, path);
    }
  }

 private:
  template <typename Message, typename SetName, typename Serialize>
  void write(Message* message, SetName setName, Serialize serialize, std::string_view name,
             const std::filesystem::path& path) {
    count(name.size());
    setName(message, view(name));
    size_t size = 0;
    const char* encoded = allocated(serialize(message, arena_.get(), &size));
    saveFile(path, {{encoded, size}});
  }

  void count(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ >= kMaxMessageBytes) throw unsupported("a .pb file holds under 2 GiB; save to a .npy file");
  }

  void fill(sdonnx_Tensor* tensor, const NDArray& array) {
    if (array.dataType() != DataType::UTF8) count(array.desc().bytes());
    const NDArray dense = kept_.emplace_back(array.contiguous());
    for (const int64_t size : dense.shape()) allocated(sdonnx_Tensor_add_dims(tensor, size, arena_.get()));
    sdonnx_Tensor_set_data_type(tensor, dataTypeToOnnx(dense.dataType()));
    if (dense.dataType() != DataType::UTF8) {
      const NDArray stored = isNarrow(dense.dataType()) ? kept_.emplace_back(pack(dense)) : dense;
      return sdonnx_Tensor_set_raw_data(tensor, view(bytesOf(stored)));
    }
    for (int64_t i = 0; i < dense.lengthOf(); ++i) {
      count(dense.stringAt(i).size() + 2);
      allocated(sdonnx_Tensor_add_string_data(tensor, view(dense.stringAt(i)), arena_.get()));
    }
  }

  sdonnx_Tensor* tensor(const NDArray& array) {
    sdonnx_Tensor* message = allocated(sdonnx_Tensor_new(arena_.get()));
    fill(message, array);
    return message;
  }

  sdonnx_Sequence* sequence(const NDArray& value) {
    sdonnx_Sequence* message = allocated(sdonnx_Sequence_new(arena_.get()));
    sdonnx_Sequence_set_elem_type(message, kTensor);
    for (const NDArray& item : value.items()) {
      fill(allocated(sdonnx_Sequence_add_tensor_values(message, arena_.get())), item);
    }
    return message;
  }

  sdonnx_Optional* optional(const NDArray& value) {
    sdonnx_Optional* message = allocated(sdonnx_Optional_new(arena_.get()));
    if (value.isNone()) return message;
    sdonnx_Optional_set_elem_type(message, value.isSequence() ? kSequence : kTensor);
    value.isSequence() ? sdonnx_Optional_set_sequence_value(message, sequence(value))
                       : sdonnx_Optional_set_tensor_value(message, tensor(value));
    return message;
  }

  Arena arena_;
  /// What the messages point into.
  std::vector<NDArray> kept_;
  size_t bytes_ = 0;
};

}  // namespace

std::optional<NDArray> decodeTensorFile(std::string_view bytes, const std::filesystem::path& path,
                                        const graph::ValueType& expected) {
  const Arena arena;
  ModelData data(nullptr, path);
  const sdonnx_Optional* optional = expected.isOptional ? arena.parse(sdonnx_Optional_parse_ex, bytes) : nullptr;
  // A sequence of tensors also parses as an optional tensor.
  if (isWhollyKnown(optional) && !(expected.isSequence && sdonnx_Optional_has_tensor_value(optional))) {
    if (const sdonnx_Tensor* tensor = sdonnx_Optional_tensor_value(optional)) return data.read(tensor).dup();
    const sdonnx_Sequence* sequence = sdonnx_Optional_sequence_value(optional);
    return sequence != nullptr ? readSequence(sequence, expected.dtype, data) : NDArrayFactory::none();
  }
  if (expected.isSequence) return readSequence(arena.parse(sdonnx_Sequence_parse_ex, bytes), expected.dtype, data);
  const sdonnx_Tensor* tensor = arena.parse(sdonnx_Tensor_parse_ex, bytes);
  if (tensor == nullptr || !sdonnx_Tensor_has_data_type(tensor)) return std::nullopt;
  return data.read(tensor).dup();
}

void saveTensorFile(const NDArray& value, std::string_view name, bool asOptional, const std::filesystem::path& path) {
  ValueWriter().save(value, name, asOptional, path);
}

}  // namespace sd::formats::onnx
