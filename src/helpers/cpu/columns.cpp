#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/copy_routines.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "ops/declarable/pooling.h"

namespace sd::cpu {
namespace {

using ops::WindowAxis;

// The first window whose `tap` lies on the image, and the number of such windows.
std::array<int64_t, 2> windowsOnImage(const WindowAxis& axis, int64_t tap) {
  const auto windowsBefore = [&](int64_t limit) {
    return std::min(axis.output, ceilDiv(std::max<int64_t>(limit - axis.source(0, tap), 0), axis.stride));
  };
  return {windowsBefore(0), windowsBefore(axis.input) - windowsBefore(0)};
}

// Dense planes of an image and of its columns.
struct Planes {
  WindowAxis height;
  WindowAxis width;
  int64_t count;
  int64_t elementBytes;
  int threads;

  static Planes require(BindContext& context) {
    context.requireInput(0, denseStrides(context.input(0).shape));
    context.requireOutput(0, denseStrides(context.output().shape));
    const ops::Window window = ops::columnWindow(context.call());
    const TensorDesc& x = context.input(0);
    return {window[1], window[2], x.shape[0] * x.shape[1], sizeOf(x.dtype), context.threads()};
  }

  int64_t imageBytes() const { return height.input * width.input * elementBytes; }
  int64_t tapBytes() const { return height.output * width.output * elementBytes; }
  int64_t imageRowStep() const { return height.stride * width.input * elementBytes; }
  int64_t columnRowStep() const { return width.output * elementBytes; }

  void forPlanes(FunctionRef<void(int64_t)> visit) const {
    const int64_t grain = ceilDiv(kCheapGrain * elementBytes, height.kernel * width.kernel * tapBytes());
    parallelRanges(count, grain, threads, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t plane = begin; plane < end; ++plane) visit(plane);
    });
  }

  // Where one tap's block of columns starts, and the part of it that lies on the image; offsets in bytes.
  struct Tap {
    int64_t block;
    int64_t column;
    int64_t pixel;
    int64_t rows;
    int64_t columns;
  };
  void forTaps(int64_t plane, FunctionRef<void(const Tap&)> visit) const {
    for (int64_t y = 0; y < height.kernel; ++y) {
      const auto [top, rows] = windowsOnImage(height, y);
      for (int64_t x = 0; x < width.kernel; ++x) {
        const auto [left, columns] = windowsOnImage(width, x);
        const int64_t block = ((plane * height.kernel + y) * width.kernel + x) * tapBytes();
        if (rows == 0 || columns == 0) {
          visit({.block = block});
          continue;
        }
        visit({block, block + (top * width.output + left) * elementBytes,
               plane * imageBytes() + (height.source(top, y) * width.input + width.source(left, x)) * elementBytes,
               rows, columns});
      }
    }
  }
};

Binding bindIm2col(BindContext& context) {
  const Planes planes = Planes::require(context);
  const int64_t bytes = planes.elementBytes;
  const BlockLayout copying{{planes.columnRowStep(), planes.imageRowStep()}, {bytes, planes.width.stride * bytes}};
  const BlockLayout filling{{}, {bytes, 0}};
  const auto run = [=, copy = copyRoutine(context.isa(), bytes, copying),
                    fill = copyRoutine(context.isa(), bytes, filling),
                    value = NDArray::allocate({context.input(0).dtype, {}}).assign(context.call().args.t(0, 0))](
                       const RunContext& arrays) {
    planes.forPlanes([&](int64_t plane) {
      planes.forTaps(plane, [&](const Planes::Tap& tap) {
        const int64_t cells = planes.height.output * planes.width.output;
        if (tap.rows * tap.columns < cells) fill(filling, {arrays.outputs[0] + tap.block, value.buffer()}, 1, cells);
        if (tap.rows > 0)
          copy(copying, {arrays.outputs[0] + tap.column, arrays.inputs[0] + tap.pixel}, tap.rows, tap.columns);
      });
    });
  };
  return Kernel{"cpu/im2col", run};
}

// The vector routine for adding needs contiguous rows.
void addStrided(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const int64_t step = layout.columnSteps[0] / sizeOf(DataType::FLOAT32);
  for (int64_t row = 0; row < rows; ++row) {
    auto* sums = reinterpret_cast<float*>(arrays[0] + row * layout.rowSteps[0]);
    const auto* terms = reinterpret_cast<const float*>(arrays[2] + row * layout.rowSteps[2]);
    for (int64_t i = 0; i < columns; ++i) sums[i * step] += terms[i];
  }
}

Binding bindCol2im(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  const Planes planes = Planes::require(context);
  const int64_t step = planes.width.stride * planes.elementBytes;
  const BlockLayout layout{{planes.imageRowStep(), planes.imageRowStep(), planes.columnRowStep()},
                           {step, step, planes.elementBytes}};
  BlockRoutine* add =
      planes.width.stride == 1 ? pairwiseRoutine(context.isa(), Pairwise::Add, DataType::FLOAT32) : addStrided;
  const auto run = [=](const RunContext& arrays) {
    planes.forPlanes([&](int64_t plane) {
      std::fill_n(arrays.outputs[0] + plane * planes.imageBytes(), planes.imageBytes(), std::byte{});
      planes.forTaps(plane, [&](const Planes::Tap& tap) {
        std::byte* sums = arrays.outputs[0] + tap.pixel;
        if (tap.rows > 0) add(layout, {sums, sums, arrays.inputs[0] + tap.column}, tap.rows, tap.columns);
      });
    });
  };
  return Kernel{"cpu/col2im", run};
}

}  // namespace

void addColumnKernels(KernelTable& table) {
  table.insert({{&ops::im2col::kDef, bindIm2col}, {&ops::col2im::kDef, bindCol2im}});
}

}  // namespace sd::cpu
