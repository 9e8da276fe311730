// Convolution as one GEMM whose rows are the windows, found through two tables of offsets.
#include <algorithm>

#include "blas/packed_gemm.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_weights.h"
#include "helpers/cpu/conv/padded_image.h"

namespace sd::cpu {
namespace {

using Offsets = std::vector<int64_t>;

// Every sum of one multiple per axis, the last axis running fastest.
Offsets gridOffsets(const Shape& counts, const Strides& steps) {
  Offsets offsets(elementCount(counts));
  int64_t filled = 1;
  for (size_t axis = counts.size(); axis-- > 0; filled *= counts[axis]) {
    for (int64_t i = filled; i < filled * counts[axis]; ++i) offsets[i] = offsets[i - filled] + steps[axis];
  }
  return offsets;
}

// The one step between all successive offsets, if there is one.
std::optional<int64_t> evenStep(const Shape& counts, const Strides& steps) {
  const auto flat = TensorDesc{{DataType::FLOAT32, counts}, steps}.reshaped({elementCount(counts)});
  return flat ? std::optional(flat->strides[0]) : std::nullopt;
}

enum class Method {
  Panels,
  Im2col,
  Crossed,
  Dots,  // too few output channels to fill a vector, as in a last layer that makes an image
};

// Planes are read in place only while a tile's rows of all of them fit in L1, as in a network's first layer.
constexpr int64_t kMaxPlanes = 16;

Method chooseMethod(const BindContext& context, const ConvLayout& layout) {
  const ops::ConvProblem& problem = layout.problem;
  const blas::GemmKernel<float>& gemm = blas::gemmKernel<float>(layout.isa);
  const int64_t depth = problem.inChannels * problem.taps();
  if (problem.algorithm == ops::ConvAlgorithm::Im2col) return Method::Im2col;
  if (problem.inChannels % gemm.lanes == 0 && blas::dotsPay(gemm, problem.outChannels, depth)) return Method::Dots;
  const bool crossed = problem.algorithm == ops::ConvAlgorithm::Auto && problem.groups == 1 &&
                       (problem.taps() == 1 || problem.inChannels % gemm.lanes == 0) &&
                       context.isConstant(ops::ConvArgs::kWeights) &&
                       blas::CrossGemm::pays(layout.isa, depth, problem.outChannels);
  return crossed ? Method::Crossed : Method::Panels;
}

std::string_view nameOf(Method method, const ops::ConvProblem& problem) {
  if (method == Method::Im2col) return "cpu/im2col";
  if (method == Method::Crossed) return "cpu/cross-gemm";
  return problem.taps() == 1 ? "cpu/pointwise" : "cpu/indirect";
}

PackedInput packWeightsFor(Method method, BindContext& context, const ConvLayout& layout,
                           const blas::Panels<float>& panels) {
  if (method == Method::Dots) return packWeightRows(context, layout);
  return packConvWeights(context, layout, panels,
                         method == Method::Im2col ? DepthOrder::TapsThenChannels : DepthOrder::ChannelsThenTaps);
}

class IndirectConv {
 public:
  IndirectConv(BindContext& context, const ConvLayout& layout, Method method)
      : layout_(layout),
        method_(method),
        imagesPerProduct_(canMergeImages(layout) ? layout.problem.batch : 1),
        rows_(imagesPerProduct_ * layout.problem.outputPixels()),
        depth_(layout.problem.inChannels * layout.problem.taps()),
        products_(layout.problem.batch / imagesPerProduct_ * layout.problem.groups),
        panels_(blas::gemmKernel<float>(layout.isa), depth_, layout.problem.outChannels),
        threads_(
            blas::threadsFor(products_ * (rows_ + 8) * panels_.elements() / panels_.kernel().lanes, context.threads())),
        gemm_(panels_, rows_, products_ >= 8 * threads_ ? 1 : threads_),
        crossed_(method == Method::Crossed
                     ? std::optional(blas::CrossGemm(layout.isa, rows_, depth_, layout.problem.outChannels, threads_))
                     : std::nullopt),
        weights_(crossed_ ? packCrossedWeights(context, layout, *crossed_)
                          : packWeightsFor(method, context, layout, panels_)),
        source_(layout.input) {
    const ops::Window& window = layout.problem.window;
    if (PaddedImage::isNeeded(window)) source_ = padded_.emplace(layout).strides();

    Shape pixels{imagesPerProduct_};
    Strides pixelSteps{source_.batch};
    Shape taps{method == Method::Panels ? layout.problem.inChannels : 1};
    Strides tapSteps{source_.channel};
    for (int axis = 0; axis < 3; ++axis) {
      pixels.push_back(window[axis].output);
      pixelSteps.push_back(window[axis].stride * source_.spatial[axis]);
      taps.push_back(window[axis].kernel);
      tapSteps.push_back(window[axis].dilation * source_.spatial[axis]);
      if (!padded_) origin_ -= window[axis].padBefore * source_.spatial[axis];
    }
    if (method == Method::Dots || method == Method::Crossed) {
      taps.push_back(layout.problem.inChannels);
      tapSteps.push_back(1);
    }
    const std::optional<int64_t> rowStride = evenStep(pixels, pixelSteps);
    rowStride_ = rowStride.value_or(0);
    if (!rowStride) rowOffsets_ = gridOffsets(pixels, pixelSteps);
    if (method == Method::Im2col || evenStep(taps, tapSteps) != 1) depthOffsets_ = gridOffsets(taps, tapSteps);
  }

  int64_t scratchBytes() const {
    return weights_.scratchBytes() + (crossed_ ? crossed_->scratchBytes() : 0) +
           (paddedElements() + (method_ == Method::Im2col ? rows_ * depth_ : 0)) * int64_t{sizeof(float)};
  }

  int64_t tableBytes() const {
    return (std::ssize(rowOffsets_) + std::ssize(depthOffsets_)) * int64_t{sizeof(int64_t)};
  }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    float* scratch = weights_.remainingScratch(run);
    const auto* source = run.input<float>(ops::ConvArgs::kImage);
    if (padded_) {
      padded_->fill(source, scratch, threads_);
      source = scratch;
    }
    const int64_t groups = layout_.problem.groups;
    const int64_t tasks = gemm_.tasks();
    if (method_ == Method::Dots) return multiplyByDots(run, source, weights);
    if (crossed_) {
      return crossed_->run(
          products_, [&](int64_t i) { return product(run, source, i); }, weights,
          reinterpret_cast<std::byte*>(scratch + paddedElements()));
    }
    if (method_ == Method::Panels) {
      // Groups are innermost, because they share the cache lines of a block of pixels.
      return parallelFor(products_ * tasks, threads_, [&](int64_t i, int) {
        const int64_t group = i % groups;
        gemm_.runTask(i / groups % tasks, product(run, source, i / groups / tasks * groups + group),
                      weights + group * panels_.elements());
      });
    }
    for (int64_t i = 0; i < products_; ++i) {
      const blas::Product<float> unfolded = unfold(product(run, source, i), scratch + paddedElements());
      parallelFor(tasks, threads_,
                  [&](int64_t task, int) { gemm_.runTask(task, unfolded, weights + i % groups * panels_.elements()); });
    }
  }

 private:
  // Small images share one product, so that they share its passes over the weights.
  static bool canMergeImages(const ConvLayout& layout) {
    constexpr int64_t kSmallImagePixels = 1024;
    const int64_t pixels = layout.problem.outputPixels();
    const auto even = [&](const PixelRows& rows) { return rows.batch == pixels * rows.pixel; };
    return pixels <= kSmallImagePixels && even(layout.output) && even(layout.residual);
  }

  int64_t paddedElements() const { return padded_ ? roundUp(padded_->elements(), 16) : 0; }

  blas::Product<float> product(const RunContext& run, const float* source, int64_t index) const {
    const ops::ConvProblem& problem = layout_.problem;
    const int64_t image = index / problem.groups;
    const int64_t group = index % problem.groups;
    return {.a = source + origin_ + image * source_.batch + group * problem.inChannels * source_.channel,
            .rowOffsets = rowOffsets_.empty() ? nullptr : rowOffsets_.data(),
            .aRowStride = rowStride_,
            .depthOffsets = depthOffsets_.empty() ? nullptr : depthOffsets_.data(),
            .rows = rows_,
            .depth = depth_,
            .c = layout_.outputAt(run, image, 0, group * problem.outChannels),
            .cStride = layout_.output.pixel,
            .epilogue = layout_.epilogue(run, image, 0, group * problem.outChannels)};
  }

  void multiplyByDots(const RunContext& run, const float* source, const float* weights) const {
    const int64_t columns = layout_.problem.outChannels;
    const blas::Partition blocks = blas::Partition::atMost(rows_, 64, 4);
    parallelFor(products_ * blocks.count(), threads_, [&](int64_t task, int) {
      const int64_t index = task / blocks.count();
      const blas::Range rows = blocks[task % blocks.count()];
      blas::Product<float> block = product(run, source, index);
      block.selectRows(rows.begin, rows.size());
      panels_.kernel().multiplyByDots(block, weights + index % layout_.problem.groups * columns * depth_, depth_,
                                      columns);
    });
  }

  // Writes the windows out as a dense matrix, and returns the product that reads it.
  blas::Product<float> unfold(blas::Product<float> product, float* matrix) const {
    parallelRanges(rows_, 16, threads_, [&](int64_t begin, int64_t end, int) {
      float* to = matrix + begin * depth_;
      for (int64_t row = begin; row < end; ++row) {
        const float* window = product.rowStart(row);
        for (const int64_t tap : depthOffsets_) to = std::copy_n(window + tap, layout_.problem.inChannels, to);
      }
    });
    product.a = matrix;
    product.aRowStride = depth_;
    product.rowOffsets = product.depthOffsets = nullptr;
    return product;
  }

  ConvLayout layout_;
  Method method_;
  int64_t imagesPerProduct_;
  int64_t rows_;
  int64_t depth_;
  int64_t products_;
  blas::Panels<float> panels_;
  int threads_;
  blas::PackedGemm<float> gemm_;
  std::optional<blas::CrossGemm> crossed_;
  PackedInput weights_;
  std::optional<PaddedImage> padded_;
  ops::ImageStrides source_;
  int64_t origin_ = 0;
  int64_t rowStride_ = 0;
  Offsets rowOffsets_;
  /// With im2col, one per tap: each stands for a run of channels.
  Offsets depthOffsets_;
};

}  // namespace

Kernel bindIndirectConv(BindContext& context, ConvLayout layout) {
  const ops::ConvProblem& problem = layout.problem;
  const Method method = chooseMethod(context, layout);
  if (method != Method::Panels || layout.input.spatial[2] != 1 || problem.inChannels > kMaxPlanes) {
    layout.requireContiguousChannels(context);
  }
  IndirectConv conv(context, layout, method);
  Kernel kernel{.name = nameOf(method, problem),
                .scratchBytes = conv.scratchBytes(),
                .inPlaceInputs = 1U << ops::ConvArgs::kResidual,
                .tableBytes = conv.tableBytes()};
  kernel.run = std::move(conv);
  return kernel;
}

}  // namespace sd::cpu
