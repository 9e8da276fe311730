#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "array/ndarray.h"

namespace sd::bench {

/// z [m,n] = x [m,k] y [k,n]. An operand in f order is what BLAS calls transposed.
struct Product {
  int64_t m, k, n;
  /// 'c' or 'f' for x, y and z.
  std::string orders = "ccc";
};

/// i32 z [m,n] from u8 x [m,k] and y [n,k], both with an offset of kOffset.
struct QuantizedProduct {
  static constexpr int32_t kOffset = -127;
  int64_t m, k, n;
  /// Whether a library may pack y ahead of the runs.
  bool constant = false;
};

/// One image, with a bias. The padding is the total over both sides.
struct Convolution {
  int64_t height, width, kernelHeight, kernelWidth, padHeight, padWidth, stride, dilation, inChannels, outChannels;

  int64_t outHeight() const { return (height + padHeight - (kernelHeight - 1) * dilation - 1) / stride + 1; }
  int64_t outWidth() const { return (width + padWidth - (kernelWidth - 1) * dilation - 1) / stride + 1; }
};

struct Case {
  std::string name;
  std::variant<Product, QuantizedProduct, Convolution> work;
  double flops;
  /// The result's element count.
  int64_t outputs;
};

/// `section` is "large", "shapes", "int8" or "conv".
std::vector<Case> casesOf(const std::string& section);

/// The same in every process: x and y, or an NHWC image, [oC,kH,kW,iC] weights and a bias.
std::vector<NDArray> inputsOf(const Case& item);
/// z, or an NHWC image.
NDArray outputOf(const Case& item);

}  // namespace sd::bench
