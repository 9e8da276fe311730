#include "helpers/cpu/conv/conv_weights.h"

#include <cstring>

#include "execution/thread_pool.h"

namespace sd::cpu {

namespace {

// `from` and `to` are one group's.
void packPanel(const ConvLayout& layout, const blas::Panels<float>& panels, DepthOrder order, int64_t panel,
               const float* from, float* to) {
  const ops::ConvProblem& problem = layout.problem;
  const Strides& strides = problem.weights.strides;
  const bool tapsFirst = order == DepthOrder::TapsThenChannels;
  const auto merged = problem.weights.reshaped({problem.groups, problem.outChannels, panels.depth()});
  if (merged && !tapsFirst) return panels.pack(panel, {from, merged->strides[2], strides[1]}, panels.depth(), to);
  for (int64_t tap = 0; tap < problem.taps(); ++tap) {
    panels.pack(panel, {from + layout.tapOffset(tap), strides[2], strides[1]}, problem.inChannels, to,
                tapsFirst ? tap * problem.inChannels : tap, tapsFirst ? 1 : problem.taps());
  }
}

}  // namespace

PackedInput packConvWeights(BindContext& context, const ConvLayout& layout, const blas::Panels<float>& panels,
                            DepthOrder order) {
  const int64_t elements = layout.problem.groups * panels.elements();
  const int threads = blas::threadsFor(4 * elements / panels.kernel().lanes, context.threads());
  const auto fill = [=](const float* source, float* packed) {
    parallelFor(layout.problem.groups * panels.count(), threads, [&](int64_t task, int) {
      const int64_t group = task / panels.count();
      packPanel(layout, panels, order, task % panels.count(), source + group * layout.problem.weights.strides[0],
                packed + group * panels.elements());
    });
  };
  const std::string_view name = order == DepthOrder::TapsThenChannels ? "taps" : "channels";
  return {context, ops::ConvArgs::kWeights, layout.recipe(formatText("{}{}", name, panels.count())), elements, fill};
}

PackedInput packCrossedWeights(BindContext& context, const ConvLayout& layout, const blas::CrossGemm& gemm) {
  const auto fill = [=, threads = context.threads()](const float* source, float* packed) {
    gemm.pack(
        [&](int64_t panel) { packPanel(layout, gemm.panels(), DepthOrder::TapsThenChannels, panel, source, packed); },
        packed, threads);
  };
  return {context, ops::ConvArgs::kWeights, layout.recipe(gemm.recipe()), gemm.packedElements(), fill};
}

PackedInput packWeightRows(BindContext& context, const ConvLayout& layout) {
  const auto fill = [=](const float* source, float* packed) {
    const TensorDesc byTaps = layout.problem.weights.permuted({0, 1, 3, 4, 5, 2});
    NDArray::borrow(packed, TensorDesc::dense(byTaps)).assign(NDArray::borrow(source, byTaps));
  };
  return {context, ops::ConvArgs::kWeights, layout.recipe("rows"), layout.problem.weights.length(), fill};
}

PackedInput packWeightsByTap(BindContext& context, const ConvLayout& layout, const blas::Panels<float>& panels) {
  const int64_t taps = layout.problem.taps();
  const int64_t matrices = layout.problem.groups * taps;
  const auto fill = [=, threads = context.threads()](const float* source, float* packed) {
    const Strides& strides = layout.problem.weights.strides;
    parallelFor(matrices, threads, [&](int64_t i, int) {
      panels.packAll({source + i / taps * strides[0] + layout.tapOffset(i % taps), strides[2], strides[1]},
                     packed + i * panels.elements(), 1);
    });
  };
  return {context, ops::ConvArgs::kWeights, layout.recipe("by-tap"), matrices * panels.elements(), fill};
}

PackedInput packDepthwiseWeights(BindContext& context, const ConvLayout& layout) {
  const int64_t channels = layout.problem.groups;
  const int64_t stride = depthwiseWeightStride(channels);
  const auto fill = [=](const float* source, float* packed) {
    const ops::ConvProblem& problem = layout.problem;
    const auto pack = blas::gemmKernel<float>(layout.isa).pack;
    if (const auto matrix = problem.weights.reshaped({channels, problem.taps()})) {
      return pack({source, matrix->strides[1], matrix->strides[0]}, problem.taps(), channels, packed, stride);
    }
    for (int64_t tap = 0; tap < problem.taps(); ++tap) {
      pack({source + layout.tapOffset(tap), 0, problem.weights.strides[0]}, 1, channels, packed + tap * stride, stride);
    }
  };
  return {context, ops::ConvArgs::kWeights, layout.recipe("depthwise"), layout.problem.taps() * stride, fill};
}

PackedInput packSmallGroupWeights(BindContext& context, const ConvLayout& layout) {
  const int64_t size = layout.problem.inChannels;
  const int64_t channels = layout.problem.groups * size;
  const int64_t stride = depthwiseWeightStride(channels * size);
  const auto fill = [=](const float* source, float* packed) {
    const int64_t lanes = blas::gemmKernel<float>(layout.isa).lanes;
    const Strides& strides = layout.problem.weights.strides;
    for (int64_t tap = 0; tap < layout.problem.taps(); ++tap, packed += stride) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t in = channel % size;
        const float* from = source + layout.tapOffset(tap) + channel / size * strides[0] + in * strides[2];
        float* to = packed + channel / lanes * lanes * size + channel % lanes;
        for (int64_t d = 0; d < size; ++d) std::memcpy(to + d * lanes, from + (in ^ d) * strides[1], sizeof(float));
      }
    }
  };
  return {context, ops::ConvArgs::kWeights, layout.recipe("diagonals"), layout.problem.taps() * stride, fill};
}

}  // namespace sd::cpu
