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
/// ONNX's number for an arithmetic type other than bf16.
int elementType(DataType type);

/// A tensor's name, type and shape; the data's fields may follow.
std::string tensorHeader(std::string_view name, int elementType, const Shape& shape);
/// As raw data.
std::string tensor(std::string_view name, const NDArray& values);
std::string externalTensor(std::string_view name, const Shape& shape, std::string_view location,
                           std::string_view offset = "0");

std::string intAttribute(std::string_view name, int64_t value);
std::string intsAttribute(std::string_view name, const Shape& values);
std::string floatAttribute(std::string_view name, float value);
std::string stringAttribute(std::string_view name, std::string_view value);
/// In a function: takes the value of the call's attribute `source`.
std::string referenceAttribute(std::string_view name, std::string_view source);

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

  /// Adds any field to the graph.
  ModelWriter& field(int number, std::string_view bytes);
  /// Adds a function of the domain "local". `body` has its nodes, and `defaults` are attributes.
  ModelWriter& function(std::string_view name, const Strings& inputs, const Strings& outputs, const ModelWriter& body,
                        const Strings& defaults = {});

  std::string bytes() const;
  /// The graph, as a node's attribute.
  std::string asAttribute(std::string_view name) const;

 private:
  int64_t opset_;
  int64_t irVersion_;
  std::string graph_;
  /// The nodes again, as a function's fields.
  std::string body_;
  std::string functions_;
};

}  // namespace sd::test::onnx
