#include "helpers/cpu/backward/conv_weights.h"

#include <bit>

#include "execution/thread_pool.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/backward/routines.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/conv/conv_windows.h"
#include "ops/declarable/backward.h"

namespace sd::cpu {
namespace {

// Where the weights are few, the pixels are cut into parts that are summed apart, so that threads have work. The cut
// follows from the shapes alone. The first part's sums lie in the result, and the others' in scratch memory.
class Parts {
 public:
  Parts(const WeightGradient& gradient, int64_t units, int64_t shortest)
      : elements_(gradient.layout.problem.weights.length()),
        addScaled_(backwardRoutines(gradient.layout.isa).addScaled) {
    constexpr int64_t kMostParts = 16;
    constexpr int64_t kMostElements = 1 << 18;
    const int64_t parts = std::clamp<int64_t>(std::min(units / shortest, kMostElements / elements_), 1, kMostParts);
    units_ = blas::Partition(units, std::bit_floor(static_cast<uint64_t>(parts)));
  }

  const blas::Partition& units() const { return units_; }
  int64_t scratchElements() const { return (units_.count() - 1) * stride(); }
  float* sumsOf(const RunContext& run, int64_t part) const {
    return part == 0 ? run.output<float>() : reinterpret_cast<float*>(run.scratch) + (part - 1) * stride();
  }
  void addUp(const RunContext& run, int threads) const {
    if (units_.count() == 1) return;
    parallelRanges(elements_, kCheapGrain / units_.count(), threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t part = 1; part < units_.count(); ++part)
        addScaled_(sumsOf(run, part) + begin, 1, end - begin, sumsOf(run, 0) + begin);
    });
  }

 private:
  int64_t stride() const { return roundUp(elements_, kCacheLineBytes / kFloatSize); }

  int64_t elements_;
  decltype(BackwardRoutines::addScaled) addScaled_;
  blas::Partition units_;
};

// The forward GEMM's left operand, transposed, times dy: the two tables of offsets change places, so that the rows are
// taps and channels and the depth runs over pixels.
class GemmWeightGradient {
 public:
  explicit GemmWeightGradient(const WeightGradient& gradient)
      : g_(gradient),
        kernel_(&blas::gemmKernel<float>(g_.layout.isa)),
        pixels_(problem().batch * problem().outputPixels()),
        parts_(gradient, pixels_, 4 * kDepth),
        windows_(g_.layout, DepthOrder::TapsThenChannels, problem().batch, {pixels_, 1}, g_.threads),
        panels_(blas::Partition::atMost(problem().outChannels, kernel_->tileVectors * kernel_->lanes, kernel_->lanes)) {
    const int64_t rows = problem().taps() * problem().inChannels;
    const int64_t others = parts_.units().count() * problem().groups * panels_.count();
    const int64_t wanted = std::min(ceilDiv(g_.threads == 1 ? 1 : 4 * g_.threads, others), ceilDiv(rows, kFewestRows));
    rows_ = blas::Partition(rows, std::max(wanted, ceilDiv(rows, kMostRows)), kernel_->tileRows);
  }

  int64_t scratchBytes() const {
    return (parts_.scratchElements() + windows_.scratchElements() + g_.threads * slotElements()) * kFloatSize;
  }
  int64_t tableBytes() const { return windows_.tableBytes(); }

  void operator()(const RunContext& run) const {
    float* padded = reinterpret_cast<float*>(run.scratch) + parts_.scratchElements();
    const float* image = run.input<float>(g_.imageInput);
    windows_.begin(image, padded);
    const int64_t perPart = problem().groups * rows_.count() * panels_.count();
    parallelFor(parts_.units().count() * perPart, g_.threads, [&](int64_t task, int slot) {
      const int64_t group = task % perPart / (rows_.count() * panels_.count());
      const blas::Product<float> windows =
          windows_.operand(image, padded, slot, 0, {0, pixels_}, group * problem().inChannels);
      runTask(run, windows, task / perPart, group, rows_[task / panels_.count() % rows_.count()],
              panels_[task % panels_.count()], padded + windows_.scratchElements() + slot * slotElements());
    });
    parts_.addUp(run, g_.threads);
  }

 private:
  // This much of a panel of dy stays in L1 beside the lines of as many pixels.
  static constexpr int64_t kDepth = 128;
  // Enough rows to repay packing the panel, and few enough for their sums to stay in L2.
  static constexpr int64_t kFewestRows = 48;
  static constexpr int64_t kMostRows = 1152;

  const ops::ConvProblem& problem() const { return g_.layout.problem; }
  int64_t slotElements() const { return kDepth * panels_.longest(); }

  void runTask(const RunContext& run, const blas::Product<float>& windows, int64_t part, int64_t group,
               blas::Range rows, blas::Range columns, float* packed) const {
    const int64_t channels = problem().groups * problem().outChannels;
    const int64_t column = group * problem().outChannels + columns.begin;
    const int64_t stride = roundUp(columns.size(), kernel_->lanes);
    const blas::Range pixels = parts_.units()[part];
    std::array<int64_t, kDepth> evenOffsets;
    for (int64_t i = 0; i < kDepth; ++i) evenOffsets[i] = i * windows.aRowStride;
    float* sums = parts_.sumsOf(run, part) + column;
    for (int64_t first = pixels.begin; first < pixels.end; first += kDepth) {
      const bool isEven = windows.rowOffsets == nullptr;
      blas::Product<float> product{.a = isEven ? windows.rowStart(first) : windows.a,
                                   .rowOffsets = windows.depthOffsets,
                                   .aRowStride = 1,
                                   .depthOffsets = isEven ? evenOffsets.data() : windows.rowOffsets + first,
                                   .depth = std::min(kDepth, pixels.end - first),
                                   .c = sums,
                                   .cStride = channels};
      if (first > pixels.begin) product.epilogue = {.addend = sums, .addendRowStride = channels};
      product.selectRows(rows.begin, rows.size());
      const float* dy = run.input<float>(g_.gradientInput) + first * channels + column;
      const bool inPlace = columns.size() == channels && stride == channels;
      if (!inPlace) kernel_->pack({dy, channels, 1}, product.depth, columns.size(), packed, stride);
      // Of the next block, whichever operand is larger is fetched meanwhile. The windows' last tap leads the others.
      const int64_t next = first + product.depth;
      const int64_t count = std::min(kDepth, pixels.end - next);
      blas::Prefetch ahead{dy + product.depth * channels, inPlace ? count * channels * kFloatSize : 0};
      const int64_t span = count > 0 ? (windows.rowStart(next + count - 1) - windows.rowStart(next)) * kFloatSize : 0;
      if (span > ahead.bytes && rows_.count() == 1) {
        ahead = {windows.rowStart(next) + (windows.depthOffsets != nullptr ? windows.depthOffsets[rows.end - 1] : 0),
                 span};
      }
      kernel_->multiply(product, {inPlace ? dy : packed, stride, columns.size()}, ahead);
    }
  }

  WeightGradient g_;
  const blas::GemmKernel<float>* kernel_;
  int64_t pixels_;
  Parts parts_;
  ConvWindows windows_;
  blas::Partition panels_;
  blas::Partition rows_;
};

// Each tap takes the products of a row of the image with a row of dy, channel by channel.
class DepthwiseWeightGradient {
 public:
  explicit DepthwiseWeightGradient(const WeightGradient& gradient)
      : g_(gradient),
        parts_(gradient,
               g_.layout.problem.batch * g_.layout.problem.window[0].output * g_.layout.problem.window[1].output, 4),
        addProducts_(backwardRoutines(g_.layout.isa).addProducts) {
    const ops::WindowAxis& width = g_.layout.problem.window[2];
    for (int64_t tap = 0; tap < width.kernel; ++tap) {
      const auto firstFrom = [&](int64_t cell) {
        return std::min(width.output, ceilDiv(std::max<int64_t>(cell - width.source(0, tap), 0), width.stride));
      };
      positions_.push_back({firstFrom(0), firstFrom(width.input)});
    }
  }

  int64_t scratchBytes() const { return parts_.scratchElements() * kFloatSize; }

  void operator()(const RunContext& run) const {
    parallelFor(parts_.units().count(), g_.threads, [&](int64_t part, int) {
      float* sums = parts_.sumsOf(run, part);
      std::fill_n(sums, g_.layout.problem.weights.length(), 0.0F);
      for (int64_t row = parts_.units()[part].begin; row < parts_.units()[part].end; ++row) addRow(run, row, sums);
    });
    parts_.addUp(run, g_.threads);
  }

 private:
  void addRow(const RunContext& run, int64_t row, float* sums) const {
    const auto& [depth, height, width] = g_.layout.problem.window;
    const int64_t channels = g_.layout.problem.groups;
    const float* dy = run.input<float>(g_.gradientInput) + row * width.output * channels;
    for (int64_t tapRow = 0; tapRow < depth.kernel * height.kernel; ++tapRow) {
      const int64_t z = depth.source(row / height.output % depth.output, tapRow / height.kernel);
      const int64_t y = height.source(row % height.output, tapRow % height.kernel);
      if (z < 0 || z >= depth.input || y < 0 || y >= height.input) continue;
      const int64_t first = ((row / height.output / depth.output * depth.input + z) * height.input + y) * width.input;
      for (int64_t tap = 0; tap < width.kernel; ++tap) {
        const blas::Range positions = positions_[tap];
        if (positions.size() <= 0) continue;
        addProducts_(run.input<float>(g_.imageInput) + (first + width.source(positions.begin, tap)) * channels,
                     width.stride * channels, dy + positions.begin * channels, channels, positions.size(), channels,
                     sums + (tapRow * width.kernel + tap) * channels);
      }
    }
  }

  WeightGradient g_;
  Parts parts_;
  decltype(BackwardRoutines::addProducts) addProducts_;
  /// For each tap along a row, the outputs for which it is no padding.
  std::vector<blas::Range> positions_;
};

Kernel chooseKernel(const WeightGradient& gradient) {
  const ops::ConvProblem& problem = gradient.layout.problem;
  if (isDepthwise(problem)) {
    const DepthwiseWeightGradient kernel(gradient);
    return {"cpu/depthwise-weight-gradient", kernel, kernel.scratchBytes()};
  }
  // With fewer pixels, turning the 36 sums of each pair of channels into taps outweighs what is saved.
  constexpr int64_t kFewestPixels = 128;
  const bool pays = problem.algorithm == ops::ConvAlgorithm::Auto &&
                    problem.batch * problem.outputPixels() >= kFewestPixels &&
                    winogradPays(problem, gradient.layout.isa);
  if (problem.groups == 1 && winogradApplies(problem) && (pays || problem.algorithm == ops::ConvAlgorithm::Winograd)) {
    return bindWinogradWeightGradient(gradient);
  }
  GemmWeightGradient gemm(gradient);
  Kernel kernel{
      .name = "cpu/gemm-weight-gradient", .scratchBytes = gemm.scratchBytes(), .tableBytes = gemm.tableBytes()};
  kernel.run = std::move(gemm);
  return kernel;
}

}  // namespace

Binding bindConvWeightGradient(BindContext& context) {
  const ops::OpCall& call = context.call();
  const ops::ConvProblem forward = ops::forwardConvolution(call);
  const int rank = context.output().rank();
  for (const size_t i : {0, 1}) {
    context.requireInput(i, denseStrides(call.input(i).shape, channelsInnermostOrder(rank, forward.channelsLast)));
  }
  const auto format = ops::ConvArgs::from(ops::convolutionCall(call).def, call.args).weightFormat;
  context.requireOutput(0, denseStrides(context.output().shape, ops::tapsFirstOrder(format, rank)));

  const size_t image = forward.transposed ? 0 : 1;
  const ops::Operand operand{&context.input(image)};
  const ops::OpCall imageCall{call.def, call.args, {&operand, 1}};
  BindContext images(imageCall, {&context.input(1 - image), 1}, context.options(), nullptr);
  const int threads =
      blas::threadsFor(forward.flops() / 2 / blas::gemmKernel<float>(context.isa()).lanes, context.threads());
  Kernel kernel =
      chooseKernel({{images, forward.transposed ? ops::adjointOf(forward) : forward}, image, 1 - image, threads});
  kernel.flops = forward.flops();
  return kernel;
}

}  // namespace sd::cpu
