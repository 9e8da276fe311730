#include "helpers/vulkan/builder.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/packing.h"
#include "ops/declarable/sampling.h"

namespace sd::vulkan {
namespace {

Array sliced(Array array, int axis, int64_t begin, int64_t length) {
  array.shape[axis] = length;
  array.offset += begin * array.strides[axis];
  return array;
}

void fill(Builder& builder, const Array& target, const Array& value) {
  builder.copy(value.viewed({target, Strides(target.shape.size())}), target);
}

Array scalar(Builder& builder, double value, DataType type) {
  return builder.table(NDArray::allocate({type, {1}}).assign(value));
}

// Moves `axis` to the rows. The columns are the innermost of the other axes, unless `axis` itself lies innermost.
void withAxisAsRows(std::span<Array> arrays, int axis) {
  AxisOrder order = arrays[0].memoryOrder();
  order.eraseAt(std::ranges::find(order, axis) - order.begin());
  const bool hasColumns =
      !order.empty() && std::abs(arrays[0].strides[order.back()]) < std::abs(arrays[0].strides[axis]);
  order.insertAt(order.size() - (hasColumns ? 1 : 0), axis);
  for (Array& array : arrays) {
    array = array.viewed(array.permuted(order));
    if (hasColumns) continue;
    array.shape.push_back(1);
    array.strides.push_back(0);
  }
  mergeAxes(arrays, 2);
}

template <typename T, typename From>
Array tableOf(Builder& builder, const std::vector<From>& values) {
  const TensorDesc desc = TensorDesc::dense({dataTypeOf<From>(), {std::ssize(values)}});
  return builder.table(NDArray::borrow(values.data(), desc).cast(dataTypeOf<T>()));
}

// Resamples each axis that has taps, through scratch arrays. Shrinking comes first, so that none outgrows both ends.
void resample(Builder& builder, Array x, const Array& result, std::vector<std::pair<int, ops::ResizeTaps>> passes) {
  if (passes.empty()) return builder.copy(x, result);
  std::ranges::stable_partition(passes, [&](const auto& pass) { return pass.second.length < x.shape[pass.first]; });
  for (const auto& [axis, taps] : passes) {
    Array next = result;
    if (&taps != &passes.back().second) {
      TensorType type{DataType::FLOAT32, x.shape};
      type.shape[axis] = taps.length;
      next = builder.scratch(type).viewed(TensorDesc::dense(type, result.memoryOrder()));
    }
    Operands operands{next, x, tableOf<int32_t>(builder, taps.cells), tableOf<float>(builder, taps.weights)};
    withAxisAsRows(std::span(operands).first(2), axis);
    builder.dispatch("resample", operands, Grid::ofQuads(operands[0]), Parameters().add(taps.taps));
    x = next;
  }
}

std::string_view bindCopy(Builder& builder) {
  builder.copy(builder.input(0), builder.output());
  return "vulkan/copy";
}

std::string_view bindResize(Builder& builder) {
  const Array x = builder.floatInput(ops::ResizeArgs::kX);
  std::vector<std::pair<int, ops::ResizeTaps>> passes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::optional<ops::ResizeTaps> taps = ops::ResizeTaps::of(builder.call(), axis);
    if (taps && !taps->outside.empty()) decline("the region leaves the image");
    if (taps) passes.emplace_back(axis, std::move(*taps));
  }
  resample(builder, x, builder.output(), std::move(passes));
  return "vulkan/resize";
}

std::string_view bindPad(Builder& builder) {
  using ops::PadArgs;
  const PadArgs args = PadArgs::resolved(builder.call());
  Array x = builder.input(PadArgs::kX);
  Array result = builder.output();
  if (args.mode == ops::PadMode::Constant) {
    const Array given = builder.input(PadArgs::kValue);
    const Array value = given ? given : scalar(builder, args.value, builder.call().input(PadArgs::kX).dtype);
    fill(builder, result, value);
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t kept = args.keptLength(axis, x.shape[axis]);
      if (kept <= 0) return "vulkan/pad";
      x = sliced(x, axis, std::max<int64_t>(-args.before(axis), 0), kept);
      result = sliced(result, axis, std::max<int64_t>(args.before(axis), 0), kept);
    }
    builder.copy(x, result);
    return "vulkan/pad";
  }
  std::vector<std::pair<int, ops::ResizeTaps>> passes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (args.before(axis) == 0 && args.after(axis) == 0) continue;
    ops::ResizeTaps& taps = passes.emplace_back(axis, ops::ResizeTaps{.length = result.shape[axis]}).second;
    for (int64_t p = 0; p < taps.length; ++p) taps.cells.push_back(args.source(axis, x.shape[axis], p));
    taps.weights.assign(taps.length, 1);
  }
  resample(builder, x, builder.floatOutput(), std::move(passes));
  return "vulkan/pad";
}

std::string_view bindTile(Builder& builder) {
  const Array x = builder.input(0);
  const Array& result = builder.output();
  if (x.rank() != result.rank()) decline("the ranks differ");
  TensorDesc from;
  TensorDesc to;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t length = x.shape[axis];
    for (const auto& [size, source, target] :
         {std::array<int64_t, 3>{result.shape[axis] / length, 0, length * result.strides[axis]},
          {length, x.strides[axis], result.strides[axis]}}) {
      if (size == 1) continue;
      to.shape.push_back(size);
      from.strides.push_back(source);
      to.strides.push_back(target);
    }
  }
  from.shape = to.shape;
  builder.copy(x.viewed(from), result.viewed(to));
  return "vulkan/copy";
}

std::string_view bindGather(Builder& builder) {
  const Array x = builder.input(0);
  const Array given = builder.input(1);
  if (given.dtype != DataType::INT32 && given.dtype != DataType::INT64) decline("the indices are not i32 or i64");
  const int axis = normalizeAxis(builder.call().args.i(0, 0), x.rank());
  const Array& result = builder.output();
  // Both inputs as views of the result's shape. The shader reaches the other slices of x from the first.
  Operands operands{result, x.viewed({result, x.strides}), given.viewed({result, Strides(result.shape.size())})};
  operands[1].strides.eraseAt(axis);
  for (int i = 0; i < given.rank(); ++i) {
    operands[1].strides.insertAt(axis, 0);
    operands[2].strides[axis + i] = given.strides[i];
  }
  mergeAlongResult(operands);
  if (operands[0].rank() == 0 || operands[2].strides.back() != 0) {
    for (Array& array : std::span(operands).first(3)) {
      array.shape.push_back(1);
      array.strides.push_back(0);
    }
  }
  // A spare outer axis of the source makes its binding and its alignment cover all slices.
  while (operands[1].rank() < 2) {
    operands[1].shape.insertAt(0, 1);
    operands[1].strides.insertAt(0, 0);
  }
  operands[1].shape.insertAt(0, x.shape[axis]);
  operands[1].strides.insertAt(0, x.strides[axis]);
  operands[7] = {TensorDesc::dense({DataType::INT64, {2}}), Memory::Fault};
  builder.dispatch("gather", operands, Grid::ofQuads(operands[0]), Parameters().add(x.shape[axis], x.strides[axis]));
  builder.kernel().indexedLength = x.shape[axis];
  return "vulkan/gather";
}

std::string_view bindPacking(Builder& builder) {
  const auto p = ops::PackingProblem::from(builder.call());
  const DataType given = builder.call().input(0).dtype;
  if (isFloating(given)) {
    builder.floatInput(0);
    builder.floatOutput();
  } else if (given != p.result.dtype) {
    decline("no shader casts between integers");
  }
  const int64_t small = std::min(p.inputPack, p.outputPack);
  const int64_t large = std::max(p.inputPack, p.outputPack);
  const auto packs = [&](int64_t pack) { return Shape{ceilDiv(p.length, pack), p.pixels, pack}; };
  // Both sides as [large packs, small packs in one, pixels, lanes of a small pack], from large pack `first` on.
  const auto view = [&](const Array& array, int64_t first, int64_t count, int64_t smallPacks) {
    const Strides& s = array.strides;
    Strides strides{large / small * s[0], s[0], s[1], s[2]};
    if (array.shape[2] == large) strides = {s[0], small * s[2], s[1], s[2]};
    return array.viewed({{array.dtype, {count, smallPacks, p.pixels, small}}, strides}, first * strides[0]);
  };
  const Array x = builder.reshaped(builder.input(0), packs(p.inputPack));
  builder.writeReshaped(builder.output(), packs(p.outputPack), [&](const Array& result) {
    const int64_t whole = p.length / large;
    const int64_t rest = p.length % large;
    if (whole > 0) builder.copy(view(x, 0, whole, large / small), view(result, 0, whole, large / small));
    if (rest == 0) return;
    fill(builder, sliced(result, 0, whole, 1), scalar(builder, 0, p.result.dtype));
    builder.copy(view(x, whole, 1, rest / small), view(result, whole, 1, rest / small));
  });
  return "vulkan/packing";
}

}  // namespace

void addMovementKernels(KernelTable& table) {
  table[&ops::copy::kDef] = bindCopy;
  table[&ops::resize::kDef] = bindResize;
  table[&ops::pad::kDef] = bindPad;
  table[&ops::tile::kDef] = bindTile;
  table[&ops::gather::kDef] = bindGather;
  table[&ops::packing::kDef] = bindPacking;
}

}  // namespace sd::vulkan
