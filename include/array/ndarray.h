#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "array/error.h"
#include "array/shape.h"

namespace sd {

/// A handle to strided elements. Copies and views share the elements; dup() makes new ones.
class NDArray {
 public:
  /// An empty f32 vector.
  NDArray() : desc_{{DataType::FLOAT32, {0}}, {1}} {}

  /// New storage with unspecified contents; strings start empty. NDArrayFactory makes filled arrays.
  static NDArray allocate(const TensorType& type, char order = 'c');
  static NDArray allocate(const TensorType& type, const AxisOrder& order);
  /// Uses the caller's memory, which must outlive every view unless `owner` keeps it alive. It need not be aligned.
  /// Strings and sequences cannot be borrowed.
  static NDArray borrow(const void* data, const TensorDesc& desc, std::shared_ptr<const void> owner = nullptr);

  const TensorDesc& desc() const { return desc_; }
  DataType dataType() const { return desc_.dtype; }
  const Shape& shape() const { return desc_.shape; }
  const Strides& strides() const { return desc_.strides; }
  int rankOf() const { return desc_.rank(); }
  int64_t lengthOf() const { return desc_.length(); }
  int64_t sizeAt(int64_t axis) const { return desc_.shape[normalizeAxis(axis, rankOf())]; }
  bool isEmpty() const { return lengthOf() == 0; }
  bool isScalar() const { return rankOf() == 0; }
  /// 'f' if the array is dense in f order only, else 'c'.
  char ordering() const { return !desc_.isDense('c') && desc_.isDense('f') ? 'f' : 'c'; }
  /// Whether the address is a multiple of the element size.
  bool isAligned() const {
    return !isArithmetic(desc_.dtype) || (reinterpret_cast<uintptr_t>(data_) & (sizeOf(desc_.dtype) - 1)) == 0;
  }
  /// Whether the memory is kept alive by this handle and no other.
  bool isSoleOwner() const { return owner_.use_count() == 1; }

  /// The first element.
  std::byte* buffer() const { return data_; }
  /// Throws unless T is the element type.
  template <typename T>
  T* bufferAsT() const {
    if (dataTypeOf<T>() != dataType()) throw badType("the array holds {}, not {}", dataType(), dataTypeOf<T>());
    return reinterpret_cast<T*>(data_);
  }

  /// Reads (e) or writes (p) one element, converting its type. One index counts in c order, whatever the strides.
  template <typename T, typename... Index>
  T e(Index... index) const {
    T value;
    convert(elementAt({static_cast<int64_t>(index)...}), dataType(), &value, dataTypeOf<T>());
    return value;
  }
  template <typename T>
  void p(const Shape& index, T value) {
    convert(&value, dataTypeOf<T>(), elementAt(index), dataType());
  }
  template <typename T>
  void p(int64_t index, T value) {
    p(Shape{index}, value);
  }
  /// All elements in c order, converted. Read bools as uint8_t.
  template <typename T>
  std::vector<T> toVector() const {
    std::vector<T> values(lengthOf());
    borrow(values.data(), TensorDesc::dense({dataTypeOf<T>(), shape()})).assign(*this);
    return values;
  }

  /// One element of an array of strings, by its place in c order. Throws for any other type.
  std::string& stringAt(int64_t index) const;
  /// All elements in c order. Numbers are written out.
  std::vector<std::string> toStrings() const;

  bool isSequence() const { return dataType() == DataType::SEQUENCE; }
  bool isNone() const { return dataType() == DataType::NONE; }
  /// A sequence's arrays, and their element type, which an empty one has too. Both throw for anything else.
  const std::vector<NDArray>& items() const;
  DataType itemType() const;

  /// A view whose first element lies `offset` elements from this one's. The caller answers for its bounds.
  NDArray view(const TensorDesc& desc, int64_t offset = 0) const;
  NDArray permute(const AxisOrder& axes) const { return view(desc_.permuted(axes)); }
  NDArray transpose() const { return permute(axisOrder(rankOf(), 'f')); }
  NDArray broadcastTo(const Shape& target) const { return view(desc_.broadcastTo(target)); }
  /// Elements begin, begin + step and so on, before `end`. With a negative step, end = -1 includes element 0.
  NDArray slice(int64_t axis, int64_t begin, int64_t end, int64_t step = 1) const;
  /// A view where the strides allow, else a copy.
  NDArray reshape(const Shape& target) const;

  /// New elements; for a sequence, new elements of each item.
  NDArray dup(char order = 'c') const;
  /// This array if it is dense in c order and aligned, else a copy that is.
  NDArray contiguous() const { return desc_.isDense() && isAligned() ? *this : dup(); }
  NDArray cast(DataType type) const;
  /// Zeros of the same type, shape and order.
  NDArray like() const;

  /// Copies, broadcasting and converting `source`, which may overlap this array. Strings convert to and from numbers.
  /// Narrow types convert to others, but only the `cast` op rounds to them.
  NDArray& assign(const NDArray& source);
  NDArray& assign(double value);
  /// Fills with start, start + step and so on, in c order.
  NDArray& linspace(double start, double step = 1);

  /// Whether the two address ranges meet.
  bool overlaps(const NDArray& other) const;

 private:
  friend struct NDArrayFactory;

  NDArray(const TensorDesc& desc, std::byte* data, std::shared_ptr<const void> owner)
      : desc_(desc), data_(data), owner_(std::move(owner)) {}

  std::byte* elementAt(const Shape& index) const;
  struct Sequence;
  const Sequence& sequence() const;
  static NDArray allocateObjects(const TensorDesc& desc);
  static void convert(const void* from, DataType fromType, void* to, DataType toType);

  TensorDesc desc_;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// The type, then nested rows in aligned columns. Long axes show only their ends.
std::string toString(const NDArray& array);
std::ostream& operator<<(std::ostream& out, const NDArray& array);

}  // namespace sd
