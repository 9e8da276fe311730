// Transposed convolution, an output row at a time: each tap adds one GEMM to every stride-th pixel of the row.
#include <algorithm>

#include "execution/thread_pool.h"
#include "helpers/cpu/conv/conv_weights.h"

namespace sd::cpu {
namespace {

// The input position that reaches output `position` through `tap`, or -1.
int64_t contributor(const ops::WindowAxis& axis, int64_t position, int64_t tap) {
  const int64_t scaled = position - axis.source(0, tap);
  return scaled >= 0 && scaled % axis.stride == 0 && scaled / axis.stride < axis.input ? scaled / axis.stride : -1;
}

class TransposedConv {
 public:
  TransposedConv(BindContext& context, const ConvLayout& layout)
      : layout_(layout),
        panels_(blas::gemmKernel<float>(layout.isa), layout.problem.inChannels, layout.problem.outChannels),
        weights_(packWeightsByTap(context, layout, panels_)),
        activate_(blas::activateKernel(layout.isa)),
        // About 96 input pixels: enough to pay for a pass over a tap's weights.
        spans_(blas::Partition::atMost(layout.problem.window[2].output, 96 * layout.problem.window[2].stride)),
        threads_(blas::threadsFor(layout.problem.flops() / 2 / panels_.kernel().lanes, context.threads())) {}

  int64_t scratchBytes() const { return weights_.scratchBytes(); }

  void operator()(const RunContext& run) const {
    const float* weights = weights_.get(run);
    const ops::Window& window = layout_.problem.window;
    const int64_t rows = window[0].output * window[1].output;
    parallelRanges(layout_.problem.batch * rows * spans_.count(), 1, threads_, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / spans_.count();
        computeSpan(run, weights, row / rows, row % rows, spans_[task % spans_.count()]);
      }
    });
  }

 private:
  void computeSpan(const RunContext& run, const float* weights, int64_t image, int64_t row, blas::Range span) const {
    const auto& [depth, height, width] = layout_.problem.window;
    const int64_t channels = layout_.problem.groups * layout_.problem.outChannels;
    const int64_t stride = layout_.output.pixel;
    float* out = layout_.outputAt(run, image, row * width.output, 0);
    const blas::Epilogue<float> epilogue = layout_.epilogue(run, image, row * width.output, 0);
    for (int64_t x = span.begin; x < span.end; ++x) {
      float* pixel = out + x * stride;
      epilogue.bias != nullptr ? std::copy_n(epilogue.bias, channels, pixel) : std::fill_n(pixel, channels, 0.0F);
      for (int64_t c = 0; epilogue.addend != nullptr && c < channels; ++c) {
        pixel[c] += epilogue.addend[x * epilogue.addendRowStride + c];
      }
    }
    for (int64_t tapRow = 0; tapRow < depth.kernel * height.kernel; ++tapRow) {
      const int64_t z = contributor(depth, row / height.output, tapRow / height.kernel);
      const int64_t y = contributor(height, row % height.output, tapRow % height.kernel);
      if (z < 0 || y < 0) continue;
      const ops::ImageStrides& input = layout_.input;
      const float* in = run.input<float>(0) + image * input.batch + z * input.spatial[0] + y * input.spatial[1];
      addRow(in, weights + tapRow * width.kernel * panels_.elements(), out, span);
    }
    float* first = out + span.begin * stride;
    if (epilogue.activation) activate_(epilogue.activation, first, stride, first, stride, span.size(), channels);
  }

  void addRow(const float* in, const float* weights, float* out, blas::Range span) const {
    const ops::ConvProblem& problem = layout_.problem;
    const ops::WindowAxis& width = problem.window[2];
    for (int64_t tap = 0; tap < width.kernel; ++tap) {
      const auto firstReaching = [&](int64_t x) {
        return std::min(width.input, ceilDiv(std::max<int64_t>(x - width.source(0, tap), 0), width.stride));
      };
      const blas::Range sources{firstReaching(span.begin), firstReaching(span.end)};
      for (int64_t group = 0; group < problem.groups && sources.size() > 0; ++group) {
        float* c = out + width.source(sources.begin, tap) * layout_.output.pixel + group * problem.outChannels;
        const int64_t cStride = width.stride * layout_.output.pixel;
        panels_.multiply({.a = in + sources.begin * layout_.input.spatial[2] + group * problem.inChannels,
                          .aRowStride = layout_.input.spatial[2],
                          .rows = sources.size(),
                          .depth = problem.inChannels,
                          .c = c,
                          .cStride = cStride,
                          .epilogue = {.addend = c, .addendRowStride = cStride}},
                         weights + (group * problem.taps() + tap) * panels_.elements(), {0, panels_.count()});
      }
    }
  }

  ConvLayout layout_;
  blas::Panels<float> panels_;
  PackedInput weights_;
  blas::ActivateKernel* activate_;
  blas::Partition spans_;
  int threads_;
};

}  // namespace

Kernel bindTransposedConv(BindContext& context, ConvLayout layout) {
  layout.requireContiguousChannels(context);
  TransposedConv conv(context, layout);
  const int64_t scratchBytes = conv.scratchBytes();
  return {"cpu/transposed", std::move(conv), scratchBytes};
}

}  // namespace sd::cpu
