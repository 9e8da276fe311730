// Convolution as one GEMM whose rows are the windows.
#include <algorithm>

#include "blas/packed_gemm.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_windows.h"

namespace sd::cpu {
namespace {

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

DepthOrder orderOf(Method method) {
  return method == Method::Panels ? DepthOrder::ChannelsThenTaps : DepthOrder::TapsThenChannels;
}

// A task is a block of rows of one product, for one group and some of its output channels.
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
        crossed_(method == Method::Crossed
                     ? std::optional(blas::CrossGemm(layout.isa, rows_, depth_, layout.problem.outChannels, threads_))
                     : std::nullopt),
        gemm_(crossed_ ? crossed_->tasks()
                       : blas::PackedGemm(panels_, rows_, products_ >= 8 * threads_ ? 1 : threads_)),
        weights_(packWeights(context)),
        windows_(layout, orderOf(method), imagesPerProduct_, gemm_.rowBlocks(), threads_),
        slotElements_(crossed_ ? crossed_->scratchBytes() / int64_t{sizeof(float)}
                               : (method == Method::Im2col ? gemm_.rowBlocks().longest() * depth_ : 0)) {}

  int64_t scratchBytes() const {
    return weights_.scratchBytes() + (windows_.scratchElements() + threads_ * slotElements_) * int64_t{sizeof(float)};
  }
  int64_t tableBytes() const { return windows_.tableBytes(); }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    float* scratch = weights_.remainingScratch(run);
    const auto* input = run.input<float>(ops::ConvArgs::kImage);
    windows_.begin(input, scratch);
    const int64_t groups = layout_.problem.groups;
    const int64_t parts = method_ == Method::Dots ? 1 : gemm_.tasksPerRowBlock();
    const int64_t blocks = method_ == Method::Dots ? gemm_.rowBlocks().count() : gemm_.tasks() / parts;
    // Groups are innermost, because they share the cache lines of a block of pixels.
    parallelForShared(products_ / groups * blocks, parts * groups, threads_,
                      [&](int64_t block, int64_t part, int slot, bool fresh) {
                        const int64_t image = block / blocks;
                        const int64_t group = part % groups;
                        const int64_t task = block % blocks * parts + part / groups;
                        const blas::Range rows = gemm_.rowBlocks()[block % gemm_.rowBlocks().count()];
                        if (fresh) windows_.enter(input, scratch, slot, image, rows);
                        blas::Product<float> product =
                            windows_.operand(input, scratch, slot, image, rows, group * layout_.problem.inChannels);
                        describeResult(run, image, group, product);
                        float* own = scratch + windows_.scratchElements() + slot * slotElements_;
                        if (crossed_)
                          return crossed_->runTask(task, product, weights, reinterpret_cast<std::byte*>(own), fresh);
                        if (method_ == Method::Dots) return multiplyByDots(product, rows, weights, group);
                        if (method_ == Method::Im2col && (fresh || groups > 1)) unfold(product, rows, own);
                        if (method_ == Method::Im2col) product = readingFrom(own - rows.begin * depth_, product);
                        gemm_.runTask(task, product, weights + group * panels_.elements());
                      });
  }

 private:
  // Small images share one product, so that they share its passes over the weights.
  static bool canMergeImages(const ConvLayout& layout) {
    constexpr int64_t kSmallImagePixels = 1024;
    const int64_t pixels = layout.problem.outputPixels();
    const auto even = [&](const PixelRows& rows) { return rows.batch == pixels * rows.pixel; };
    return pixels <= kSmallImagePixels && even(layout.output) && even(layout.residual);
  }

  PackedInput packWeights(BindContext& context) const {
    if (crossed_) return packCrossedWeights(context, layout_, *crossed_);
    return method_ == Method::Dots ? packWeightRows(context, layout_)
                                   : packConvWeights(context, layout_, panels_, orderOf(method_));
  }

  void describeResult(const RunContext& run, int64_t image, int64_t group, blas::Product<float>& product) const {
    const int64_t channel = group * layout_.problem.outChannels;
    product.rows = rows_;
    product.depth = depth_;
    product.c = layout_.outputAt(run, image, 0, channel);
    product.cStride = layout_.output.pixel;
    product.epilogue = layout_.epilogue(run, image, 0, channel);
  }

  void multiplyByDots(blas::Product<float> product, blas::Range rows, const float* weights, int64_t group) const {
    const int64_t columns = layout_.problem.outChannels;
    product.selectRows(rows.begin, rows.size());
    panels_.kernel().multiplyByDots(product, weights + group * columns * depth_, depth_, columns);
  }

  // Writes the windows out as a dense matrix.
  void unfold(const blas::Product<float>& product, blas::Range rows, float* to) const {
    const int64_t channels = layout_.problem.inChannels;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t k = 0; k < depth_; k += channels) {
        to = std::copy_n(product.rowStart(row) + (product.depthOffsets != nullptr ? product.depthOffsets[k] : k),
                         channels, to);
      }
    }
  }

  blas::Product<float> readingFrom(const float* matrix, blas::Product<float> product) const {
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
  std::optional<blas::CrossGemm> crossed_;
  blas::PackedGemm<float> gemm_;
  PackedInput weights_;
  ConvWindows windows_;
  /// What a thread needs besides any padded copy.
  int64_t slotElements_;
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
