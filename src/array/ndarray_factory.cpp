#include "array/ndarray_factory.h"

#include <cstring>

namespace sd {

NDArray NDArrayFactory::create(char order, const Shape& shape, DataType type) {
  NDArray array = NDArray::allocate({type, shape}, order);
  if (!isObject(type)) std::memset(array.buffer(), 0, array.desc().bytes());
  return array;
}

NDArray NDArrayFactory::linspace(double first, double last, int64_t count, DataType type) {
  NDArray array = NDArray::allocate({type, {count}});
  array.linspace(first, count > 1 ? (last - first) / static_cast<double>(count - 1) : 0);
  if (count > 1) array.p(count - 1, last);
  return array;
}

NDArray NDArrayFactory::wrap(char order, const TensorType& type, const void* values, int64_t count) {
  const TensorDesc desc = TensorDesc::dense(type, order);
  if (desc.length() != count) throw badShape("shape {} needs {} values, not {}", type.shape, desc.length(), count);
  return NDArray::borrow(values, desc);
}

}  // namespace sd
