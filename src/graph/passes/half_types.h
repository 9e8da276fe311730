#pragma once

#include "array/function_ref.h"
#include "graph/graph.h"

// Follows f16 and bf16 through a graph whose shapes need not be known.
namespace sd::graph {

/// f16 or bf16. Empty for any other type, and for one that is not known.
using HalfType = std::optional<DataType>;

inline HalfType asHalf(DataType type) {
  return type == DataType::HALF || type == DataType::BFLOAT16 ? HalfType(type) : std::nullopt;
}
/// For an input or a constant.
HalfType halfTypeOf(const Value& value);

/// How an op treats floats, if it means the same for each type of them.
struct FloatUse {
  /// Otherwise it only moves them.
  bool computes;
  /// Bit i: input i has the results' type. Bit 31 stands for all later inputs too.
  uint32_t inputs;

  /// Empty for every op that is not known to be such.
  static std::optional<FloatUse> of(const ops::OpDef& op);
  bool covers(size_t input) const { return ((inputs >> std::min<size_t>(input, 31)) & 1) != 0; }
};

/// That of all the node's results, given those of its inputs. `typeOf` must take kNoValue.
HalfType halfResultOf(const Node& node, FunctionRef<HalfType(ValueId)> typeOf);

/// Whether the graph has convolutions, matmuls or attention, and all of them are known to take bf16.
bool multipliesOnlyBf16(const Graph& graph);

}  // namespace sd::graph
