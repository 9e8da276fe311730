// Arrays whose elements are objects. The owner of such an array is the container of those objects, so no view of it
// can dangle.
#include "array/ndarray_factory.h"

namespace sd {

struct NDArray::Sequence {
  DataType itemType;
  std::vector<NDArray> items;
};

NDArray NDArray::allocateObjects(const TensorDesc& desc) {
  if (desc.dtype != DataType::UTF8) throw badType("an array of type {} cannot be allocated", desc.dtype);
  try {
    auto strings = std::make_shared<std::vector<std::string>>(desc.length());
    auto* first = reinterpret_cast<std::byte*>(strings->data());
    return {desc, first, std::move(strings)};
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::OutOfMemory, formatText("cannot allocate {} strings", desc.length()));
  }
}

std::string& NDArray::stringAt(int64_t index) const {
  if (dataType() != DataType::UTF8) throw badType("the array holds {}, not strings", dataType());
  return *reinterpret_cast<std::string*>(elementAt({index}));
}

std::vector<std::string> NDArray::toStrings() const {
  const NDArray copy = allocate({DataType::UTF8, shape()}).assign(*this);
  const std::span strings(reinterpret_cast<std::string*>(copy.data_), copy.lengthOf());
  return {std::make_move_iterator(strings.begin()), std::make_move_iterator(strings.end())};
}

const NDArray::Sequence& NDArray::sequence() const {
  if (!isSequence()) throw badType("a sequence is needed, not {}", desc_);
  return *reinterpret_cast<const Sequence*>(data_);
}

const std::vector<NDArray>& NDArray::items() const { return sequence().items; }
DataType NDArray::itemType() const { return sequence().itemType; }

NDArray NDArrayFactory::strings(const Shape& shape, std::vector<std::string> values) {
  const TensorDesc desc = TensorDesc::dense({DataType::UTF8, shape});
  if (desc.length() != std::ssize(values)) {
    throw badShape("shape {} needs {} values, not {}", shape, desc.length(), values.size());
  }
  auto strings = std::make_shared<std::vector<std::string>>(std::move(values));
  auto* first = reinterpret_cast<std::byte*>(strings->data());
  return {desc, first, std::move(strings)};
}

NDArray NDArrayFactory::sequence(DataType itemType, std::vector<NDArray> items) {
  if (itemType >= DataType::SEQUENCE) throw badType("a sequence holds arrays, not values of type {}", itemType);
  for (const NDArray& item : items) {
    if (item.dataType() != itemType) throw badType("a sequence of {} cannot hold {}", itemType, item.desc());
  }
  auto sequence = std::make_shared<NDArray::Sequence>(NDArray::Sequence{itemType, std::move(items)});
  auto* first = reinterpret_cast<std::byte*>(sequence.get());
  return {{{DataType::SEQUENCE, {}}, {}}, first, std::move(sequence)};
}

NDArray NDArrayFactory::none() {
  static std::byte nothing;
  return {{{DataType::NONE, {}}, {}}, &nothing, nullptr};
}

}  // namespace sd
