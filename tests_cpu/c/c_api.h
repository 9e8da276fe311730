#pragma once

#include <gtest/gtest.h>
#include <spindle.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#define ASSERT_OK(CALL) ASSERT_EQ(CALL, SPINDLE_OK) << spindle_last_error()
#define EXPECT_STATUS(CALL, STATUS, TEXT)                                                               \
  do {                                                                                                  \
    EXPECT_EQ(CALL, STATUS);                                                                            \
    EXPECT_NE(std::string(spindle_last_error()).find(TEXT), std::string::npos) << spindle_last_error(); \
  } while (false)

/// Releases its handle. out() is where a function puts it.
template <typename T, void (*kRelease)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() { kRelease(handle_); }

  operator T*() const { return handle_; }
  T** out() { return &handle_; }

 private:
  T* handle_ = nullptr;
};

using Array = Owned<spindle_array, spindle_array_release>;
using Args = Owned<spindle_args, spindle_args_release>;
using Options = Owned<spindle_options, spindle_options_release>;
using Graph = Owned<spindle_graph, spindle_graph_release>;
using Model = Owned<spindle_model, spindle_model_release>;
using RunOptions = Owned<spindle_run_options, spindle_run_options_release>;
using Profile = Owned<spindle_profile, spindle_profile_release>;
using Floats = std::vector<float>;
using Sizes = std::vector<int64_t>;

inline Array floats(const Floats& values, const Sizes& shape) {
  Array array;
  EXPECT_EQ(spindle_array_create(SPINDLE_F32, shape.data(), static_cast<int>(shape.size()), 'c', array.out()),
            SPINDLE_OK);
  std::ranges::copy(values, static_cast<float*>(spindle_array_data(array)));
  return array;
}

inline Floats valuesOf(const spindle_array* array) {
  Array dense;
  EXPECT_EQ(spindle_array_dup(array, 'c', dense.out()), SPINDLE_OK);
  const auto* first = static_cast<const float*>(spindle_array_data(dense));
  return {first, first + spindle_array_length(dense)};
}
