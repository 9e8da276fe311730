#pragma once

#include "ops/declarable/declarable_op.h"

// Ops that build an array out of pieces of others, or out of sizes. Axes may be negative. An input that lists sizes or
// axes holds integers of any type, and overrides the arguments that say the same.
namespace sd::ops {

/// Any number of arrays. I: axis = 0. Empty inputs need not fit the others, and a scalar counts as a vector of one.
SD_DECLARE_OP(concat);
/// x, indices. I: axis = 0. The indices' axes replace that axis. An index may be negative; out of range it is an error.
SD_DECLARE_OP(gather);
/// Maps [-length, length) to [0, length), and throws outside it.
inline int64_t normalizeIndex(int64_t index, int64_t length) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(length)) [[likely]]
    return index;
  if (index < -length || index >= length) throw badArgument("index {} is out of range for length {}", index, length);
  return index + length;
}
/// x, repeats?. I: repeats, one per axis.
SD_DECLARE_OP(tile);

/// x, paddings?, value?, axes?: adds cells at the ends of axes; negative paddings remove them. The paddings are either
/// [n, 2] (libnd4j) or a vector of n befores and then n afters (ONNX), where n counts the axes, by default all.
SD_DECLARE_OP(pad);

/// Reflect leaves out the edge cell when it mirrors, and Symmetric repeats it.
enum class PadMode { Constant = 0, Reflect = 1, Symmetric = 2, Edge = 3, Wrap = 4 };

struct PadArgs {
  enum Input : size_t { kX, kPaddings, kValue, kAxes };

  PadMode mode = PadMode::Constant;
  /// All befores, then all afters.
  SmallVector<int64_t> paddings;
  double value = 0;

  /// I: mode, then the paddings. T: value.
  static PadArgs from(const OpArgs& args);
  /// The same with the paddings taken from the inputs, and filled in for every axis of x.
  static PadArgs resolved(const OpCall& call);
  OpArgs encode() const;

  int64_t before(int axis) const { return paddings[axis]; }
  int64_t after(int axis) const { return paddings[paddings.size() / 2 + axis]; }
  /// What negative paddings leave of an axis.
  int64_t keptLength(int axis, int64_t length) const {
    return length + std::min<int64_t>(before(axis), 0) + std::min<int64_t>(after(axis), 0);
  }
  /// The position on an axis of x that an output position shows, or -1 for the constant.
  int64_t source(int axis, int64_t length, int64_t position) const;
};

/// x: its sizes, as a vector.
SD_DECLARE_OP(shape_of);

struct ShapeOfArgs {
  /// The axes to report, as in a Python slice.
  int64_t start = 0;
  int64_t end = kMaxRank;
  DataType type = DataType::INT64;

  /// I: type, start, end.
  static ShapeOfArgs from(const OpArgs& args) {
    return {args.i(1, 0), args.i(2, kMaxRank), dataTypeFromNumber(args.i(0, static_cast<int64_t>(DataType::INT64)))};
  }
  OpArgs encode() const { return {.iArgs = {static_cast<int64_t>(type), start, end}}; }
};

/// x: its number of elements, as an INT64 scalar.
SD_DECLARE_OP(size);
/// shape, value?: an array of that shape. The value and its type come from the input, which has one element; else from
/// T0 (FLOAT32) or I0 (INT64), where D0 overrides the type.
SD_DECLARE_OP(fill);
/// start, limit, step: start, start + step and so on, before the limit. One value is the limit; two leave the step 1.
/// The values are inputs of one element and one type, or else I (INT64) or T (FLOAT32), where D0 overrides the type.
SD_DECLARE_OP(range);

}  // namespace sd::ops
