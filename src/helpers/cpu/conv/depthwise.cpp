#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_weights.h"
#include "helpers/cpu/conv/depthwise_kernel.h"

namespace sd::cpu {
namespace {

class DepthwiseConv {
 public:
  DepthwiseConv(BindContext& context, const ConvLayout& layout)
      : layout_(layout), kernel_(depthwiseKernel(layout.isa)), weights_(packDepthwiseWeights(context, layout)) {
    const ops::ConvProblem& problem = layout.problem;
    const int64_t lanes = blas::gemmKernel<float>(layout.isa).lanes;
    threads_ = blas::threadsFor(problem.flops() / lanes, context.threads());
    rows_ = problem.batch * problem.window[0].output * problem.window[1].output;
    // Few rows cannot be shared evenly, and the layer before will have split its channels among the threads too.
    channels_ = blas::Partition(problem.groups,
                                rows_ < 8 * threads_ ? std::min<int64_t>(threads_, problem.groups / 32) : 1, 16);
  }

  int64_t scratchBytes() const { return weights_.scratchBytes(); }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    parallelRanges(channels_.count() * rows_, 1, threads_, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) computeRow(run, weights, task % rows_, channels_[task / rows_]);
    });
  }

 private:
  void computeRow(const RunContext& run, const float* weights, int64_t index, blas::Range channels) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const ops::ImageStrides& input = layout_.input;
    const int64_t image = index / (depth.output * height.output);
    const int64_t row = index % (depth.output * height.output);
    const int64_t weightStride = depthwiseWeightStride(layout_.problem.groups);
    const float* pixels = run.input<float>(ops::ConvArgs::kImage) + image * input.batch + channels.begin;
    SmallVector<DepthwiseRow::Source, 32> sources;
    for (int64_t i = 0; i < depth.kernel; ++i) {
      const int64_t z = depth.source(row / height.output, i);
      for (int64_t j = 0; j < height.kernel && z >= 0 && z < depth.input; ++j) {
        const int64_t y = height.source(row % height.output, j);
        if (y < 0 || y >= height.input) continue;
        sources.push_back({pixels + z * input.spatial[0] + y * input.spatial[1],
                           weights + (i * height.kernel + j) * width.kernel * weightStride + channels.begin});
      }
    }
    kernel_({sources, input.spatial[2], weightStride, &width, channels.size(),
             layout_.outputAt(run, image, row * width.output, channels.begin), layout_.output.pixel,
             layout_.epilogue(run, image, row * width.output, channels.begin)});
  }

  ConvLayout layout_;
  DepthwiseKernel* kernel_;
  PackedInput weights_;
  int threads_;
  int64_t rows_;
  blas::Partition channels_;
};

}  // namespace

Kernel bindDepthwiseConv(BindContext& context, ConvLayout layout) {
  layout.requireContiguousChannels(context);
  DepthwiseConv conv(context, layout);
  const int64_t scratchBytes = conv.scratchBytes();
  return {"cpu/depthwise", std::move(conv), scratchBytes};
}

}  // namespace sd::cpu
