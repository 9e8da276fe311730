#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_weights.h"
#include "helpers/cpu/conv/depthwise_kernel.h"

namespace sd::cpu {
namespace {

class DepthwiseConv {
 public:
  DepthwiseConv(BindContext& context, const ConvLayout& layout)
      : layout_(layout),
        groupSize_(layout.problem.inChannels),
        kernel_(groupSize_ == 1 ? depthwiseKernel(layout.isa) : groupedKernel(layout.isa)),
        weights_(groupSize_ == 1 ? packDepthwiseWeights(context, layout) : packSmallGroupWeights(context, layout)) {
    const ops::ConvProblem& problem = layout.problem;
    const int64_t lanes = blas::gemmKernel<float>(layout.isa).lanes;
    threads_ = blas::threadsFor(problem.flops() / lanes, context.threads());
    const int64_t rows = problem.window[0].output * problem.window[1].output;
    // Few rows cannot be shared evenly, and the layer before will have split its channels among the threads too.
    const bool byChannels = problem.batch * rows < 8 * threads_ && problem.groups * groupSize_ >= 256;
    channels_ = blas::Partition(problem.groups * groupSize_, byChannels ? threads_ : 1, 16);
    const int64_t bands = ceilDiv(rows, 8);
    bands_ = blas::Partition(rows, byChannels || problem.batch % threads_ == 0 ? bands : roundUp(bands, threads_));
  }

  int64_t scratchBytes() const { return weights_.scratchBytes(); }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    const int64_t bands = layout_.problem.batch * bands_.count();
    parallelFor(channels_.count() * bands, threads_, [&](int64_t task, int) {
      computeBand(run, weights, task % bands / bands_.count(), bands_[task % bands_.count()], channels_[task / bands]);
    });
  }

 private:
  void computeBand(const RunContext& run, const float* weights, int64_t image, blas::Range band,
                   blas::Range channels) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const ops::ImageStrides& input = layout_.input;
    const int64_t weightStride = depthwiseWeightStride(layout_.problem.groups * groupSize_ * groupSize_);
    weights += channels.begin * groupSize_;
    const float* pixels = run.input<float>(ops::ConvArgs::kImage) + image * input.batch + channels.begin;
    SmallVector<DepthwiseBand::Source, 128> sources(band.size() * depth.kernel * height.kernel);
    SmallVector<DepthwiseBand::Row, 16> rows;
    DepthwiseBand::Source* next = sources.data();
    for (int64_t row = band.begin; row < band.end; ++row) {
      const DepthwiseBand::Source* first = next;
      for (int64_t i = 0; i < depth.kernel; ++i) {
        const int64_t z = depth.source(row / height.output, i);
        for (int64_t j = 0; j < height.kernel && z >= 0 && z < depth.input; ++j) {
          const int64_t y = height.source(row % height.output, j);
          if (y < 0 || y >= height.input) continue;
          *next++ = {pixels + z * input.spatial[0] + y * input.spatial[1],
                     weights + (i * height.kernel + j) * width.kernel * weightStride};
        }
      }
      rows.push_back({{first, next}, layout_.outputAt(run, image, row * width.output, channels.begin)});
    }
    kernel_({rows, input.spatial[2], weights, layout_.problem.taps(), weightStride, &width, channels.size(),
             layout_.output.pixel, layout_.epilogue(run, image, band.begin * width.output, channels.begin),
             groupSize_});
  }

  ConvLayout layout_;
  int64_t groupSize_;
  DepthwiseKernel* kernel_;
  PackedInput weights_;
  int threads_;
  blas::Partition bands_;
  blas::Partition channels_;
};

}  // namespace

bool hasSmallGroups(const ops::ConvProblem& problem, Isa isa) {
  const int64_t lanes = blas::gemmKernel<float>(isa).lanes;
  const int64_t size = problem.inChannels;
  return size == problem.outChannels && size >= 4 && size < lanes && lanes % size == 0 &&
         problem.groups * size % lanes == 0;
}

Kernel bindDepthwiseConv(BindContext& context, ConvLayout layout) {
  layout.requireContiguousChannels(context);
  DepthwiseConv conv(context, layout);
  const int64_t scratchBytes = conv.scratchBytes();
  return {isDepthwise(layout.problem) ? "cpu/depthwise" : "cpu/grouped", std::move(conv), scratchBytes};
}

}  // namespace sd::cpu
