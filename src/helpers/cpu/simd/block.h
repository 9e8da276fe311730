#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "execution/activation.h"

namespace sd::cpu {

/// The first elements of an output and of up to three inputs.
using BlockArrays = std::array<std::byte*, 4>;
/// A distance in each of those arrays, in bytes.
using BlockSteps = std::array<int64_t, 4>;

/// What all blocks of one loop share.
struct BlockLayout {
  BlockSteps rowSteps{};
  BlockSteps columnSteps{};
  /// Transpositions only: each column holds `depth` elements, adjacent in the output and `depthStep` bytes apart in
  /// the input.
  int64_t depth = 1;
  int64_t depthStep = 0;
  /// For the routines that take constants.
  Activation activation;
};

/// Computes a block of rows and columns of the output from the same block of each input.
using BlockRoutine = void(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns);

}  // namespace sd::cpu
