#pragma once

#include "helpers/cpu/matmul/batch_offsets.h"
#include "helpers/library/library_helper.h"
#include "ops/declarable/matmul.h"

// A library computes plain sums on one thread, for tiles that depend on the shape alone. The engine does the rest,
// since the libraries' own activations lose NaN.
namespace sd::library {

struct Tile {
  int64_t row, rows, column, columns;
};

/// The length of each but the last of the fewest equal parts of `length` that are about `most` or shorter.
inline int64_t partLength(int64_t length, int64_t most, int64_t multiple) {
  return roundUp(ceilDiv(length, ceilDiv(length, most)), multiple);
}

/// A batch of matrices of sums, and how they become activation(alpha sums + beta addend + bias).
struct TiledProduct {
  struct Term : cpu::MatrixStrides {
    size_t input;
    double factor;
  };

  Shape batch;
  std::vector<Tile> tiles;
  cpu::MatrixStrides result;
  double alpha = 1;
  std::vector<Term> terms;
  Activation activation;
  int64_t flops = 0;

  /// Writes one tile's sums densely in c order, as f64 for an f64 result and as f32 for f32 and bf16.
  using Sum = std::function<void(const RunContext& run, int64_t matrix, size_t tile, std::byte* sums, std::byte* work)>;
  /// Each thread gets `workBytes` of its own, and the first `sharedBytes` of the scratch are left to the caller.
  Kernel kernel(std::string_view name, const BindContext& context, Sum sum, int64_t workBytes = 0,
                int64_t sharedBytes = 0) const;
};

/// A matmul whose operands have contiguous rows or columns.
struct TiledMatmul : TiledProduct {
  struct Operand {
    Strides batch;
    bool transposed;
    int64_t leading;
    /// Whether the engine copies it on each run to get such strides.
    bool staged = false;

    int64_t rowStride() const { return transposed ? 1 : leading; }
    int64_t columnStride() const { return transposed ? leading : 1; }
  };

  explicit TiledMatmul(BindContext& context);

  /// Where the rows of x and the columns of y for a tile begin, in elements.
  int64_t xOffset(int64_t matrix, const Tile& tile) const {
    return cpu::batchOffset(batch, x.batch, matrix) + tile.row * x.rowStride();
  }
  int64_t yOffset(int64_t matrix, const Tile& tile) const {
    return cpu::batchOffset(batch, y.batch, matrix) + tile.column * y.columnStride();
  }

  int64_t k;
  Operand x, y;
};

}  // namespace sd::library
