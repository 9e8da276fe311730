#include "ops/declarable/matmul.h"

#include "helpers/vulkan/kernels/product.h"

namespace sd::vulkan {
namespace {

// Gives the view with its rows padded. Matrices that the batch repeats are stored once.
Array packedWeights(Builder& builder, Array y) {
  Shape shape = y.shape;
  for (int axis = 0; axis < y.rank() - 2; ++axis) {
    if (y.strides[axis] == 0) y.shape[axis] = 1;
  }
  const Array packed = builder.weights(y);
  shape.back() = packed.shape.back();
  return packed.viewed(packed.broadcastTo(shape));
}

std::string_view bindMatmul(Builder& builder) {
  using ops::MatmulArgs;
  const auto p = ops::MatmulProblem::from(builder.call());
  const auto asResult = [&](const Array& array) { return array ? array.viewed(p.viewResult(array)) : array; };
  const Array x = builder.floatInput(MatmulArgs::kX);
  Array y = builder.floatInput(MatmulArgs::kY);
  y = y.viewed(p.viewY(y));
  if (y.memory == Memory::Constant) y = packedWeights(builder, y);

  Product product{{asResult(builder.floatOutput()), x.viewed(p.viewX(x)), y,
                   p.args.beta != 0 ? asResult(builder.floatInput(MatmulArgs::kAddend)) : Array(),
                   asResult(builder.floatInput(MatmulArgs::kBias))},
                  p.k,
                  {p.args.alpha, p.args.beta, p.args.activation}};
  mergeAxes(product.operands, 2);
  // Where the whole batch shares y, its rows make one tall matrix.
  y = product.operands[kRight];
  if (std::all_of(y.strides.begin(), y.strides.end() - 2, [](int64_t stride) { return stride == 0; })) {
    product.operands[kRight] = {};
    mergeAxes(product.operands, 1);
    product.operands[kRight] =
        y.viewed({{y.dtype, {y.shape.end() - 2, y.shape.end()}}, {y.strides.end() - 2, y.strides.end()}});
  }
  builder.kernel().flops = p.flops();
  return multiply(builder, product);
}

std::string_view bindAttention(Builder& builder) {
  using ops::AttentionArgs;
  // As in the shader.
  constexpr int64_t kLanes = 8;
  constexpr int64_t kTileKeys = 4 * kLanes;
  const Array result = builder.floatOutput();
  const int last = result.rank() - 1;
  const int64_t queries = result.shape[last - 1];
  const int64_t width = result.shape[last];
  const int64_t depth = builder.call().input(AttentionArgs::kQueries).shape.back();
  const int64_t keys = builder.call().input(AttentionArgs::kKeys).shape.back();
  const auto matrices = [&](size_t input, int64_t rows, int64_t columns) {
    const Array array = builder.input(input);
    Shape shape = result.shape;
    shape[last - 1] = rows;
    shape[last] = columns;
    return array ? array.viewed(array.broadcastTo(shape)) : array;
  };
  Operands operands{result, matrices(AttentionArgs::kQueries, queries, depth),
                    matrices(AttentionArgs::kKeys, depth, keys), matrices(AttentionArgs::kValues, keys, width)};
  for (size_t i = AttentionArgs::kMask; i <= AttentionArgs::kLateMask; ++i)
    operands[i + 1] = matrices(i, queries, keys);
  std::swap(operands[2].shape[last - 1], operands[2].shape[last]);
  std::swap(operands[2].strides[last - 1], operands[2].strides[last]);
  mergeAxes(operands, 2);

  const int64_t heads = result.length() / (queries * width);
  const int64_t tileQueries = queries > 8 && heads * ceilDiv(queries, 16) >= properties().computeUnits ? 16 : 8;
  const int64_t pitch = ceilDiv(std::max(depth, width), 4) | 1;
  if (16 * (tileQueries + kTileKeys) * pitch + 20 * tileQueries * kLanes > properties().maxSharedBytes) {
    decline("the heads are too wide for shared memory");
  }
  const AttentionArgs args = AttentionArgs::from(builder.call().args);
  builder.dispatch("attention", operands, {heads * ceilDiv(queries, tileQueries), tileQueries * kLanes},
                   Parameters().add(depth, keys, args.scale, args.fillsWhere, args.zeroesNanRows));
  builder.kernel().flops = 2 * heads * queries * keys * (depth + width);
  return "vulkan/attention";
}

}  // namespace

void addProductKernels(KernelTable& table) {
  table[&ops::matmul::kDef] = bindMatmul;
  table[&ops::attention::kDef] = bindAttention;
}

}  // namespace sd::vulkan
