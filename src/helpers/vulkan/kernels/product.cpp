#include "helpers/vulkan/kernels/product.h"

namespace sd::vulkan {
namespace {

// None of the costs below has been fitted to a GPU. They follow from a unit that does 128 multiply-adds per cycle at
// 1.5 GHz, and from how often each tile reads shared memory.
struct Tile {
  int64_t rows;
  int64_t quads;
  int64_t ownRows;
  int64_t ownQuads;
  double costPerTerm;
  int64_t depth = 16;

  int64_t threads() const { return rows / ownRows * (quads / ownQuads); }
  int64_t sharedBytes() const { return 16 * (rows * (depth / 4 + 1) + depth * quads); }
};
constexpr Tile kTiles[] = {{128, 32, 8, 2, 1.0}, {64, 32, 8, 2, 1.05}, {64, 16, 8, 1, 1.2}, {64, 8, 4, 1, 1.5},
                           {32, 16, 4, 1, 1.5},  {32, 8, 4, 1, 1.6},   {16, 16, 4, 1, 1.7}, {128, 4, 4, 1, 1.7}};
constexpr Tile kCooperativeTile{64, 16, 8, 1, 0.35, 32};
constexpr int64_t kCooperativeSharedBytes = 26 << 10;
constexpr int64_t kCooperativeSubgroups = 4;

// A dispatch and its barrier take about 3 us, and L2 gives a unit about 16 bytes per cycle.
constexpr double kCostOfDispatch = 600'000;
constexpr double kCostOfFloat = 32;
// A unit needs this many threads to hide the latency of memory.
constexpr double kThreadsToFillAUnit = 384;
// A tile's start and end, in terms of the sum.
constexpr int64_t kOverheadTerms = 24;
constexpr int64_t kMostParts = 16;
constexpr int64_t kMostRowsWithoutTiles = 4;

struct Choice {
  const Tile* tile = nullptr;
  int64_t parts = 1;
  int64_t partDepth = 0;
  int64_t workgroups = 0;
  double cost = std::numeric_limits<double>::infinity();
};

bool hasMatrixUnits() {
  const Properties& device = properties();
  return device.matrix.m > 0 && kCooperativeSharedBytes <= device.maxSharedBytes &&
         kCooperativeSubgroups * device.subgroupSize <= device.maxWorkgroupSize;
}

// Small layers have too few tiles to fill a GPU, so their sums are cut into parts as well.
Choice choose(int64_t matrices, int64_t m, int64_t n, int64_t depth, bool mayUseMatrixUnits) {
  const Properties& device = properties();
  Choice best;
  const auto consider = [&](const Tile& tile) {
    for (int64_t cuts = 1; cuts <= kMostParts; ++cuts) {
      const int64_t partDepth = roundUp(ceilDiv(depth, cuts), tile.depth);
      const int64_t parts = ceilDiv(depth, partDepth);
      const int64_t workgroups = parts * matrices * ceilDiv(m, tile.rows) * ceilDiv(n, 4 * tile.quads);
      const auto perUnit = static_cast<double>(ceilDiv(workgroups, device.computeUnits));
      const double filled = std::clamp(perUnit * static_cast<double>(tile.threads()) / kThreadsToFillAUnit, 0.25, 1.0);
      const auto terms = static_cast<double>(4 * tile.rows * tile.quads * (partDepth + kOverheadTerms));
      const double cost =
          perUnit * terms * tile.costPerTerm / filled + (parts > 1 ? costOfPass(2 * parts * matrices * m * n) : 0);
      if (cost < best.cost) best = {&tile, parts, partDepth, workgroups, cost};
    }
  };
  for (const Tile& tile : kTiles) {
    if (tile.threads() <= device.maxWorkgroupSize && tile.sharedBytes() <= device.maxSharedBytes) consider(tile);
  }
  if (mayUseMatrixUnits) consider(kCooperativeTile);
  return best;
}

Parameters factorParameters(const Product& product, const Epilogue& epilogue, int64_t parts, int64_t partDepth) {
  return parametersOf(epilogue, product.window).add(product.form, product.channels, product.depth, parts, partDepth);
}

void multiplyByRows(Builder& builder, const Product& product, int64_t rows, int64_t n) {
  // Narrower workgroups read less of each cache line, but there are more of them.
  int64_t across = 32;
  const int64_t quads = ceilDiv(n, 4);
  while (across > 4 &&
         (rows * ceilDiv(quads, across) < 4 * int64_t{properties().computeUnits} || across / 2 >= quads)) {
    across /= 2;
  }
  builder.dispatch("gemv", product.operands, {rows * ceilDiv(quads, across)},
                   factorParameters(product, product.epilogue, 1, 0).add(across));
}

void multiplyByTiles(Builder& builder, const Operands& operands, const Choice& choice, Parameters parameters) {
  const Tile& tile = *choice.tile;
  if (&tile != &kCooperativeTile) {
    parameters.add(tile.rows, tile.quads, tile.ownRows, tile.ownQuads);
    return builder.dispatch("gemm", operands, {choice.workgroups, tile.threads()}, parameters);
  }
  const Properties& device = properties();
  parameters.add(device.matrix.m, device.matrix.n, device.matrix.k);
  builder.dispatch("cooperative_gemm", operands, {choice.workgroups, kCooperativeSubgroups * device.subgroupSize},
                   parameters);
}

}  // namespace

Parameters parametersOf(const Epilogue& epilogue) {
  const Activation& activation = epilogue.activation;
  return Parameters().add(epilogue.alpha, epilogue.beta, activation.kind, activation.alpha, activation.beta);
}

Parameters parametersOf(const Epilogue& epilogue, const ops::Window& window) {
  using Axis = ops::WindowAxis;
  Parameters parameters = parametersOf(epilogue);
  for (const auto field : {&Axis::kernel, &Axis::stride, &Axis::dilation, &Axis::padBefore, &Axis::padAfter,
                           &Axis::input, &Axis::output}) {
    parameters.add(window[0].*field, window[1].*field, window[2].*field);
  }
  return parameters;
}

double costOfProduct(int64_t matrices, int64_t m, int64_t n, int64_t depth) {
  return choose(matrices, m, n, depth, false).cost;
}

double costOfPass(int64_t floats) {
  return kCostOfDispatch + kCostOfFloat * static_cast<double>(floats) / properties().computeUnits;
}

std::string_view multiply(Builder& builder, const Product& product) {
  const Array& result = product.operands[kResult];
  const int64_t n = result.shape.back();
  const int64_t m = result.rank() > 1 ? result.shape[result.rank() - 2] : 1;
  const int64_t matrices = result.length() / (m * n);
  if (m <= kMostRowsWithoutTiles) {
    multiplyByRows(builder, product, matrices * m, n);
    return "vulkan/gemv";
  }
  const Choice choice = choose(matrices, m, n, product.depth, builder.isHalfPrecision() && hasMatrixUnits());
  if (choice.parts == 1) {
    multiplyByTiles(builder, product.operands, choice,
                    factorParameters(product, product.epilogue, 1, choice.partDepth));
  } else {
    Shape shape = result.shape;
    shape.insertAt(0, choice.parts);
    const Array parts = builder.scratch({DataType::FLOAT32, shape});
    multiplyByTiles(builder, {parts, product.operands[kLeft], product.operands[kRight]}, choice,
                    factorParameters(product, {}, choice.parts, choice.partDepth));
    builder.dispatch("sum_parts", {result, parts, {}, product.operands[kAddend], product.operands[kBias]},
                     Grid::ofQuads(result), parametersOf(product.epilogue).add(choice.parts, result.length()));
  }
  return choice.tile == &kCooperativeTile ? "vulkan/cooperative-gemm" : "vulkan/gemm";
}

}  // namespace sd::vulkan
