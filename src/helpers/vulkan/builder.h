#pragma once

#include <bit>
#include <unordered_map>

#include "helpers/vulkan/kernel.h"

namespace sd::vulkan {

/// A shader's own specialization constants, in the order of their ids.
class Parameters {
 public:
  template <typename... Values>
  Parameters& add(Values... values) {
    (words_.push_back(wordOf(values)), ...);
    return *this;
  }
  const std::vector<uint32_t>& words() const { return words_; }

 private:
  template <typename T>
  static uint32_t wordOf(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    } else {
      return narrowed(static_cast<int64_t>(value));
    }
  }
  static uint32_t narrowed(int64_t value);

  std::vector<uint32_t> words_;
};

struct Grid {
  /// Every device has room for this many threads.
  static constexpr int64_t kUsualThreads = 128;

  int64_t workgroups;
  int64_t threads = kUsualThreads;

  /// Few threads go in small workgroups, so that they spread over the device.
  static Grid ofThreads(int64_t count);
  /// A thread for every four columns.
  static Grid ofQuads(const Array& result);
};

/// Leaves the op to the CPU. `reason` is in static storage.
[[noreturn]] void decline(std::string_view reason);

using Operands = std::array<Array, driver::kSlots>;

/// Joins the axes before the last `kept` wherever all of the arrays allow, and drops those of length 1. The arrays must
/// agree on the lengths of these axes.
void mergeAxes(std::span<Array> arrays, int kept);
/// The same for all axes, taken in the memory order of the first array.
void mergeAlongResult(std::span<Array> arrays);

/// What a bind function sees and makes.
class Builder {
 public:
  Builder(const ops::OpCall& call, std::span<const Array> inputs, const Array& output, Precision precision)
      : call_(call), inputs_(inputs), output_(output), precision_(precision) {}

  const ops::OpCall& call() const { return call_; }
  bool isHalfPrecision() const { return precision_ == Precision::F16; }
  Kernel& kernel() { return kernel_; }

  /// No array for an input that is left out.
  Array input(size_t i);
  const Array& output() const { return output_; }
  /// These decline other types than f32 and f16.
  Array floatInput(size_t i) { return checkedFloat(input(i)); }
  Array floatOutput() const { return checkedFloat(output_); }

  Array table(const NDArray& values);
  Array scratch(const TensorType& type);
  /// A factor of a product in c order, with its rows padded to whole quads and in the precision's type. It is made once
  /// for a constant, and else on each run. With `mixing`, see Constant, the result has the shape `mixedShape`.
  Array weights(const Array& array, const std::optional<NDArray>& mixing = {}, const Shape& mixedShape = {});
  /// A view where the strides allow, else a copy.
  Array reshaped(const Array& array, const Shape& shape);
  /// Has `write` fill `target` under another shape, through a copy if need be.
  void writeReshaped(const Array& target, const Shape& shape, FunctionRef<void(const Array&)> write);

  /// Arrays of one shape.
  void copy(const Array& from, const Array& to);
  /// Each operand's last two axes are its rows and columns; see shaders/operands.glsl.
  void dispatch(std::string_view shader, const Operands& operands, Grid grid, const Parameters& parameters = {});

 private:
  static Array checkedFloat(const Array& array);
  Array addConstant(Constant constant);

  const ops::OpCall& call_;
  std::span<const Array> inputs_;
  const Array& output_;
  Precision precision_;
  Kernel kernel_;
};

/// A bind function gives its kernel's name.
using KernelTable = std::unordered_map<const ops::OpDef*, std::string_view (*)(Builder&)>;
void addElementwiseKernels(KernelTable& table);
void addMovementKernels(KernelTable& table);
void addProductKernels(KernelTable& table);
void addRowKernels(KernelTable& table);
void addWindowKernels(KernelTable& table);

}  // namespace sd::vulkan
