#pragma once

#include <filesystem>
#include <map>

#include "formats/mapped_file.h"
#include "formats/onnx/messages.h"
#include "graph/graph.h"

namespace sd::formats::onnx {

/// Throws for a type that Spindle lacks.
DataType dataTypeFromOnnx(int64_t number);
int32_t dataTypeToOnnx(DataType type);
/// The bits that ONNX gives each element of a narrow type.
int storedBits(DataType narrow);

/// The files that hold a model's tensors: the model's own, and those of its external data.
class ModelData final : public graph::WeightSource {
 public:
  /// Without a `file`, arrays live only as long as the bytes that were parsed.
  ModelData(std::shared_ptr<const MappedFile> file, std::filesystem::path path)
      : file_(std::move(file)), path_(std::move(path)) {}

  /// Raw and external data are borrowed where they lie, aligned or not, unless several elements share a byte.
  NDArray read(const sdonnx_Tensor* tensor);
  /// Gives it dense.
  NDArray read(const sdonnx_SparseTensor* sparse);

  /// ONNX files have no checksums.
  void verify(const NDArray& /*constant*/) const override {}
  void evict(const NDArray& constant) const override;
  std::shared_ptr<const std::byte> findPacked(std::string_view /*key*/, int64_t /*bytes*/) const override {
    return nullptr;
  }

 private:
  NDArray readNumbers(const sdonnx_Tensor* tensor, const TensorType& type);
  NDArray readExternal(const sdonnx_Tensor* tensor, const TensorType& type);
  const std::shared_ptr<const MappedFile>& externalFile(const std::string& location);

  std::shared_ptr<const MappedFile> file_;
  std::filesystem::path path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> externalFiles_;
};

}  // namespace sd::formats::onnx
