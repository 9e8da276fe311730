#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "array/data_type.h"
#include "array/small_vector.h"

namespace sd {

using Shape = SmallVector<int64_t>;
/// Steps between neighbours along each axis, in elements. Zero broadcasts; a negative step walks backwards.
using Strides = SmallVector<int64_t>;
/// Axes as they lie in memory, outermost first: c order is 0,1,2,3 and channels-last NCHW is 0,2,3,1.
using AxisOrder = SmallVector<int64_t>;

inline constexpr int kMaxRank = 32;
/// Keeps every byte count and offset far from overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

constexpr int64_t ceilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t roundUp(int64_t value, int64_t multiple) { return ceilDiv(value, multiple) * multiple; }

/// Throws for a negative size, or a rank or element count past the limits.
void checkShape(const Shape& shape);
inline int64_t elementCount(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}
/// Maps [-rank, rank) to [0, rank), and throws outside it.
int normalizeAxis(int64_t axis, int64_t rank);
/// NumPy's rule; throws if the shapes don't fit.
Shape broadcastShapes(const Shape& a, const Shape& b);

/// `order` is 'c' or 'f'.
AxisOrder axisOrder(int rank, char order = 'c');
/// Axis 1 innermost.
AxisOrder channelsLastOrder(int rank);
Strides denseStrides(const Shape& shape, const AxisOrder& order);
Strides denseStrides(const Shape& shape, char order = 'c');

struct TensorType {
  DataType dtype = DataType::FLOAT32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t length() const { return elementCount(shape); }
  /// Bytes when stored densely.
  int64_t bytes() const { return length() * sizeOf(dtype); }
  bool operator==(const TensorType&) const = default;
};
/// "f32[2,3]".
std::string toString(const TensorType& type);

/// The bytes that an array touches, relative to its first element.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Everything about an array except where it lies. The methods that return one describe views.
struct TensorDesc : TensorType {
  Strides strides;

  static TensorDesc dense(const TensorType& type, char order = 'c');
  static TensorDesc dense(const TensorType& type, const AxisOrder& order);

  /// Compares strides where they matter, which is on axes longer than 1.
  bool hasStrides(const Strides& other) const;
  bool isDense(char order = 'c') const;
  /// Axes by falling stride. Those whose stride says nothing (length 1, broadcast) keep their c-order place.
  AxisOrder memoryOrder() const;
  ByteRange byteRange() const;

  TensorDesc permuted(const AxisOrder& axes) const;
  TensorDesc broadcastTo(const Shape& target) const;
  /// Reads and refills in c order; empty if no strides can express that.
  std::optional<TensorDesc> reshaped(const Shape& target) const;

  bool operator==(const TensorDesc&) const = default;
};

}  // namespace sd
