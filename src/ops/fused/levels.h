#pragma once

#include "ops/declarable/declarable_op.h"

// Elementwise work on quantized values, from 8 bits to 8 bits. Only a fusion pass emits these ops, so they are not in
// the registry.
namespace sd::ops {

/// x, table [256]: the entry for each element's byte. D: x's type.
SD_DECLARE_OP(map_levels);

/// x, y: dequantizes both, adds or multiplies them in f32 with broadcasting, and quantizes the result. It has no
/// reference kernel.
SD_DECLARE_OP(combine_levels);

struct CombineArgs {
  struct Grid {
    DataType type;
    float scale;
    int zero;
  };

  bool multiplies;
  /// Of x, y and the result.
  std::array<Grid, 3> grids;

  /// B: multiplies. For each grid, D: its type, T: its scale, I: its zero point.
  static CombineArgs from(const OpArgs& args);
  OpArgs encode() const;
};

}  // namespace sd::ops
