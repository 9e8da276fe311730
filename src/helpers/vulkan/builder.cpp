#include "helpers/vulkan/builder.h"

namespace sd::vulkan {
namespace {

KernelTable allKernels() {
  KernelTable table;
  for (const auto add :
       {addElementwiseKernels, addMovementKernels, addProductKernels, addRowKernels, addWindowKernels}) {
    add(table);
  }
  return table;
}

bool isEmpty(const ops::Operand& input) { return input.desc != nullptr && input.desc->length() == 0; }

}  // namespace

void decline(std::string_view reason) { throw ops::Declined{reason}; }

std::string Constant::recipe() const {
  return formatText("{}{}{}{}>{}{}", from.shape, from.strides, offset, mixing ? mixing->shape() : Shape(), to,
                    to.strides);
}

void mergeAxes(std::span<Array> arrays, int kept) {
  const auto drop = [&](int axis) {
    for (Array& array : arrays) {
      if (!array) continue;
      array.shape.eraseAt(axis);
      array.strides.eraseAt(axis);
    }
  };
  const Array& first = arrays[0];
  for (int axis = first.rank() - kept - 1; axis >= 0; --axis) {
    const auto continues = [&](const Array& a) {
      return !a || a.strides[axis] == a.shape[axis + 1] * a.strides[axis + 1];
    };
    if (first.shape[axis] == 1) {
      drop(axis);
    } else if (axis + 1 < first.rank() - kept && std::ranges::all_of(arrays, continues)) {
      for (Array& array : arrays) {
        if (array) array.shape[axis + 1] *= array.shape[axis];
      }
      drop(axis);
    }
  }
}

void mergeAlongResult(std::span<Array> arrays) {
  const AxisOrder order = arrays[0].memoryOrder();
  for (Array& array : arrays) {
    if (array) array = array.viewed(array.permuted(order));
  }
  mergeAxes(arrays, 0);
}

Array Builder::checkedFloat(const Array& array) {
  if (array && array.dtype != DataType::FLOAT32 && array.dtype != DataType::HALF) decline("the type is not f32 or f16");
  return array;
}

Array Builder::addConstant(Constant constant) {
  Array array{constant.to, Memory::Constant, kernel_.constants.size()};
  kernel_.constants.push_back(std::move(constant));
  return array;
}

Array Builder::input(size_t i) {
  if (!call_.has(i)) return {};
  if (call_.inputs[i].value == nullptr) return inputs_[i];
  const TensorDesc& desc = call_.input(i);
  const auto [begin, end] = desc.byteRange();
  const int64_t size = sizeOf(desc.dtype);
  const TensorDesc span = TensorDesc::dense({desc.dtype, {(end - begin) / size}});
  return addConstant({.input = i, .from = span, .offset = begin / size, .to = span, .bytes = end - begin})
      .viewed(desc, -begin / size);
}

Array Builder::table(const NDArray& values) {
  const TensorDesc dense = TensorDesc::dense(values.desc());
  return addConstant({.table = values, .from = values.desc(), .to = dense, .bytes = dense.bytes()});
}

Array Builder::scratch(const TensorType& type) {
  const int64_t offset = kernel_.scratchBytes / sizeOf(type.dtype);
  kernel_.scratchBytes += roundUp(type.bytes(), driver::kAlignment);
  return {TensorDesc::dense(type), Memory::Scratch, 0, offset};
}

Array Builder::weights(const Array& array, const std::optional<NDArray>& mixing, const Shape& mixedShape) {
  TensorType type{isHalfPrecision() ? DataType::HALF : array.dtype, mixing ? mixedShape : array.shape};
  const Shape shape = type.shape;
  type.shape.back() = roundUp(shape.back(), 4);
  const TensorDesc padded = TensorDesc::dense(type);
  const TensorDesc to{{type.dtype, shape}, padded.strides};
  if (array.memory != Memory::Constant) {
    Array result = scratch(type);
    copy(array, result.viewed(to));
    return result;
  }
  const Constant& whole = kernel_.constants[array.index];
  return addConstant({whole.input, {}, array, whole.offset + array.offset, mixing, to, type.bytes()}).viewed(padded);
}

Array Builder::reshaped(const Array& array, const Shape& shape) {
  if (!array) return array;
  if (const std::optional<TensorDesc> view = array.reshaped(shape)) return array.viewed(*view);
  const Array dense = scratch(array);
  copy(array, dense);
  return dense.viewed(TensorDesc::dense({array.dtype, shape}));
}

void Builder::writeReshaped(const Array& target, const Shape& shape, FunctionRef<void(const Array&)> write) {
  if (const std::optional<TensorDesc> view = target.reshaped(shape)) return write(target.viewed(*view));
  Array dense = scratch(target);
  dense.isDemoted = target.isDemoted;
  write(dense.viewed(TensorDesc::dense({target.dtype, shape})));
  copy(dense, target);
}

void Builder::copy(const Array& from, const Array& to) {
  Operands operands{to, from};
  mergeAlongResult(operands);
  dispatch("copy", operands, Grid::ofQuads(operands[0]));
}

std::variant<Kernel, ops::Declined> bind(const ops::OpCall& call, std::span<const Array> inputs, const Array& output,
                                         Precision precision) {
  static const KernelTable kKernels = allKernels();
  const auto found = kKernels.find(&call.def);
  if (found == kKernels.end()) return ops::Declined{"no kernel for this op"};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (isEmpty(call.inputs[i]) && !call.def.readsForShape(i)) return ops::Declined{"an input is empty"};
  }
  if (output.length() == 0) return ops::Declined{"the result is empty"};
  try {
    Builder builder(call, inputs, output, precision);
    builder.kernel().name = found->second(builder);
    return std::move(builder.kernel());
  } catch (const ops::Declined& declined) {
    return declined;
  }
}

}  // namespace sd::vulkan
