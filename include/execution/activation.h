#pragma once

#include <cstdint>
#include <limits>

namespace sd {

/// A pointwise function that a kernel applies to its results while they are still in cache. All pass NaN on.
struct Activation {
  /// The numbers are op arguments, so they are stored in files.
  enum class Kind : uint8_t {
    None = 0,
    Clamp = 1,        ///< to [alpha, beta]
    LeakyRelu = 2,    ///< alpha x below zero
    Sigmoid = 3,      ///< 1 / (1 + exp(-x))
    Tanh = 4,         ///< tanh(x)
    Swish = 5,        ///< x sigmoid(x)
    HardSigmoid = 6,  ///< alpha x + beta, clamped to [0, 1]
    HardSwish = 7,    ///< x times HardSigmoid
    Gelu = 8,         ///< x (1 + erf(x / sqrt 2)) / 2
    GeluTanh = 9,     ///< x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  };

  Kind kind = Kind::None;
  float alpha = 0;
  float beta = 0;

  static constexpr Activation clamp(float low, float high) { return {Kind::Clamp, low, high}; }
  static constexpr Activation relu() { return clamp(0, std::numeric_limits<float>::infinity()); }

  explicit operator bool() const { return kind != Kind::None; }
  bool operator==(const Activation&) const = default;
};

}  // namespace sd
