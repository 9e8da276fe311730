#include "ops/declarable/sampling.h"

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/blend_routines.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/assembly.h"

namespace sd::cpu {
namespace {

constexpr Declined kNotF32{"the type is not f32, or the image has 2^31 elements"};

bool suitsBlends(const TensorDesc& x) { return x.dtype == DataType::FLOAT32 && x.length() <= INT32_MAX; }

// A Blend that is being written into a thread's scratch memory.
struct BlendTable {
  int32_t* offsets;
  float* weights;

  BlendTable(std::byte* memory, int64_t entries)
      : offsets(reinterpret_cast<int32_t*>(memory)), weights(reinterpret_cast<float*>(offsets + entries)) {}
  static int64_t bytes(int64_t entries) { return roundUp(entries * 8, kCacheLineBytes); }
};

struct ResizedAxis {
  int64_t length;
  int64_t taps;
  std::vector<int32_t> offsets;
  std::vector<float> weights;

  Blend blend() const { return {offsets.data(), weights.data(), taps, length}; }
};

// The arrays are rows of the innermost resized axis and everything inside it. Each output row is blended first from
// whole input rows, which is the cheap direction, and then along itself.
class Resize {
 public:
  explicit Resize(const BindContext& context) : blend_(blendRoutine(context.isa())), threads_(context.threads()) {
    const TensorDesc& x = context.input(0);
    size_t rowAxis = 0;
    for (const int64_t axis : context.output().memoryOrder()) {
      std::optional<ops::ResizeTaps> taps = ops::ResizeTaps::of(context.call(), static_cast<int>(axis));
      if (taps || outer_.empty()) {
        rowAxis = outer_.size();
        cellLength_ = 1;
        inputRow_ = x.shape[axis];
      } else {
        cellLength_ *= x.shape[axis];
      }
      if (!taps) taps = ops::ResizeTaps{x.shape[axis], 1, {}, std::vector<double>(x.shape[axis], 1)};
      ResizedAxis& added = outer_.emplace_back(taps->length, taps->taps);
      added.weights.assign(taps->weights.begin(), taps->weights.end());
      for (int64_t i = 0; i < std::ssize(added.weights); ++i) {
        added.offsets.push_back(static_cast<int32_t>((taps->cells.empty() ? i : taps->cells[i]) * x.strides[axis]));
      }
    }
    row_ = std::move(outer_[rowAxis]);
    outer_.resize(rowAxis);
    inputRow_ *= cellLength_;
    for (const ResizedAxis& axis : outer_) {
      rows_ *= axis.length;
      rowTaps_ *= axis.taps;
    }
  }

  int64_t slotBytes() const { return BlendTable::bytes(rowTaps_) + roundUp(inputRow_ * 4, kCacheLineBytes); }
  int64_t tableBytes() const {
    int64_t entries = std::ssize(row_.offsets);
    for (const ResizedAxis& axis : outer_) entries += std::ssize(axis.offsets);
    return BlendTable::bytes(entries);
  }

  void operator()(const RunContext& run) const {
    const int64_t outputRow = row_.length * cellLength_;
    parallelRanges(rows_, ceilDiv(kCheapGrain, outputRow), threads_, [&](int64_t begin, int64_t end, int slot) {
      std::byte* scratch = run.scratch + slot * slotBytes();
      const BlendTable sources(scratch, rowTaps_);
      auto* mixed = reinterpret_cast<float*>(scratch + BlendTable::bytes(rowTaps_));
      const float* previous = nullptr;
      for (int64_t row = begin; row < end; ++row) {
        listSources(row, sources);
        float* to = run.output<float>() + row * outputRow;
        const float* from = rowTaps_ > 1 ? mixed : run.input<float>(0) + sources.offsets[0];
        if (rowTaps_ > 1)
          blend_({sources.offsets, sources.weights, rowTaps_, 1}, run.input<float>(0), inputRow_, mixed);
        if (rowTaps_ == 1 && from == previous) {
          std::copy_n(to - outputRow, outputRow, to);
        } else {
          blend_(row_.blend(), from, cellLength_, to);
        }
        previous = from;
      }
    });
  }

 private:
  void listSources(int64_t row, const BlendTable& sources) const {
    sources.offsets[0] = 0;
    sources.weights[0] = 1;
    int64_t count = 1;
    for (auto axis = outer_.rbegin(); axis != outer_.rend(); row /= axis->length, count *= axis->taps, ++axis) {
      for (int64_t tap = axis->taps; tap-- > 0;) {
        const int64_t entry = tap * axis->length + row % axis->length;
        for (int64_t i = 0; i < count; ++i) {
          sources.offsets[tap * count + i] = sources.offsets[i] + axis->offsets[entry];
          sources.weights[tap * count + i] = sources.weights[i] * axis->weights[entry];
        }
      }
    }
  }

  BlendRoutine* blend_;
  int threads_;
  std::vector<ResizedAxis> outer_;
  ResizedAxis row_{};
  int64_t rows_ = 1;
  int64_t rowTaps_ = 1;
  int64_t cellLength_ = 1;
  int64_t inputRow_ = 1;
};

Binding bindResize(BindContext& context) {
  const TensorDesc& x = context.input(0);
  // Floats hold every such value, and picking cells rounds nothing.
  if (isInteger(x.dtype) && sizeOf(x.dtype) < 4 &&
      ops::ResizeArgs::from(context.call().args).mode == ops::Interpolation::Nearest) {
    return bindWidened(context, DataType::FLOAT32, bindResize);
  }
  if (!suitsBlends(x) || x.rank() == 0) return kNotF32;
  if (ops::ResizeArgs::from(context.call().args).coordinates == ops::ResizeArgs::Coordinates::CropAndResize) {
    return Declined{"it crops"};
  }
  // Each resized axis multiplies the rows that a row is made from.
  constexpr int kMostAxes = 4;
  int resized = 0;
  for (int axis = 0; axis < x.rank(); ++axis) resized += ops::ResizeTaps::of(context.call(), axis) ? 1 : 0;
  if (resized > kMostAxes) return Declined{"it resizes too many axes"};
  const AxisOrder order = context.output().memoryOrder();
  context.requireInput(0, denseStrides(x.shape, order));
  context.requireOutput(0, denseStrides(context.output().shape, order));
  Resize resize(context);
  Kernel kernel{
      .name = "cpu/resize", .scratchBytes = context.threads() * resize.slotBytes(), .tableBytes = resize.tableBytes()};
  kernel.run = std::move(resize);
  return kernel;
}

// Finds the cells of a block of points once, for all channels.
struct GridSample {
  static constexpr int64_t kBlock = 256;

  ops::GridSampleArgs args;
  TensorDesc x;
  int64_t points;
  int64_t taps;
  bool channelsLast;
  GridRoutine* addAxis;
  BlendRoutine* blend;
  int threads;

  // Empty unless the vector routine serves. Its positions are f32, which cannot count the cells of a very long axis.
  std::optional<GridAxis> linearAxis(int64_t length, int64_t stride) const {
    using enum ops::GridSampleArgs::Outside;
    if (args.mode != ops::Interpolation::Linear || args.outside == Reflection || length > 1 << 16) return {};
    const float middle = static_cast<float>(length - 1) / 2;
    return GridAxis{args.inCells ? 1 : middle + (args.alignCorners ? 0 : 0.5F), args.inCells ? 0 : middle,
                    static_cast<int32_t>(length), static_cast<int32_t>(stride), args.outside == Border};
  }

  void listCells(const float* grid, int64_t count, const BlendTable& table) const {
    const int64_t rank = x.rank() - 2;
    std::fill_n(table.offsets, count, 0);
    std::fill_n(table.weights, count, 1.0F);
    for (int64_t axis = 0, listed = count; axis < rank; ++axis, listed *= args.taps()) {
      const int64_t stride = x.strides[2 + axis];
      if (const std::optional<GridAxis> linear = linearAxis(x.shape[2 + axis], stride)) {
        addAxis(*linear, grid + rank - 1 - axis, static_cast<int32_t>(rank), listed / count, count, table.offsets,
                table.weights);
        continue;
      }
      for (int64_t p = 0; p < count; ++p) {
        int64_t cells[4];
        double weights[4];
        args.locate(grid[p * rank + rank - 1 - axis], x.shape[2 + axis], cells, weights);
        for (int tap = args.taps(); tap-- > 0;) {
          for (int64_t i = p; i < listed; i += count) {
            const bool absent = table.offsets[i] < 0 || cells[tap] < 0;
            table.offsets[tap * listed + i] =
                absent ? -1 : static_cast<int32_t>(table.offsets[i] + cells[tap] * stride);
            table.weights[tap * listed + i] = table.weights[i] * static_cast<float>(weights[tap]);
          }
        }
      }
    }
  }

  void operator()(const RunContext& run) const {
    const int64_t blocks = ceilDiv(points, kBlock);
    const int64_t channels = x.shape[1];
    parallelFor(x.shape[0] * blocks, threads, [&](int64_t task, int slot) {
      const int64_t image = task / blocks;
      const int64_t first = task % blocks * kBlock;
      const int64_t count = std::min(kBlock, points - first);
      const BlendTable table(run.scratch + slot * BlendTable::bytes(taps * kBlock), taps * kBlock);
      listCells(run.input<float>(1) + (image * points + first) * (x.rank() - 2), count, table);
      const Blend cells{table.offsets, table.weights, taps, count};
      const float* from = run.input<float>(0) + image * x.strides[0];
      float* to = run.output<float>() + image * points * channels;
      if (channelsLast) return blend(cells, from, channels, to + first * channels);
      for (int64_t c = 0; c < channels; ++c) blend(cells, from + c * x.strides[1], 1, to + c * points + first);
    });
  }
};

Binding bindGridSample(BindContext& context) {
  const TensorDesc& x = context.input(0);
  if (!suitsBlends(x) || context.input(1).dtype != DataType::FLOAT32) return kNotF32;
  // Runs of channels beat gathers by enough to pay for a transposition.
  constexpr int64_t kManyChannels = 16;
  const bool channelsLast = x.shape[1] > 1 && (x.strides[1] == 1 || x.shape[1] >= kManyChannels);
  const auto strides = [&](const TensorDesc& image) {
    return denseStrides(image.shape, channelsLast ? channelsLastOrder(image.rank()) : axisOrder(image.rank()));
  };
  context.requireInput(0, strides(x));
  context.requireInput(1, denseStrides(context.input(1).shape));
  context.requireOutput(0, strides(context.output()));
  const auto args = ops::GridSampleArgs::from(context.call().args);
  const int64_t taps = elementCount(Shape(x.rank() - 2, args.taps()));
  return Kernel{"cpu/grid_sample",
                GridSample{args, context.input(0), context.output().length() / x.shape[0] / x.shape[1], taps,
                           channelsLast, gridRoutine(context.isa()), blendRoutine(context.isa()), context.threads()},
                context.threads() * BlendTable::bytes(taps * GridSample::kBlock)};
}

// A bin's mean is separable, so its samples are first summed into one weight for each row and each column.
struct RoiAlign {
  using Input = ops::RoiAlignArgs::Input;

  ops::RoiAlignArgs args;
  Shape shape;
  int64_t boxes;
  BlendRoutine* blend;
  int threads;

  int64_t slotBytes() const { return BlendTable::bytes(shape[2] + shape[3]) + BlendTable::bytes(shape[2] * shape[3]); }

  // Lists each cell under a bin once, and counts them. Samples move one way, so a repeat is among the last two.
  static int64_t listSide(const ops::RoiAxis& side, int64_t bin, int32_t* cells, float* weights) {
    int64_t count = 0;
    for (int64_t i = 0; i < side.samples(); ++i) {
      const ops::RoiAxis::Sample sample = side.sample(bin, side.runsBackwards() ? side.samples() - 1 - i : i);
      for (const int end : {0, 1}) {
        if (sample.weights[end] == 0) continue;
        const int64_t at = std::find(cells + std::max<int64_t>(count - 2, 0), cells + count, sample.cells[end]) - cells;
        if (at == count) weights[count++] = 0;
        cells[at] = static_cast<int32_t>(sample.cells[end]);
        weights[at] += sample.weights[end] / static_cast<float>(side.samples());
      }
    }
    return count;
  }

  void operator()(const RunContext& run) const {
    const int64_t channels = shape[1];
    const int64_t height = shape[2];
    const int64_t width = shape[3];
    parallelFor(boxes, threads, [&](int64_t box, int slot) {
      const BlendTable sides(run.scratch + slot * slotBytes(), height + width);
      const BlendTable cells(run.scratch + slot * slotBytes() + BlendTable::bytes(height + width), height * width);
      const float* corners = run.input<float>(Input::kBoxes) + 4 * box;
      const ops::RoiAxis down(args, corners[1], corners[3], args.height, height);
      const ops::RoiAxis across(args, corners[0], corners[2], args.width, width);
      const int64_t image = ops::normalizeIndex(run.input<int64_t>(Input::kImages)[box], shape[0]);
      const float* from = run.input<float>(Input::kX) + image * channels * height * width;
      float* to = run.output<float>() + box * args.height * args.width * channels;
      for (int64_t row = 0; row < args.height; ++row) {
        const int64_t rows = listSide(down, row, sides.offsets, sides.weights);
        for (int64_t column = 0; column < args.width; ++column, to += channels) {
          const int64_t columns = listSide(across, column, sides.offsets + rows, sides.weights + rows);
          for (int64_t y = 0, i = 0; y < rows; ++y) {
            for (int64_t x = rows; x < rows + columns; ++x, ++i) {
              cells.offsets[i] = static_cast<int32_t>((sides.offsets[y] * width + sides.offsets[x]) * channels);
              cells.weights[i] = sides.weights[y] * sides.weights[x];
            }
          }
          blend({cells.offsets, cells.weights, rows * columns, 1}, from, channels, to);
        }
      }
    });
  }
};

Binding bindRoiAlign(BindContext& context) {
  using enum ops::RoiAlignArgs::Input;
  const auto args = ops::RoiAlignArgs::from(context.call().args);
  if (!suitsBlends(context.input(kX))) return kNotF32;
  if (args.maximum || context.input(kImages).dtype != DataType::INT64)
    return Declined{"it takes maxima, or narrow indices"};
  context.requireInput(kX, denseStrides(context.input(kX).shape, channelsLastOrder(4)));
  for (const size_t i : {kBoxes, kImages}) context.requireInput(i, denseStrides(context.input(i).shape));
  context.requireOutput(0, denseStrides(context.output().shape, channelsLastOrder(4)));
  const RoiAlign align{args, context.input(kX).shape, context.output().shape[0], blendRoutine(context.isa()),
                       context.threads()};
  return Kernel{"cpu/roi_align", align, context.threads() * align.slotBytes()};
}

}  // namespace

void addSamplingKernels(KernelTable& table) {
  table.insert({{&ops::resize::kDef, withNarrowTypes<bindResize>},
                {&ops::grid_sample::kDef, withNarrowTypes<bindGridSample>},
                {&ops::roi_align::kDef, withNarrowTypes<bindRoiAlign>}});
}

}  // namespace sd::cpu
