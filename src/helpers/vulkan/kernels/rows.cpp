#include "helpers/vulkan/builder.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"

namespace sd::vulkan {
namespace {

// As in shaders/rows.comp.
enum class Function {
  Sum,
  Mean,
  Maximum,
  Minimum,
  Product,
  Norm1,
  Norm2,
  Squares,
  Softmax,
  LogSoftmax,
  LayerNorm,
  RmsNorm
};

void dispatchRows(Builder& builder, Operands operands, Function function, double epsilon) {
  constexpr int64_t kRowsInACacheLine = 16;
  mergeAxes(operands, 1);
  const Array& x = operands[1];
  const int64_t length = x.shape.back();
  const int64_t rows = x.length() / length;
  const bool acrossRows = x.rank() > 1 && x.strides[x.rank() - 2] == 1 && x.strides.back() != 1;
  // With rows to spare, fewer lanes mean fewer barriers.
  const bool isPlenty = rows >= 64 * int64_t{properties().computeUnits};
  const int64_t threads =
      !isPlenty && properties().maxWorkgroupSize >= 256 && length > 1024 ? 256 : Grid::kUsualThreads;
  const int64_t mostLanes = acrossRows ? threads / kRowsInACacheLine : isPlenty ? 16 : threads;
  const int64_t lanes = std::min(mostLanes, static_cast<int64_t>(std::bit_ceil<uint64_t>(ceilDiv(length, 12))));
  builder.dispatch("rows", operands, {ceilDiv(rows, threads / lanes), threads},
                   Parameters().add(function, length, lanes, acrossRows, epsilon));
}

// The operands have x's shape, except that a reduction's result has length 1 on `axes`. These axes become one.
void overAxes(Builder& builder, Operands operands, uint32_t axes, Function function, double epsilon = 0) {
  AxisOrder order = operands[1].memoryOrder();
  const auto along = std::ranges::stable_partition(order, [&](int64_t axis) { return ((axes >> axis) & 1) == 0; });
  const auto flattened = [&](const Array& array) {
    Shape shape(array.shape.begin(), array.shape.end() - along.size());
    shape.push_back(array.length() / elementCount(shape));
    return shape;
  };
  for (Array& array : operands) {
    if (!array) continue;
    array = array.viewed(array.permuted(order));
    if (&array != operands.data()) array = builder.reshaped(array, flattened(array));
  }
  const Array target = operands[0];
  builder.writeReshaped(target, flattened(target), [&](const Array& result) {
    operands[0] = result;
    dispatchRows(builder, operands, function, epsilon);
  });
}

template <Function kFunction>
std::string_view bindReduction(Builder& builder) {
  const auto p = ops::ReduceProblem::from(builder.call());
  const Array x = builder.floatInput(0);
  Array result = builder.floatOutput();
  for (int axis = 0; result.rank() < x.rank(); ++axis) {
    if (!p.reduces(axis)) continue;
    result.shape.insertAt(axis, 1);
    result.strides.insertAt(axis, 0);
  }
  overAxes(builder, {result, x}, p.axes, kFunction);
  builder.kernel().flops = x.length();
  return "vulkan/reduction";
}

template <Function kFunction>
std::string_view bindSoftmax(Builder& builder) {
  const Array x = builder.floatInput(0);
  overAxes(builder, {builder.floatOutput(), x}, ops::SoftmaxArgs::from(builder.call().args).axisMask(x.rank()),
           kFunction);
  return "vulkan/softmax";
}

template <Function kFunction>
std::string_view bindLayerNorm(Builder& builder) {
  using ops::LayerNormArgs;
  const LayerNormArgs args = LayerNormArgs::from(builder.call().args);
  const Array x = builder.floatInput(LayerNormArgs::kX);
  const auto spread = [&](size_t i) {
    const Array array = builder.floatInput(i);
    return array ? array.viewed(args.spread(array, x.shape)) : array;
  };
  overAxes(builder, {builder.floatOutput(), x, spread(LayerNormArgs::kGain), spread(LayerNormArgs::kBias)},
           args.axisMask(x.rank()), kFunction, args.epsilon);
  return "vulkan/layer_norm";
}

}  // namespace

void addRowKernels(KernelTable& table) {
  using enum Function;
  table[&ops::reduce_sum::kDef] = bindReduction<Sum>;
  table[&ops::reduce_mean::kDef] = table[&ops::global_avgpool::kDef] = bindReduction<Mean>;
  table[&ops::reduce_max::kDef] = table[&ops::global_maxpool::kDef] = bindReduction<Maximum>;
  table[&ops::reduce_min::kDef] = bindReduction<Minimum>;
  table[&ops::reduce_prod::kDef] = bindReduction<Product>;
  table[&ops::reduce_norm1::kDef] = bindReduction<Norm1>;
  table[&ops::reduce_norm2::kDef] = bindReduction<Norm2>;
  table[&ops::reduce_sqnorm::kDef] = bindReduction<Squares>;
  table[&ops::softmax::kDef] = bindSoftmax<Softmax>;
  table[&ops::log_softmax::kDef] = bindSoftmax<LogSoftmax>;
  table[&ops::layer_norm::kDef] = bindLayerNorm<LayerNorm>;
  table[&ops::rms_norm::kDef] = bindLayerNorm<RmsNorm>;
}

}  // namespace sd::vulkan
