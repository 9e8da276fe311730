#include "array/ndarray.h"

#include <cstring>
#include <utility>

#include "array/memory.h"
#include "array/ndarray_factory.h"
#include "array/row_copy.h"
#include "array/strided_loop.h"

namespace sd {
namespace {

// Goes through memcpy because borrowed memory may be misaligned, and reads a bool as a byte because it may hold any.
template <typename From, typename To>
void convertRow(const std::byte* from, int64_t fromStep, std::byte* to, int64_t toStep, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::conditional_t<std::is_same_v<From, bool>, uint8_t, From> stored;
    std::memcpy(&stored, from + i * fromStep * int64_t{sizeof(From)}, sizeof(From));
    const To converted = convertElement<To>(static_cast<From>(stored));
    std::memcpy(to + i * toStep * int64_t{sizeof(To)}, &converted, sizeof(To));
  }
}

}  // namespace

RowCopy rowCopy(DataType from, DataType to) {
  return visitType(from, [to]<typename From>(From) {
    return visitType(to, []<typename To>(To) -> RowCopy { return convertRow<From, To>; });
  });
}

NDArray NDArray::allocate(const TensorType& type, char order) { return allocate(type, axisOrder(type.rank(), order)); }

NDArray NDArray::allocate(const TensorType& type, const AxisOrder& order) {
  const TensorDesc desc = TensorDesc::dense(type, order);
  if (isObject(type.dtype)) return allocateObjects(desc);
  std::shared_ptr<std::byte> storage = allocateBytes(desc.bytes());
  std::byte* data = storage.get();
  return {desc, data, std::move(storage)};
}

NDArray NDArray::borrow(const void* data, const TensorDesc& desc, std::shared_ptr<const void> owner) {
  checkShape(desc.shape);
  if (isObject(desc.dtype)) throw badType("an array of type {} cannot use memory from elsewhere", desc.dtype);
  if (desc.strides.size() != desc.shape.size()) {
    throw badArgument("strides {} do not fit shape {}", desc.strides, desc.shape);
  }
  if (data == nullptr && desc.length() > 0)
    throw badArgument("an array of shape {} needs memory, not null", desc.shape);
  return {desc, static_cast<std::byte*>(const_cast<void*>(data)), std::move(owner)};
}

NDArray NDArray::view(const TensorDesc& desc, int64_t offset) const {
  return {desc, desc.length() == 0 ? data_ : data_ + offset * sizeOf(dataType()), owner_};
}

NDArray NDArray::slice(int64_t axis, int64_t begin, int64_t end, int64_t step) const {
  const int index = normalizeAxis(axis, rankOf());
  const int64_t size = desc_.shape[index];
  const bool inRange = step > 0 ? 0 <= begin && begin <= end && end <= size : -1 <= end && end <= begin && begin < size;
  if (step == 0 || !inRange) {
    throw badArgument("slice {}:{}:{} does not fit axis {} of shape {}", begin, end, step, axis, shape());
  }
  TensorDesc sliced = desc_;
  sliced.shape[index] = begin == end ? 0 : (end - begin - (step > 0 ? 1 : -1)) / step + 1;
  if (sliced.shape[index] > 1) sliced.strides[index] *= step;
  return view(sliced, begin * desc_.strides[index]);
}

NDArray NDArray::reshape(const Shape& target) const {
  const std::optional<TensorDesc> reshaped = desc_.reshaped(target);
  return reshaped ? view(*reshaped) : dup().view(TensorDesc::dense({dataType(), target}));
}

NDArray NDArray::dup(char order) const {
  if (isNone()) return *this;
  if (!isSequence()) return allocate(desc_, order).assign(*this);
  std::vector<NDArray> copies;
  for (const NDArray& item : items()) copies.push_back(item.dup(order));
  return NDArrayFactory::sequence(itemType(), std::move(copies));
}

NDArray NDArray::cast(DataType type) const { return allocate({type, shape()}, ordering()).assign(*this); }

NDArray NDArray::like() const { return NDArrayFactory::create(ordering(), shape(), dataType()); }

NDArray& NDArray::assign(const NDArray& source) {
  const TensorDesc from = source.desc_.broadcastTo(shape());
  if (isEmpty()) return *this;
  if (overlaps(source)) return assign(source.dup());
  // Small arrays keep to the plain loop, against which the vector code is tested.
  constexpr int64_t kLargeElements = 1 << 15;
  if (lengthOf() >= kLargeElements && assignWithVectors(*this, source)) return *this;
  const StridedLoop<2> loop(shape(), {strides(), from.strides});
  const int64_t length = loop.row().size;
  const auto [toStep, fromStep] = loop.row().strides;
  const bool verbatim = from.dtype == dataType() && !isObject(from.dtype) && toStep == 1 && fromStep == 1;
  const RowCopy copy = isArithmetic(from.dtype) && isArithmetic(dataType()) ? rowCopy(from.dtype, dataType()) : nullptr;
  const int64_t toSize = sizeOf(dataType());
  const int64_t fromSize = sizeOf(from.dtype);
  loop.forRows(0, loop.rows(), [&](const auto& offsets) {
    std::byte* toRow = data_ + offsets[0] * toSize;
    const std::byte* fromRow = source.data_ + offsets[1] * fromSize;
    if (verbatim) {
      std::memcpy(toRow, fromRow, length * toSize);
    } else if (copy != nullptr) {
      copy(fromRow, fromStep, toRow, toStep, length);
    } else {
      for (int64_t i = 0; i < length; ++i) {
        convertUnusual(fromRow + i * fromStep * fromSize, from.dtype, toRow + i * toStep * toSize, dataType());
      }
    }
  });
  return *this;
}

NDArray& NDArray::assign(double value) {
  if (!isArithmetic(dataType())) return assign(NDArrayFactory::scalar(value));
  uint64_t element = 0;
  convert(&value, DataType::DOUBLE, &element, dataType());
  return assign(borrow(&element, {{dataType(), {}}, {}}));
}

NDArray& NDArray::linspace(double start, double step) {
  const StridedLoop<2> loop(shape(), {strides(), denseStrides(shape())});
  const auto [toStep, indexStep] = loop.row().strides;
  const RowCopy copy = rowCopy(DataType::DOUBLE, dataType());
  const int64_t size = sizeOf(dataType());
  loop.forRows(0, loop.rows(), [&](const auto& offsets) {
    std::array<double, 256> values;
    for (int64_t first = 0; first < loop.row().size; first += std::ssize(values)) {
      const int64_t count = std::min(std::ssize(values), loop.row().size - first);
      for (int64_t i = 0; i < count; ++i)
        values[i] = start + step * static_cast<double>(offsets[1] + (first + i) * indexStep);
      copy(reinterpret_cast<const std::byte*>(values.data()), 1, data_ + (offsets[0] + first * toStep) * size, toStep,
           count);
    }
  });
  return *this;
}

bool NDArray::overlaps(const NDArray& other) const {
  const ByteRange mine = desc_.byteRange();
  const ByteRange theirs = other.desc_.byteRange();
  const auto distance = reinterpret_cast<intptr_t>(other.data_) - reinterpret_cast<intptr_t>(data_);
  return std::max(mine.begin, distance + theirs.begin) < std::min(mine.end, distance + theirs.end);
}

std::byte* NDArray::elementAt(const Shape& index) const {
  const bool linear = index.size() == 1;
  bool inRange = linear ? index[0] >= 0 && index[0] < lengthOf() : index.size() == shape().size();
  int64_t rest = linear ? index[0] : 0;
  int64_t offset = 0;
  for (size_t axis = shape().size(); inRange && axis-- > 0;) {
    const int64_t size = desc_.shape[axis];
    const int64_t position = linear ? std::exchange(rest, rest / size) % size : index[axis];
    inRange = position >= 0 && position < size;
    if (inRange) offset += position * desc_.strides[axis];
  }
  if (!inRange) throw badArgument("index {} is out of range for shape {}", index, shape());
  return data_ + offset * sizeOf(dataType());
}

void NDArray::convert(const void* from, DataType fromType, void* to, DataType toType) {
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  if (!isArithmetic(fromType) || !isArithmetic(toType)) return convertUnusual(source, fromType, target, toType);
  rowCopy(fromType, toType)(source, 0, target, 0, 1);
}

}  // namespace sd
