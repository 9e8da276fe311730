#include "formats/array_files.h"

#include "formats/descriptor.h"
#include "formats/mapped_file.h"
#include "formats/npy.h"
#include "formats/onnx/onnx.h"

namespace sd::formats {

NDArray loadArray(const std::filesystem::path& path, const graph::ValueType& expected) {
  return withinFile(path, [&] {
    const MappedFile file(path);
    if (file.bytes().empty()) throw badFile("the file is empty");
    if (file.bytes().starts_with(kNpyMagic)) return decodeNpy(file.bytes());
    if (std::optional<NDArray> tensor = onnx::decodeTensorFile(file.bytes(), path, expected)) return *std::move(tensor);
    throw badFile("it is neither a .npy file nor a whole ONNX tensor (.pb)");
  });
}

void saveArray(const NDArray& array, const std::filesystem::path& path, std::string_view name,
               const graph::ValueType& declared) {
  withinFile(path, [&] {
    path.extension() == ".pb" ? onnx::saveTensorFile(array, name, declared.isOptional, path) : saveNpy(array, path);
  });
}

}  // namespace sd::formats
