#pragma once

#include <array>
#include <compare>
#include <cstdint>

// Plain data and functions that never throw, since the engine may hold another C++ runtime than the module.
namespace sd::onednn {

using Sizes = std::array<int64_t, 6>;

/// Axes are in oneDNN's order: batch, channels, space; for a convolution's weights groups, outputs, inputs, space.
struct Tensor {
  int rank = 0;
  Sizes shape{};
  Sizes strides{};

  auto operator<=>(const Tensor&) const = default;
};

enum class Kind { Matmul, Convolution, MeanOfInputCells, MeanOfWindow, Softmax, LogSoftmax, LayerNorm, BatchNorm };

/// One primitive. Its result is f32.
struct Request {
  Kind kind{};
  /// The source and the weights are bf16 rather than f32.
  bool bf16 = false;
  Tensor source, weights, result;
  /// The primitive reads weights in a format of its choice, which Module::pack() writes.
  bool packWeights = false;
  /// Per spatial axis.
  Sizes kernel{}, stride{}, dilation{}, padBefore{}, padAfter{};
  float epsilon = 0;
  bool hasScale = false;
  bool hasShift = false;

  auto operator<=>(const Request&) const = default;
};

/// What the engine sees of a primitive; the module keeps more behind it.
struct Primitive {
  int64_t scratchBytes;
  int64_t packedBytes;
  /// Names the library's version and the format of the packed weights.
  const char* format;
};

struct Arrays {
  const void* source;
  void* result;
  void* scratch;
  const void* weights = nullptr;
  const void* scale = nullptr;
  const void* shift = nullptr;
  const void* mean = nullptr;
  const void* variance = nullptr;
};

/// Everything runs on the calling thread alone. Any number of threads may use one primitive at once.
struct Module {
  const char* version;
  /// Null if oneDNN has no implementation.
  const Primitive* (*create)(const Request&) noexcept;
  void (*destroy)(const Primitive*) noexcept;
  /// These return oneDNN's status, which is 0 on success.
  int (*pack)(const Primitive*, const void* weights, void* packed) noexcept;
  int (*run)(const Primitive*, const Arrays&) noexcept;
};

}  // namespace sd::onednn
