#include "support/onnx_writer.h"

#include "support/files.h"

namespace sd::test::onnx {

static std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += static_cast<char>(value % 128 + 128);
  return bytes + static_cast<char>(value);
}

std::string numberField(int number, int64_t value) { return varint(number * 8) + varint(value); }

std::string bytesField(int number, std::string_view bytes) {
  return (varint(number * 8 + 2) + varint(bytes.size())).append(bytes);
}

int elementType(DataType type) {
  using enum DataType;
  const DataType numbered[] = {FLOAT32, UINT8, INT8, UINT16, INT16,  INT32, INT64,
                               UTF8,    BOOL,  HALF, DOUBLE, UINT32, UINT64};
  return 1 + static_cast<int>(std::ranges::find(numbered, type) - numbered);
}

std::string tensorHeader(std::string_view name, int elementType, const Shape& shape) {
  std::string fields;
  for (const int64_t size : shape) fields += numberField(1, size);
  return fields + numberField(2, elementType) + bytesField(8, name);
}

std::string tensor(std::string_view name, const NDArray& values) {
  const NDArray dense = values.contiguous();
  return tensorHeader(name, elementType(values.dataType()), values.shape()) +
         bytesField(9, {reinterpret_cast<const char*>(dense.buffer()), static_cast<size_t>(dense.desc().bytes())});
}

std::string externalTensor(std::string_view name, const Shape& shape, std::string_view location,
                           std::string_view offset) {
  const auto entry = [](std::string_view key, std::string_view value) {
    return bytesField(13, bytesField(1, key) + bytesField(2, value));
  };
  return tensorHeader(name, kFloat, shape) + entry("location", location) + entry("offset", offset) + numberField(14, 1);
}

static std::string attribute(std::string_view name, int type, const std::string& value) {
  return bytesField(1, name) + value + numberField(20, type);
}

std::string intAttribute(std::string_view name, int64_t value) { return attribute(name, 2, numberField(3, value)); }

std::string intsAttribute(std::string_view name, const Shape& values) {
  std::string fields;
  for (const int64_t value : values) fields += numberField(8, value);
  return attribute(name, 7, fields);
}

std::string floatAttribute(std::string_view name, float value) {
  return attribute(name, 1, varint(2 * 8 + 5).append(reinterpret_cast<const char*>(&value), sizeof value));
}

std::string stringAttribute(std::string_view name, std::string_view value) {
  return attribute(name, 3, bytesField(4, value));
}

ModelWriter& ModelWriter::input(std::string_view name, const Shape& shape, int elementType) {
  std::string dims;
  for (const int64_t size : shape) dims += bytesField(1, size < 0 ? bytesField(2, "n") : numberField(1, size));
  const std::string type = bytesField(1, numberField(1, elementType) + bytesField(2, dims));
  graph_ += bytesField(11, bytesField(1, name) + bytesField(2, type));
  return *this;
}

ModelWriter& ModelWriter::initializer(std::string_view tensor) {
  graph_ += bytesField(5, tensor);
  return *this;
}

ModelWriter& ModelWriter::node(std::string_view op, const Strings& inputs, const Strings& outputs,
                               const Strings& attributes) {
  std::string fields;
  for (const std::string& input : inputs) fields += bytesField(1, input);
  for (const std::string& output : outputs) fields += bytesField(2, output);
  const size_t dot = op.rfind('.');
  fields += bytesField(3, "node_" + outputs.at(0)) + bytesField(4, op.substr(dot + 1));
  for (const std::string& attribute : attributes) fields += bytesField(5, attribute);
  if (dot != std::string_view::npos) fields += bytesField(7, op.substr(0, dot));
  graph_ += bytesField(1, fields);
  body_ += bytesField(7, fields);
  return *this;
}

ModelWriter& ModelWriter::output(std::string_view name) {
  graph_ += bytesField(12, bytesField(1, name));
  return *this;
}

ModelWriter& ModelWriter::field(int number, std::string_view bytes) {
  graph_ += bytesField(number, bytes);
  return *this;
}

ModelWriter& ModelWriter::function(std::string_view name, const Strings& inputs, const Strings& outputs,
                                   const ModelWriter& body, const Strings& defaults) {
  std::string fields = bytesField(1, name) + body.body_ + bytesField(10, "local");
  for (const std::string& input : inputs) fields += bytesField(4, input);
  for (const std::string& output : outputs) fields += bytesField(5, output);
  for (const std::string& value : defaults) fields += bytesField(11, value);
  functions_ += bytesField(25, fields);
  return *this;
}

std::string referenceAttribute(std::string_view name, std::string_view source) {
  return bytesField(1, name) + bytesField(21, source);
}

std::string ModelWriter::asAttribute(std::string_view name) const { return attribute(name, 5, bytesField(6, graph_)); }

std::string ModelWriter::bytes() const {
  std::string file =
      numberField(1, irVersion_) + bytesField(7, graph_) + bytesField(8, numberField(2, opset_)) + functions_;
  keepAsSeed(file);
  return file;
}

}  // namespace sd::test::onnx
