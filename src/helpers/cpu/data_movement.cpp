#include <cstring>

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "ops/declarable/assembly.h"

namespace sd::cpu {
namespace {

Kernel copyKernel(const BindContext& context, const TensorDesc& from, const TensorDesc& to, size_t input = 0) {
  return {"cpu/copy", [loop = copyLoop(from, to, context.isa(), context.threads()), input](const RunContext& run) {
            loop.run({run.outputs[0], run.inputs[input]});
          }};
}

Binding bindCopy(BindContext& context) { return copyKernel(context, context.input(0), context.output()); }

Binding bindFill(BindContext& context) {
  if (!context.call().has(1)) return Declined{"the value is an argument"};
  return copyKernel(context, {{context.output().dtype, {}}, {}}, context.output(), 1);
}

// Each axis becomes two, the repeats and the input's own, and the input broadcasts along the first.
Binding bindTile(BindContext& context) {
  const TensorDesc& x = context.input(0);
  const TensorDesc& result = context.output();
  TensorDesc from{{x.dtype, {}}, {}};
  TensorDesc to = from;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto addAxis = [&](int64_t size, int64_t fromStride, int64_t toStride) {
      to.shape.push_back(size);
      from.strides.push_back(fromStride);
      to.strides.push_back(toStride);
    };
    addAxis(result.shape[axis] / x.shape[axis], 0, result.strides[axis] * x.shape[axis]);
    addAxis(x.shape[axis], x.strides[axis], result.strides[axis]);
  }
  from.shape = to.shape;
  return copyKernel(context, from, to);
}

Binding bindConcat(BindContext& context) {
  struct Part {
    size_t input;
    int64_t offset;
    bool hasOutputStrides;
    BlockLoop copy;
  };
  const TensorDesc& result = context.output();
  const int axis = normalizeAxis(context.call().args.i(0, 0), result.rank());
  std::vector<Part> parts;
  parts.reserve(context.call().inputs.size());
  TensorDesc place = result;
  int64_t position = 0;
  for (size_t i = 0; i < context.call().inputs.size(); ++i) {
    const TensorDesc& input = context.input(i);
    if (input.length() == 0) continue;
    place.shape[axis] = input.rank() == 0 ? 1 : input.shape[axis];
    parts.push_back({i, position * result.strides[axis] * sizeOf(result.dtype), input.hasStrides(result.strides),
                     copyLoop(input, place, context.isa(), context.threads())});
    position += place.shape[axis];
  }
  return Kernel{"cpu/concat", [parts = std::move(parts)](const RunContext& run) {
                  for (const Part& part : parts) {
                    std::byte* to = run.outputs[0] + part.offset;
                    std::byte* from = run.inputs[part.input];
                    // The memory planner may have had the input computed at its place.
                    if (to != from || !part.hasOutputStrides) part.copy.run({to, from});
                  }
                }};
}

// A box within an array.
struct Region {
  TensorDesc desc;
  int64_t offset = 0;

  Region part(int axis, int64_t first, int64_t count, int64_t step = 1) const {
    Region result{desc, offset + first * desc.strides[axis] * sizeOf(desc.dtype)};
    result.desc.shape[axis] = count;
    result.desc.strides[axis] *= step;
    return result;
  }
};

// Copies the input into the middle, and then grows that box one axis at a time, from the constant or from itself.
Binding bindPad(BindContext& context) {
  using ops::PadArgs;
  using ops::PadMode;
  struct Slab {
    int64_t to;
    int64_t from;
    BlockLoop copy;
  };
  const PadArgs args = PadArgs::resolved(context.call());
  const TensorDesc& x = context.input(PadArgs::kX);
  const bool hasValue = context.call().has(PadArgs::kValue);
  if (hasValue && context.input(PadArgs::kValue).dtype != x.dtype) return Declined{"the value has another type"};
  const bool constant = args.mode == PadMode::Constant;
  const int64_t step = args.mode == PadMode::Wrap ? 1 : args.mode == PadMode::Edge || constant ? 0 : -1;
  Region box{context.output()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [least, most] = std::minmax({args.before(axis), args.after(axis)});
    if (least < 0 || (step != 0 && most >= x.shape[axis])) return Declined{"a padding is negative or wraps twice"};
    box = box.part(axis, args.before(axis), x.shape[axis]);
  }
  std::vector<Slab> slabs{{box.offset, 0, copyLoop(x, box.desc, context.isa(), context.threads())}};
  for (int axis = x.rank(); axis-- > 0;) {
    const int64_t length = x.shape[axis];
    for (const auto& [first, count] : {std::pair{-args.before(axis), args.before(axis)}, {length, args.after(axis)}}) {
      if (count == 0) continue;
      const Region to = box.part(axis, first, count);
      const Region from = constant ? Region{{{x.dtype, {}}, {}}}
                                   : box.part(axis, args.source(axis, length, first + args.before(axis)), count, step);
      slabs.push_back({to.offset, from.offset, copyLoop(from.desc, to.desc, context.isa(), context.threads())});
    }
    box = box.part(axis, -args.before(axis), context.output().shape[axis]);
  }
  const NDArray value = NDArray::allocate({x.dtype, {}}).assign(args.value);
  return Kernel{"cpu/pad", [slabs = std::move(slabs), constant, hasValue, value](const RunContext& run) {
                  std::byte* source = run.inputs[PadArgs::kX];
                  for (const Slab& slab : slabs) {
                    slab.copy.run({run.outputs[0] + slab.to, source + slab.from});
                    source = !constant ? run.outputs[0] : hasValue ? run.inputs[PadArgs::kValue] : value.buffer();
                  }
                }};
}

// The input is [blocks, length] rows and the output [blocks, indices] rows.
struct Gather {
  int64_t blocks;
  int64_t length;
  int64_t indices;
  int64_t rowBytes;
  int threads;

  // A row size that is known here turns the copy into one instruction.
  template <typename Index, int64_t kRowBytes>
  void run(const RunContext& arrays) const {
    const int64_t bytes = kRowBytes != 0 ? kRowBytes : rowBytes;
    const int64_t grain = ceilDiv(kCheapGrain * sizeof(float), std::max<int64_t>(bytes, 16));
    parallelRanges(blocks * indices, grain, threads, [&](int64_t row, int64_t end, int /*slot*/) {
      const Index* list = arrays.input<Index>(1);
      std::byte* to = arrays.outputs[0] + row * bytes;
      for (const int64_t limit = length; row < end;) {
        const std::byte* block = arrays.inputs[0] + row / indices * limit * bytes;
        const int64_t first = row % indices;
        const int64_t count = std::min(indices - first, end - row);
#pragma GCC unroll 4
        for (int64_t i = first; i < first + count; ++i, to += bytes) {
          std::memcpy(to, block + ops::normalizeIndex(list[i], limit) * bytes, kRowBytes != 0 ? kRowBytes : bytes);
        }
        row += count;
      }
    });
  }

  template <typename Index>
  Kernel kernel() const {
    const auto method = rowBytes == 4   ? &Gather::run<Index, 4>
                        : rowBytes == 8 ? &Gather::run<Index, 8>
                                        : &Gather::run<Index, 0>;
    const auto run = [*this, method](const RunContext& arrays) { (this->*method)(arrays); };
    return {.name = "cpu/gather", .run = run, .tableInputs = 1};
  }
};

Binding bindGather(BindContext& context) {
  const DataType indexType = context.input(1).dtype;
  if (indexType != DataType::INT64 && indexType != DataType::INT32) return Declined{"the indices are not i64 or i32"};
  requireCOrder(context);
  const TensorDesc& x = context.input(0);
  const int axis = normalizeAxis(context.call().args.i(0, 0), x.rank());
  const int64_t blocks = elementCount({x.shape.begin(), x.shape.begin() + axis});
  const Gather gather{blocks, x.shape[axis], context.input(1).length(), x.bytes() / blocks / x.shape[axis],
                      context.threads()};
  return indexType == DataType::INT64 ? gather.kernel<int64_t>() : gather.kernel<int32_t>();
}

}  // namespace

void addDataMovementKernels(KernelTable& table) {
  table.insert({{&ops::copy::kDef, bindCopy},
                {&ops::fill::kDef, bindFill},
                {&ops::tile::kDef, bindTile},
                {&ops::concat::kDef, bindConcat},
                {&ops::pad::kDef, bindPad},
                {&ops::gather::kDef, bindGather}});
}

}  // namespace sd::cpu
