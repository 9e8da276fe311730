#include "support/arrays.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace sd::test {
namespace {

// Seeded by the test's name, so that a test sees the same numbers alone and among others.
std::mt19937_64& generator() {
  thread_local std::mt19937_64 engine;
  thread_local const ::testing::TestInfo* owner = nullptr;
  const ::testing::TestInfo* current = ::testing::UnitTest::GetInstance()->current_test_info();
  if (current != owner) engine.seed(std::hash<std::string_view>()(current->name()));
  owner = current;
  return engine;
}

}  // namespace

int64_t randomInt(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(generator()); }

NDArray random(const Shape& shape, DataType type, double low, double high) {
  if (type == DataType::BOOL) return random(shape, DataType::UINT8, 0, 0.02).cast(type);
  const double scale = isFloating(type) ? 1 : 100;
  if (isUnsigned(type)) low = std::max(low, 0.0);
  NDArray values = NDArray::allocate({DataType::DOUBLE, shape});
  std::mt19937_64& engine = generator();
  std::generate_n(values.bufferAsT<double>(), values.lengthOf(),
                  [&] { return scale * (low + (high - low) * static_cast<double>(engine() >> 11) * 0x1p-53); });
  return values.cast(type);
}

NDArray poisoned(const TensorType& type, char order) {
  NDArray result = NDArray::allocate(type, order);
  std::memset(result.buffer(), isFloating(type.dtype) ? 0xff : 0x5a, type.bytes());
  return result;
}

NDArray scattered(const NDArray& array) {
  if (array.isEmpty()) return array;
  AxisOrder order = axisOrder(array.rankOf());
  std::ranges::shuffle(order, generator());
  Shape steps;
  Shape padded = array.shape();
  for (int64_t& size : padded) {
    steps.push_back(Shape{1, 1, 1, 2, -1}[randomInt(0, 4)]);
    size = size * std::abs(steps.back()) + randomInt(0, 1);
  }
  const TensorType type{array.dataType(), padded};
  NDArray result = poisoned(type).view(TensorDesc::dense(type, order));
  for (int axis = 0; axis < array.rankOf(); ++axis) {
    const int64_t size = array.sizeAt(axis);
    result =
        steps[axis] > 0 ? result.slice(axis, 0, size * steps[axis], steps[axis]) : result.slice(axis, size - 1, -1, -1);
  }
  return result.assign(array);
}

NDArray guarded(const NDArray& array) {
  const ByteRange range = array.desc().byteRange();
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = roundUp(range.end - range.begin, page);
  auto* block =
      static_cast<std::byte*>(mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(block + usable, page, PROT_NONE);
  const std::shared_ptr<std::byte> owner(block, [=](std::byte* start) { munmap(start, usable + page); });
  return NDArray::borrow(block + usable - range.end, array.desc(), owner).assign(array);
}

::testing::AssertionResult arraysNear(const NDArray& actual, const NDArray& expected, double tolerance) {
  if (actual.dataType() != expected.dataType() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure() << formatText("got {}, expected {}", actual.desc(), expected.desc());
  }
  if (actual.isSequence()) {
    const auto near = [&](const NDArray& a, const NDArray& b) {
      return static_cast<bool>(arraysNear(a, b, tolerance));
    };
    if (actual.itemType() == expected.itemType() && std::ranges::equal(actual.items(), expected.items(), near)) {
      return ::testing::AssertionSuccess();
    }
  }
  if (isObject(actual.dataType())) {
    const bool same = actual.isNone() || (!actual.isSequence() && actual.toStrings() == expected.toStrings());
    return ::testing::AssertionResult(same) << formatText("got {}, expected {}", actual, expected);
  }
  const auto mismatchAt = [&](int64_t i) {
    return ::testing::AssertionFailure() << formatText("element {} is {}, expected {}\nactual: {}\nexpected: {}", i,
                                                       actual.e<double>(i), expected.e<double>(i), actual, expected);
  };
  if (!isFloating(actual.dataType()) && !isNarrow(actual.dataType())) {
    const std::vector<int64_t> got = actual.toVector<int64_t>();
    const std::vector<int64_t> wanted = expected.toVector<int64_t>();
    if (got == wanted) return ::testing::AssertionSuccess();
    return mismatchAt(std::ranges::mismatch(got, wanted).in1 - got.begin());
  }
  const std::vector<double> got = actual.toVector<double>();
  const std::vector<double> wanted = expected.toVector<double>();
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const bool near = std::abs(got[i] - wanted[i]) <= tolerance * std::max(1.0, std::abs(wanted[i]));
    if (!near || std::isinf(wanted[i])) return mismatchAt(static_cast<int64_t>(i));
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult failsWith(FunctionRef<void()> action, const std::string& text) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the error '" << error.what() << "' lacks '" << text << "'";
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sd::test
