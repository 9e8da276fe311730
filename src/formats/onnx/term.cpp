#include "formats/onnx/term.h"

#include "array/ndarray_factory.h"

namespace sd::formats::onnx {

Term integersAttribute(NodeReader& node, std::string_view name) {
  const NodeReader::Integers values = node.integers(name);
  return constant(node, NDArrayFactory::create<int64_t>('c', {std::ssize(values)}, values));
}

Term realsAttribute(NodeReader& node, std::string_view name) {
  const std::span<const float> values = node.reals(name);
  return constant(node, NDArrayFactory::create<float>('c', {std::ssize(values)}, values));
}

std::optional<DataType> typeAttribute(NodeReader& node, std::string_view name) {
  const int64_t number = node.integer(name, 0);
  return number == 0 ? std::nullopt : std::optional(dataTypeFromOnnx(number));
}

}  // namespace sd::formats::onnx
