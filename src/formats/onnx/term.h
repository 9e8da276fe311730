#pragma once

#include "formats/onnx/translators.h"
#include "graph/term.h"

// The inputs and attributes of a node, as terms.
namespace sd::formats::onnx {

using graph::constant;
using graph::Sizes;
using graph::swish;
using graph::Term;

inline Term input(NodeReader& node, size_t index) { return {node, node.input(index)}; }
inline Term optionalInput(NodeReader& node, size_t index) { return {node, node.optionalInput(index)}; }
/// Attributes that are lists, as vectors. A missing one is empty.
Term integersAttribute(NodeReader& node, std::string_view name);
Term realsAttribute(NodeReader& node, std::string_view name);
/// An attribute that names an element type.
std::optional<DataType> typeAttribute(NodeReader& node, std::string_view name);

/// For the QLinear ops: the input with its scale and zero point after it, and the result by those at `scale`.
Term dequantizedInput(NodeReader& node, size_t index, int64_t axis = 1);
void finishQuantized(NodeReader& node, Term result, size_t scale);

}  // namespace sd::formats::onnx
