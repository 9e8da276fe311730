#pragma once

#include <map>

#include "ops/declarable/op_def.h"

// A FlatGraph file, checked and decoded. Values and nodes refer to each other by position.
namespace sd::formats::samediff {

using ValueIndex = int32_t;
using ValueIndices = std::vector<ValueIndex>;
inline constexpr int32_t kNone = -1;

struct FlatValue {
  enum class Kind { Variable = 0, Constant = 1, Result = 2, Placeholder = 3 };

  std::string name;
  Kind kind = Kind::Result;
  std::optional<DataType> type;
  /// Of a placeholder; -1 is a free size.
  Shape shape;
  std::optional<NDArray> contents;
  /// The node that gives a result.
  int32_t node = kNone;
  /// Control dependencies. Those of a result are its node's.
  ValueIndices after;
};

/// libnd4j's OpType.
enum class Family : int8_t {
  TransformFloat = 0,
  TransformSame = 1,
  TransformStrict = 3,
  ReduceFloat = 5,
  IndexReduce = 9,
  Scalar = 10,
  ScalarBool = 11,
  Reduce3 = 16,
  SummaryStats = 17,
  Random = 20,
  Custom = 21,
  Logic = 119,
};

struct FlatNode {
  std::string name;
  std::string op;
  Family family = Family::Custom;
  ops::OpArgs args;
  ValueIndices inputs;
  ValueIndices outputs;
  ValueIndices after;
  SmallVector<int64_t> axes;
  std::optional<NDArray> scalar;
  /// The fields of the Java op that hold integers or bools.
  std::map<std::string, SmallVector<int64_t>, std::less<>> properties;

  int64_t property(std::string_view key, int64_t fallback) const;
};

struct FlatGraph {
  std::vector<FlatValue> values;
  std::vector<FlatNode> nodes;
  ValueIndices outputs;
  /// The placeholders that the training configuration feeds with labels.
  ValueIndices labels;

  /// The op that gives a value; empty for a stored one.
  std::string_view opOf(ValueIndex value) const {
    return values[value].node == kNone ? std::string_view() : nodes[values[value].node].op;
  }
};

FlatGraph decodeFlatGraph(std::string_view bytes);

}  // namespace sd::formats::samediff
