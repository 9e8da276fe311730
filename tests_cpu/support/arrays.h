#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "array/function_ref.h"
#include "array/ndarray_factory.h"

namespace sd::test {

/// Floats are uniform in [low, high), integers in [100 low, 100 high) and bools half true. Each test draws its own
/// fixed sequence.
NDArray random(const Shape& shape, DataType type = DataType::FLOAT32, double low = -1, double high = 1);
/// Uniform in [low, high], from the same sequence.
int64_t randomInt(int64_t low, int64_t high);

/// NaN-filled (or 0x5a-filled) so that an unwritten element fails.
NDArray poisoned(const TensorType& type, char order = 'c');
/// The same values with random axis order, gaps and directions.
NDArray scattered(const NDArray& array);
/// The same values and strides, ending right before a page that cannot be touched.
NDArray guarded(const NDArray& array);

/// Values listed in c order, whatever `order` they are stored in.
template <typename T = float>
NDArray array(const Shape& shape, std::initializer_list<std::type_identity_t<T>> values, char order = 'c') {
  return NDArrayFactory::create<T>('c', shape, values).dup(order);
}

inline NDArray strings(const Shape& shape, std::vector<std::string> values) {
  return NDArrayFactory::strings(shape, std::move(values));
}
inline NDArray floatSequence(std::vector<NDArray> items) {
  return NDArrayFactory::sequence(DataType::FLOAT32, std::move(items));
}

/// Same type and shape, and each element within tolerance * max(1, |expected|). NaN matches NaN.
::testing::AssertionResult arraysNear(const NDArray& actual, const NDArray& expected, double tolerance);
/// Whether `action` throws an sd::Error whose message contains `text`.
::testing::AssertionResult failsWith(FunctionRef<void()> action, const std::string& text);

}  // namespace sd::test

#define EXPECT_ARRAY_NEAR(ACTUAL, EXPECTED, TOLERANCE) EXPECT_TRUE(::sd::test::arraysNear(ACTUAL, EXPECTED, TOLERANCE))
#define EXPECT_ARRAY_EQ(ACTUAL, EXPECTED) EXPECT_ARRAY_NEAR(ACTUAL, EXPECTED, 0)
#define EXPECT_FAILS(STATEMENT, TEXT) EXPECT_TRUE(::sd::test::failsWith([&] { STATEMENT; }, TEXT))
