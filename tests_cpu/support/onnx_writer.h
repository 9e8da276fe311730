#pragma once

#include <string>
#include <vector>

#include "array/ndarray.h"

// Writes ONNX by protobuf's wire rules, with no code or schema in common with the importer.
namespace sd::test::onnx {

std::string numberField(int number, int64_t value);
std::string bytesField(int number, std::string_view bytes);

inline constexpr int kFloat = 1;
inline constexpr int kInt64 = 7;

/// A tensor's name, type and shape; the data's fields may follow.
std::string tensorHeader(std::string_view name, int elementType, const Shape& shape);
/// f32 or i64, as raw data.
std::string tensor(std::string_view name, const NDArray& values);
std::string externalTensor(std::string_view name, const Shape& shape, std::string_view location,
                           std::string_view offset = "0");

std::string intAttribute(std::string_view name, int64_t value);
std::string intsAttribute(std::string_view name, const Shape& values);
std::string floatAttribute(std::string_view name, float value);
std::string stringAttribute(std::string_view name, std::string_view value);

class ModelWriter {
 public:
  using Strings = std::vector<std::string>;

  explicit ModelWriter(int64_t opset = 17, int64_t irVersion = 8) : opset_(opset), irVersion_(irVersion) {}

  /// A size of -1 is a free axis called "n".
  ModelWriter& input(std::string_view name, const Shape& shape, int elementType = kFloat);
  ModelWriter& initializer(std::string_view tensor);
  /// "domain.Op" gives the op a domain. The node is called "node_" and its first output.
  ModelWriter& node(std::string_view op, const Strings& inputs, const Strings& outputs, const Strings& attributes = {});
  ModelWriter& output(std::string_view name);

  std::string bytes() const;

 private:
  int64_t opset_;
  int64_t irVersion_;
  std::string graph_;
};

}  // namespace sd::test::onnx
