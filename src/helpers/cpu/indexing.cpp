#include "ops/declarable/indexing.h"

#include <cmath>
#include <cstring>

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/scatter.h"

namespace sd::cpu {
namespace {

// Walks the indices of gather_elements or scatter_elements, the list of values that matches them, and the table that
// they point into. All may have any strides.
struct Elements {
  StridedLoop<3> loop;
  int64_t length;
  int64_t stride;

  // Rows follow the list's memory order.
  static Elements of(const BindContext& context, const TensorDesc& list, const TensorDesc& table) {
    const int axis = normalizeAxis(context.call().args.i(0, 0), table.rank());
    Strides offAxis = table.strides;
    offAxis[axis] = 0;
    return {{list.shape, {list.strides, context.input(1).strides, offAxis}}, table.shape[axis], table.strides[axis]};
  }

  // Calls visit(offset in the list, offset in the table).
  template <typename Visit>
  void inParallel(const int64_t* indices, int threads, const Visit& visit) const {
    parallelRanges(loop.rows(), ceilDiv(kCostlyGrain, loop.row().size), threads,
                   [&](int64_t begin, int64_t end, int /*slot*/) { forRows(indices, begin, end, visit); });
  }

  template <typename Visit>
  void forRows(const int64_t* allIndices, int64_t begin, int64_t end, const Visit& shared) const {
    loop.forRows(begin, end, [&](const StridedLoop<3>::Offsets first) {
      // Copies, which the stores cannot be thought to change.
      const Visit visit = shared;
      const int64_t* const indices = allIndices;
      const auto [size, steps] = loop.row();
      const int64_t limit = length;
      const int64_t step = stride;
      if (steps == StridedLoop<3>::Offsets{1, 1, 0} && step == 1) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < size; ++i)
          visit(first[0] + i, first[2] + ops::normalizeIndex(indices[first[1] + i], limit));
        return;
      }
      // Exporters spread one index over a whole slice.
      if (steps[1] == 0 && steps[0] == 1 && steps[2] == 1) {
        const int64_t start = first[2] + ops::normalizeIndex(indices[first[1]], limit) * step;
        for (int64_t i = 0; i < size; ++i) visit(first[0] + i, start + i);
        return;
      }
      for (int64_t i = 0; i < size; ++i) {
        visit(first[0] + i * steps[0],
              first[2] + i * steps[2] + ops::normalizeIndex(indices[first[1] + i * steps[1]], limit) * step);
      }
    });
  }
};

template <typename Bind>
Binding byElementSize(DataType type, const Bind& bind) {
  const int64_t bytes = sizeOf(type);
  return bytes == 1   ? bind(uint8_t{})
         : bytes == 2 ? bind(uint16_t{})
         : bytes == 4 ? bind(uint32_t{})
                      : bind(uint64_t{});
}

Binding bindGatherElements(BindContext& context) {
  return byElementSize(context.output().dtype, [&]<typename T>(T) {
    return Kernel{"cpu/gather_elements", [elements = Elements::of(context, context.output(), context.input(0)),
                                          threads = context.threads()](const RunContext& run) {
                    elements.inParallel(
                        run.input<int64_t>(1), threads,
                        [to = run.output<T>(), from = run.input<T>(0)](int64_t i, int64_t at) { to[i] = from[at]; });
                  }};
  });
}

// One thread takes all the updates of an element in c order, so that repeated indices give the same bits on every run.
template <typename T, typename Combine>
Kernel scatterKernel(BindContext& context, Combine combine) {
  context.requireInput(2, denseStrides(context.input(2).shape));
  const int rank = context.output().rank();
  const bool rowsAreApart = normalizeAxis(context.call().args.i(0, 0), rank) == rank - 1;
  const auto run = [elements = Elements::of(context, context.input(2), context.output()), combine,
                    threads = rowsAreApart ? context.threads() : 1,
                    copy = copyLoop(context.input(0), context.output(), context.isa(), context.threads())](
                       const RunContext& arrays) {
    if (arrays.outputs[0] != arrays.inputs[0]) copy.run({arrays.outputs[0], arrays.inputs[0]});
    elements.inParallel(arrays.input<int64_t>(1), threads,
                        [combine, to = arrays.output<T>(), from = arrays.input<T>(2)](int64_t i, int64_t at) {
                          to[at] = combine(to[at], from[i]);
                        });
  };
  return {.name = "cpu/scatter_elements", .run = run, .inPlaceInputs = 1};
}

template <typename T, typename Wrapping = T>
Binding bindCombining(BindContext& context, ops::ScatterMode mode) {
  using enum ops::ScatterMode;
  switch (mode) {
    case Add: return scatterKernel<Wrapping>(context, std::plus());
    case Multiply: return scatterKernel<Wrapping>(context, std::multiplies());
    case Maximum: return scatterKernel<T>(context, [](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    case Minimum: return scatterKernel<T>(context, [](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    default: return Declined{"no code for this mode"};
  }
}

Binding bindScatterElements(BindContext& context) {
  const DataType type = context.output().dtype;
  const auto mode = static_cast<ops::ScatterMode>(context.call().args.i(1, 0));
  if (mode == ops::ScatterMode::Replace) {
    return byElementSize(type,
                         [&]<typename T>(T) { return scatterKernel<T>(context, [](T, T update) { return update; }); });
  }
  switch (type) {
    case DataType::FLOAT32: return bindCombining<float>(context, mode);
    case DataType::DOUBLE: return bindCombining<double>(context, mode);
    case DataType::INT32: return bindCombining<int32_t, uint32_t>(context, mode);
    case DataType::INT64: return bindCombining<int64_t, uint64_t>(context, mode);
    default: return Declined{"no code for this type"};
  }
}

// x is [batches, the indexed axes...] slices, and each batch has `perBatch` lists of indices.
struct GatherSlices {
  Shape indexed;
  int64_t slices;
  int64_t perBatch;
  int64_t sliceBytes;
  int threads;

  // A slice size that is known here turns the copy into one instruction.
  template <int64_t kBytes>
  void run(const RunContext& arrays) const {
    const int64_t bytes = kBytes != 0 ? kBytes : sliceBytes;
    const std::span<const int64_t> lengths(indexed);
    parallelRanges(slices, ceilDiv(kCheapGrain * 4, std::max<int64_t>(bytes, 16)), threads,
                   [&](int64_t i, int64_t end, int) {
                     const int64_t* index = arrays.input<int64_t>(1) + i * std::ssize(lengths);
                     for (int64_t batch = i / perBatch; i < end; ++batch) {
                       for (const int64_t last = std::min(end, (batch + 1) * perBatch); i < last; ++i) {
                         int64_t slice = batch;
                         for (const int64_t length : lengths)
                           slice = slice * length + ops::normalizeIndex(*index++, length);
                         std::memcpy(arrays.outputs[0] + i * bytes, arrays.inputs[0] + slice * bytes,
                                     kBytes != 0 ? kBytes : bytes);
                       }
                     }
                   });
  }
};

Binding bindGatherSlices(BindContext& context) {
  requireCOrder(context);
  const Shape& shape = context.input(1).shape;
  const int64_t batchAxes = context.call().args.i(0, 0);
  const int64_t* first = context.input(0).shape.begin() + batchAxes;
  const int64_t slices = context.input(1).length() / shape.back();
  const GatherSlices gather{{first, first + shape.back()},
                            slices,
                            elementCount({shape.begin() + batchAxes, shape.end() - 1}),
                            context.output().bytes() / slices,
                            context.threads()};
  const auto method = gather.sliceBytes == 4   ? &GatherSlices::run<4>
                      : gather.sliceBytes == 8 ? &GatherSlices::run<8>
                                               : &GatherSlices::run<0>;
  return Kernel{"cpu/gather_nd", [gather, method](const RunContext& run) { (gather.*method)(run); }};
}

template <Binding (*kBind)(BindContext&)>
Binding withAnyIndices(BindContext& context) {
  return bindWithWideIndices(context, kBind);
}

}  // namespace

void addIndexingKernels(KernelTable& table) {
  table.insert({{&ops::gather_elements::kDef, withAnyIndices<bindGatherElements>},
                {&ops::scatter_elements::kDef, withAnyIndices<bindScatterElements>},
                {&ops::gather_nd::kDef, withAnyIndices<bindGatherSlices>}});
}

}  // namespace sd::cpu
