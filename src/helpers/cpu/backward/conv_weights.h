#pragma once

#include "helpers/cpu/conv/conv_layout.h"

namespace sd::cpu {

/// The gradient of a convolution's weights, as [taps, input channels, groups, output channels]. The problem is not
/// transposed: if the forward one is, its input and dy change places. Both images are dense and channels-last.
struct WeightGradient {
  ConvLayout layout;
  size_t imageInput;
  size_t gradientInput;
  int threads;
};

/// For one group, and a problem to which Winograd's algorithm applies.
Kernel bindWinogradWeightGradient(const WeightGradient& gradient);

}  // namespace sd::cpu
