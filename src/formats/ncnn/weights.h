#pragma once

#include "formats/ncnn/ncnn.h"

namespace sd::formats::ncnn {

/// Where the values of a random array lie. They are chosen so that a signal survives a deep network.
struct Spread {
  float low;
  float high;
};
inline constexpr Spread kShifts{-0.1F, 0.1F};
inline constexpr Spread kGains{0.5F, 1.5F};

/// For weights that each sum `terms` products.
Spread spreadOfWeights(int64_t terms);

/// Hands out the arrays of a .bin in file order, or seeded random ones.
class Weights {
 public:
  explicit Weights(WeightFile open) : open_(std::move(open)) {}

  /// An array of f32.
  NDArray raw(const Shape& shape, Spread spread);
  /// An array that states its type: f32, f16 or i8.
  NDArray tagged(const Shape& shape, Spread spread);

  /// Null unless a file was read.
  std::shared_ptr<const graph::WeightSource> source() const;

 private:
  NDArray take(const TensorType& type);
  NDArray draw(const Shape& shape, Spread spread);

  WeightFile open_;
  std::shared_ptr<const MappedFile> file_;
  int64_t position_ = 0;
  uint32_t drawn_ = 0;
};

}  // namespace sd::formats::ncnn
