#pragma once

#include <memory>
#include <span>

#include "common/calls.h"
#include "graph/model.h"
#include "spindle.h"

struct spindle_array {
  sd::NDArray array;
  bool readOnly = false;
};
struct spindle_device_array : sd::DeviceArray {};
struct spindle_args : sd::ops::OpArgs {};
struct spindle_options : sd::graph::ModelOptions {};
struct spindle_graph : sd::graph::Graph {};

namespace sd::c {

/// Keeps the message of the exception that is being handled for spindle_last_error().
spindle_status recordFailure() noexcept;

template <typename Action>
spindle_status guarded(const Action& action) noexcept {
  try {
    action();
    return SPINDLE_OK;
  } catch (...) {
    return recordFailure();
  }
}

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw badArgument("{} is NULL", name);
  return *pointer;
}

inline const char* requiredText(const char* text, const char* name) { return &required(text, name); }
inline std::string textOrEmpty(const char* text) { return text != nullptr ? text : ""; }

template <typename T>
std::span<T> listOf(T* first, size_t count, const char* name) {
  return {count == 0 ? nullptr : &required(first, name), count};
}

/// Stores make()'s result in *out, which is checked first so that nothing is made in vain.
template <typename T, typename Make>
spindle_status produce(T* out, const Make& make) noexcept {
  return guarded([&] {
    T& result = required(out, "out");
    result = make();
  });
}

template <typename Make>
spindle_status produceArray(spindle_array** out, const Make& make) {
  return produce(out, [&] { return std::make_unique<spindle_array>(make()).release(); });
}

template <typename T>
const T& entryAt(std::span<const T> entries, size_t index) {
  if (index >= entries.size()) throw badArgument("index {} is out of range for length {}", index, entries.size());
  return entries[index];
}

inline graph::NamedArrays namedArrays(const spindle_named_array* arrays, size_t count) {
  graph::NamedArrays named;
  for (const auto& [name, array] : listOf(arrays, count, "the list of arrays")) {
    if (!named.emplace(requiredText(name, "a name"), required(array, "an array").array).second) {
      throw badArgument("two arrays are named '{}'", name);
    }
  }
  return named;
}

Shape perAxis(const int64_t* values, int rank, const char* name);
/// Checks what a caller says of its own memory. Null strides mean c order.
TensorDesc describeMemory(const void* data, DataType type, const int64_t* shape, const int64_t* strides, int rank);
/// `release` is not called if this throws.
spindle_array* adoptMemory(const void* data, const TensorDesc& desc, void (*release)(void*), void* context);

/// Null stays null.
SmallVector<const NDArray*> inputArrays(const spindle_array* const* inputs, size_t count);
SmallVector<NDArray*> outputArrays(std::span<spindle_array*> outputs);
/// Fills each null entry of `outputs` with the result at its position, or none of them if it throws.
void handOver(std::vector<NDArray> results, std::span<spindle_array*> outputs);

const ops::OpArgs& argsOrNone(const spindle_args* args);
const graph::ModelOptions& optionsOrDefaults(const spindle_options* options);

}  // namespace sd::c
