#include "array/shape.h"

#include <cstdlib>

#include "array/error.h"

namespace sd {

void checkShape(const Shape& shape) {
  if (shape.size() > kMaxRank) throw badShape("rank {} is past the limit of {}", shape.size(), kMaxRank);
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) throw badShape("shape {} has a negative size", shape);
    // Zeros are skipped so that the strides of an empty array cannot overflow either.
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      throw badShape("shape {} is past the limit of 2^48 elements", shape);
    }
  }
}

int normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) throw badArgument("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[skipped + i];
    if (size == 1) {
      size = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != size) {
      throw badShape("shapes {} and {} cannot be broadcast together", a, b);
    }
  }
  return result;
}

AxisOrder axisOrder(int rank, char order) {
  if (order != 'c' && order != 'f') throw badArgument("order must be 'c' or 'f', not '{}'", std::string(1, order));
  AxisOrder axes(rank);
  for (int i = 0; i < rank; ++i) axes[i] = order == 'c' ? i : rank - 1 - i;
  return axes;
}

AxisOrder channelsLastOrder(int rank) {
  AxisOrder axes = axisOrder(rank);
  if (rank > 2) {
    axes.eraseAt(1);
    axes.push_back(1);
  }
  return axes;
}

Strides denseStrides(const Shape& shape, const AxisOrder& order) {
  Strides strides(shape.size());
  int64_t step = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = step;
    step *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

Strides denseStrides(const Shape& shape, char order) {
  return denseStrides(shape, axisOrder(static_cast<int>(shape.size()), order));
}

std::string toString(const TensorType& type) {
  if (type.dtype >= DataType::SEQUENCE) return std::string(toString(type.dtype));
  return formatText("{}{}", type.dtype, type.shape);
}

TensorDesc TensorDesc::dense(const TensorType& type, char order) { return dense(type, axisOrder(type.rank(), order)); }

TensorDesc TensorDesc::dense(const TensorType& type, const AxisOrder& order) {
  checkShape(type.shape);
  return {type, denseStrides(type.shape, order)};
}

bool TensorDesc::hasStrides(const Strides& other) const {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && strides[i] != other[i]) return length() == 0;
  }
  return true;
}

bool TensorDesc::isDense(char order) const { return hasStrides(denseStrides(shape, order)); }

AxisOrder TensorDesc::memoryOrder() const {
  AxisOrder order = axisOrder(rank());
  const auto telling = [&](int64_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  for (int i = 0; i < rank(); ++i) {
    if (!telling(order[i])) continue;
    for (int j = i + 1; j < rank(); ++j) {
      if (telling(order[j]) && std::abs(strides[order[j]]) > std::abs(strides[order[i]])) std::swap(order[i], order[j]);
    }
  }
  return order;
}

ByteRange TensorDesc::byteRange() const {
  ByteRange range{0, 1};
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0) return {};
    (strides[i] < 0 ? range.begin : range.end) += (shape[i] - 1) * strides[i];
  }
  return {range.begin * sizeOf(dtype), range.end * sizeOf(dtype)};
}

TensorDesc TensorDesc::permuted(const AxisOrder& axes) const {
  if (axes.size() != shape.size()) throw badArgument("{} is not a permutation of {} axes", axes, rank());
  TensorDesc result = *this;
  uint64_t seen = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = normalizeAxis(axes[i], rank());
    if ((seen >> axis) & 1) throw badArgument("{} is not a permutation of {} axes", axes, rank());
    seen |= uint64_t{1} << axis;
    result.shape[i] = shape[axis];
    result.strides[i] = strides[axis];
  }
  return result;
}

TensorDesc TensorDesc::broadcastTo(const Shape& target) const {
  checkShape(target);
  if (broadcastShapes(shape, target) != target) throw badShape("shape {} cannot be broadcast to {}", shape, target);
  TensorDesc result{{dtype, target}, Strides(target.size())};
  const size_t added = target.size() - shape.size();
  for (size_t i = 0; i < shape.size(); ++i) result.strides[added + i] = shape[i] == target[added + i] ? strides[i] : 0;
  return result;
}

std::optional<TensorDesc> TensorDesc::reshaped(const Shape& target) const {
  TensorDesc result = dense({dtype, target});
  if (result.length() != length()) throw badShape("shape {} cannot be reshaped to {}", shape, target);
  if (length() <= 1) return result;
  // From the innermost axis out, each new axis is cut from a run of old axes that has one even step.
  int axis = rank();
  int64_t run = 1;
  int64_t step = 1;
  for (int i = result.rank(); i-- > 0;) {
    while (run % target[i] != 0) {
      if (shape[--axis] == 1) continue;
      if (run == 1) step = strides[axis];
      if (strides[axis] != step * run) return std::nullopt;
      run *= shape[axis];
    }
    result.strides[i] = step;
    step *= target[i];
    run /= target[i];
  }
  return result;
}

}  // namespace sd
