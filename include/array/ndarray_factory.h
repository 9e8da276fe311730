#pragma once

#include <initializer_list>
#include <span>

#include "array/ndarray.h"

namespace sd {

struct NDArrayFactory {
  /// Zeros, in order 'c' or 'f'.
  static NDArray create(char order, const Shape& shape, DataType type);
  template <typename T>
  static NDArray create(char order, const Shape& shape) {
    return create(order, shape, dataTypeOf<T>());
  }

  /// Copies `values`, which are listed as they will lie in memory: column by column for 'f'.
  template <typename T>
  static NDArray create(char order, const Shape& shape, std::span<const T> values) {
    return wrap<const T>(order, shape, values).dup(order);
  }
  template <typename T>
  static NDArray create(char order, const Shape& shape, std::initializer_list<T> values) {
    return create<T>(order, shape, std::span(values.begin(), values.size()));
  }

  template <typename T>
  static NDArray scalar(T value) {
    return create<T>('c', {}, {value});
  }
  template <typename T>
  static NDArray vector(std::initializer_list<T> values) {
    return create<T>('c', {static_cast<int64_t>(values.size())}, values);
  }
  template <typename T>
  static NDArray empty() {
    return create<T>('c', {0});
  }

  /// Borrows `values` without a copy.
  template <typename T>
  static NDArray wrap(char order, const Shape& shape, std::span<T> values) {
    return wrap(order, {dataTypeOf<T>(), shape}, values.data(), static_cast<int64_t>(values.size()));
  }

  /// `values` are in c order, and may hold any bytes.
  static NDArray strings(const Shape& shape, std::vector<std::string> values);
  /// A list of arrays of one element type and any shapes. It shares their elements, and never changes.
  static NDArray sequence(DataType itemType, std::vector<NDArray> items);
  /// An optional without a value.
  static NDArray none();

  /// `count` evenly spaced values from `first` to `last`, both included.
  static NDArray linspace(double first, double last, int64_t count, DataType type = DataType::FLOAT32);

 private:
  static NDArray wrap(char order, const TensorType& type, const void* values, int64_t count);
};

}  // namespace sd
