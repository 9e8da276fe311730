#include "helpers/library/tiled_product.h"

#include <cmath>

#include "blas/activate.h"
#include "execution/thread_pool.h"

namespace sd::library {
namespace {

// The sums of such a tile stay in L2, and the library's packing is spread over enough work.
constexpr int64_t kTileLength = 256;
// Less than this is done before a second thread has started.
constexpr int64_t kFlopsPerThread = 1 << 17;

// Rounds like bfloat16's constructor, in a form that the compiler vectorises.
template <typename T, typename Wide>
T narrow(Wide value) {
  if constexpr (std::is_same_v<T, bfloat16>) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = std::isnan(value) ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1);
    return std::bit_cast<bfloat16>(static_cast<uint16_t>(rounded >> 16));
  } else {
    return value;
  }
}

template <typename T, typename Wide>
void finishTile(const TiledProduct& p, blas::ActivateKernel* activate, const RunContext& run, int64_t matrix,
                const Tile& tile, std::byte* memory) {
  const int64_t rows = tile.rows, columns = tile.columns;
  auto* sums = reinterpret_cast<Wide*>(memory);
  const auto start = [&](const cpu::MatrixStrides& s) {
    return cpu::batchOffset(p.batch, s.batch, matrix) + tile.row * s.row + tile.column * s.column;
  };
  // Calls visit(sum, offset in an array with these strides).
  const auto forEach = [&](const cpu::MatrixStrides& s, const auto& visit) {
    for (int64_t row = 0, rowStride = s.row, step = s.column; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) visit(sums[row * columns + i], row * rowStride + i * step);
    }
  };
  if (const auto alpha = static_cast<Wide>(p.alpha); alpha != 1) {
    for (int64_t i = 0; i < rows * columns; ++i) sums[i] *= alpha;
  }
  for (const TiledProduct::Term& term : p.terms) {
    const T* values = run.input<T>(term.input) + start(term);
    const auto factor = static_cast<Wide>(term.factor);
    forEach(term, [=](Wide& sum, int64_t offset) { sum += factor * convertElement<Wide>(values[offset]); });
  }
  T* result = run.output<T>() + start(p.result);
  if constexpr (std::is_same_v<T, float>) {
    if (p.result.column == 1) return activate(p.activation, sums, columns, result, p.result.row, rows, columns);
  }
  if constexpr (std::is_same_v<Wide, float>) {
    if (p.activation) activate(p.activation, sums, 0, sums, 0, 1, rows * columns);
  }
  forEach(p.result, [=](Wide sum, int64_t offset) { result[offset] = narrow<T>(sum); });
}

std::optional<TiledMatmul::Operand> asOperand(const TensorDesc& view) {
  const cpu::MatrixStrides s(view);
  const int64_t rows = view.shape[view.rank() - 2], columns = view.shape.back();
  if (s.column == 1 && (rows == 1 || s.row >= columns)) return {{s.batch, false, rows == 1 ? columns : s.row}};
  if (s.row == 1 && (columns == 1 || s.column >= rows)) return {{s.batch, true, columns == 1 ? rows : s.column}};
  return std::nullopt;
}

TiledMatmul::Operand requireOperand(BindContext& context, size_t input,
                                    FunctionRef<TensorDesc(const TensorDesc&)> view) {
  if (const auto operand = asOperand(view(context.input(input)))) return *operand;
  context.requireInput(input, denseStrides(context.input(input).shape));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): dense matrices always qualify
  TiledMatmul::Operand operand = *asOperand(view(context.input(input)));
  operand.staged = true;
  return operand;
}

}  // namespace

Kernel TiledProduct::kernel(std::string_view name, const BindContext& context, Sum sum, int64_t workBytes,
                            int64_t sharedBytes) const {
  const DataType type = context.output().dtype;
  const auto finish = type == DataType::DOUBLE    ? finishTile<double, double>
                      : type == DataType::FLOAT32 ? finishTile<float, float>
                                                  : finishTile<bfloat16, float>;
  int64_t sumBytes = 0;
  for (const Tile& tile : tiles) sumBytes = std::max(sumBytes, tile.rows * tile.columns);
  sumBytes = roundUp(sumBytes * (type == DataType::DOUBLE ? 8 : 4), kCacheLineBytes);
  const int64_t slotBytes = sumBytes + roundUp(workBytes, kCacheLineBytes);
  const int64_t tasks = elementCount(batch) * std::ssize(tiles);
  const int threads = static_cast<int>(std::min<int64_t>({context.threads(), tasks, ceilDiv(flops, kFlopsPerThread)}));
  const auto run = [=, p = *this, sum = std::move(sum),
                    activate = blas::activateKernel(context.isa())](const RunContext& arrays) {
    parallelFor(tasks, threads, [&](int64_t task, int slot) {
      const int64_t matrix = task / std::ssize(p.tiles), tile = task % std::ssize(p.tiles);
      std::byte* sums = arrays.scratch + sharedBytes + slot * slotBytes;
      sum(arrays, matrix, tile, sums, sums + sumBytes);
      finish(p, activate, arrays, matrix, p.tiles[tile], sums);
    });
  };
  return {.name = name, .run = run, .scratchBytes = sharedBytes + threads * slotBytes, .flops = flops};
}

TiledMatmul::TiledMatmul(BindContext& context) {
  using ops::MatmulArgs;
  const auto p = ops::MatmulProblem::from(context.call());
  batch = p.batch;
  k = p.k;
  x = requireOperand(context, MatmulArgs::kX, [&](const TensorDesc& desc) { return p.viewX(desc); });
  y = requireOperand(context, MatmulArgs::kY, [&](const TensorDesc& desc) { return p.viewY(desc); });
  result = cpu::MatrixStrides(p.viewResult(context.output()));
  alpha = p.args.alpha;
  for (const auto& [input, factor] : {std::pair{MatmulArgs::kAddend, p.args.beta}, {MatmulArgs::kBias, 1.0}}) {
    if (!context.call().has(input) || factor == 0) continue;
    terms.push_back({cpu::MatrixStrides(p.viewResult(context.input(input))), input, factor});
  }
  activation = p.args.activation;
  flops = p.flops();
  const int64_t rows = partLength(p.m, kTileLength, 16), columns = partLength(p.n, kTileLength, 64);
  for (int64_t column = 0; column < p.n; column += columns) {
    for (int64_t row = 0; row < p.m; row += rows) {
      tiles.push_back({row, std::min(rows, p.m - row), column, std::min(columns, p.n - column)});
    }
  }
}

}  // namespace sd::library
