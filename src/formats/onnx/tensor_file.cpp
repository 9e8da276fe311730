#include "formats/onnx/model_data.h"
#include "formats/onnx/onnx.h"
#include "formats/save_file.h"

namespace sd::formats::onnx {

std::optional<NDArray> decodeTensorFile(std::string_view bytes, const std::filesystem::path& path) {
  const Arena arena;
  const sdonnx_Tensor* tensor = arena.parse(sdonnx_Tensor_parse_ex, bytes);
  if (tensor == nullptr || !sdonnx_Tensor_has_data_type(tensor)) return std::nullopt;
  return ModelData(nullptr, path).read(tensor).dup();
}

void saveTensorFile(const NDArray& array, std::string_view name, const std::filesystem::path& path) {
  if (array.desc().bytes() + name.size() >= kMaxMessageBytes) {
    throw unsupported("a .pb file holds under 2 GiB, and {} is larger; save to a .npy file", TensorType(array.desc()));
  }
  const NDArray dense = array.contiguous();
  const Arena arena;
  sdonnx_Tensor* tensor = sdonnx_Tensor_new(arena.get());
  if (tensor == nullptr) throw std::bad_alloc();
  for (const int64_t size : dense.shape()) {
    if (!sdonnx_Tensor_add_dims(tensor, size, arena.get())) throw std::bad_alloc();
  }
  sdonnx_Tensor_set_data_type(tensor, dataTypeToOnnx(dense.dataType()));
  sdonnx_Tensor_set_name(tensor, {name.data(), name.size()});
  sdonnx_Tensor_set_raw_data(tensor, {bytesOf(dense).data(), bytesOf(dense).size()});
  size_t size = 0;
  const char* encoded = sdonnx_Tensor_serialize(tensor, arena.get(), &size);
  if (encoded == nullptr) throw std::bad_alloc();
  saveFile(path, {{encoded, size}});
}

}  // namespace sd::formats::onnx
