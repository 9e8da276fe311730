// Batch norm in training mode, forward and back: a pass that sums each channel, and one that applies the sums.

#include <cmath>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/backward/backward.h"
#include "helpers/cpu/backward/routines.h"
#include "helpers/cpu/block_loop.h"
#include "ops/declarable/training.h"

namespace sd::cpu {
namespace {

using ops::BatchTrainingArgs;

class BatchNorm {
 public:
  /// x is input `first`; all before it have its shape, and the parameters follow it.
  BatchNorm(BindContext& context, size_t first, size_t outputs)
      : args_(BatchTrainingArgs::from(context.call().args)),
        first_(first),
        routines_(&backwardRoutines(context.isa())),
        threads_(context.threads()) {
    const TensorDesc x = context.input(first);
    const uint32_t channelAxes = ~args_.axisMask(x.rank());
    requireOrder(context, first + 1, orderWithInnermost(x, channelAxes));
    for (size_t i = first + 1; i < context.call().inputs.size(); ++i) {
      if (context.call().has(i)) context.requireInput(i, denseStrides(context.input(i).shape));
    }
    for (size_t i = 1; i < outputs; ++i) context.requireOutput(i, denseStrides(context.output(i).shape));
    channels_ = context.input(first + 1).length();
    rows_ = x.length() / channels_;
    parts_ = ceilDiv(rows_, kPartRows);
  }

  int64_t scratchBytes() const { return channels_ * (2 * int64_t{sizeof(double)} + (4 + 2 * parts_) * kFloatSize); }

  void forward(const RunContext& run) const {
    using enum BatchTrainingArgs::Output;
    const Memory memory(run, channels_);
    const float* x = run.input<float>(0);
    // Each part is centred on its own first row, so that the squares do not cancel.
    forParts([&](int64_t part, int64_t first, int64_t rows) {
      routines_->channelMoments({x + first, rows, channels_, x + first, x, x, 0},
                                memory.partSums + 2 * part * channels_);
    });
    std::fill_n(memory.totals, 2 * channels_, 0.0);
    for (int64_t part = 0; part < parts_; ++part) {
      const auto count = static_cast<double>(std::min(kPartRows, rows_ - part * kPartRows));
      const float* sums = memory.partSums + 2 * part * channels_;
      for (int64_t c = 0; c < channels_; ++c) {
        const double centre = double{x[part * kPartRows * channels_ + c]} - x[c];
        memory.totals[c] += sums[c] + count * centre;
        memory.totals[channels_ + c] += sums[channels_ + c] + centre * (2 * sums[c] + count * centre);
      }
    }
    auto* mean = run.output<float>(kOwnMean);
    auto* variance = run.output<float>(kOwnVariance);
    for (int64_t c = 0; c < channels_; ++c) {
      const double offset = memory.totals[c] / static_cast<double>(rows_);
      const double spread = std::max(memory.totals[channels_ + c] / static_cast<double>(rows_) - offset * offset, 0.0);
      mean[c] = static_cast<float>(x[c] + offset);
      variance[c] = static_cast<float>(spread);
      const auto moved = [&](size_t i, double own) {
        return static_cast<float>(own + args_.momentum * (run.input<float>(i)[c] - own));
      };
      run.output<float>(kRunningMean)[c] = moved(BatchTrainingArgs::kMean, mean[c]);
      run.output<float>(kRunningVariance)[c] = moved(BatchTrainingArgs::kVariance, spread * args_.correction(rows_));
    }
    const ChannelRows all = describe(run, memory, mean, variance);
    forParts([&](int64_t, int64_t first, int64_t rows) {
      routines_->channelNorm(partOf(all, first, rows), run.output<float>() + first);
    });
  }

  void backward(const RunContext& run) const {
    const Memory memory(run, channels_);
    const float* dy = run.input<float>(0);
    const float* variance = run.input<float>(first_ + BatchTrainingArgs::kVariance);
    const ChannelRows all = describe(run, memory, run.input<float>(first_ + BatchTrainingArgs::kMean), variance);
    forParts([&](int64_t part, int64_t first, int64_t rows) {
      routines_->channelGradientSums(partOf(all, first, rows), dy + first, memory.partSums + 2 * part * channels_);
    });
    std::fill_n(memory.totals, 2 * channels_, 0.0);
    for (int64_t part = 0; part < parts_; ++part) {
      for (int64_t c = 0; c < 2 * channels_; ++c) memory.totals[c] += memory.partSums[2 * part * channels_ + c];
    }
    for (int64_t c = 0; c < channels_; ++c) {
      const double inverse = 1 / (variance[c] + args_.epsilon);
      const double share = -memory.scale[c] / static_cast<double>(rows_);
      run.output<float>(1)[c] = static_cast<float>(memory.totals[channels_ + c] * std::sqrt(inverse));
      run.output<float>(2)[c] = static_cast<float>(memory.totals[c]);
      memory.offset[c] = static_cast<float>(share * memory.totals[c]);
      memory.slope[c] = static_cast<float>(share * memory.totals[channels_ + c] * inverse);
    }
    forParts([&](int64_t, int64_t first, int64_t rows) {
      routines_->channelGradient(partOf(all, first, rows), dy + first, memory.offset, memory.slope,
                                 run.output<float>() + first);
    });
  }

 private:
  // Sums over this many rows stay accurate in f32, and adding those up in f64 costs little.
  static constexpr int64_t kPartRows = 256;

  struct Memory {
    Memory(const RunContext& run, int64_t channels)
        : totals(reinterpret_cast<double*>(run.scratch)),
          scale(reinterpret_cast<float*>(totals + 2 * channels)),
          shift(scale + channels),
          offset(shift + channels),
          slope(offset + channels),
          partSums(slope + channels) {}

    double* totals;
    float* scale;
    float* shift;
    float* offset;
    float* slope;
    float* partSums;
  };

  // Calls visit(part, its first element, its rows).
  void forParts(FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    parallelRanges(parts_, ceilDiv(kCheapGrain, kPartRows * channels_), threads_, [&](int64_t part, int64_t end, int) {
      for (; part < end; ++part)
        visit(part, part * kPartRows * channels_, std::min(kPartRows, rows_ - part * kPartRows));
    });
  }

  ChannelRows describe(const RunContext& run, const Memory& memory, const float* mean, const float* variance) const {
    for (int64_t c = 0; c < channels_; ++c) {
      const double gamma = args_.hasGamma ? run.input<float>(first_ + args_.gammaInput())[c] : 1;
      memory.scale[c] = static_cast<float>(gamma / std::sqrt(variance[c] + args_.epsilon));
      memory.shift[c] = args_.hasBeta ? run.input<float>(first_ + args_.betaInput())[c] : 0;
    }
    return {run.input<float>(first_),         rows_, channels_, mean, memory.scale, memory.shift,
            static_cast<float>(args_.ceiling)};
  }

  static ChannelRows partOf(ChannelRows all, int64_t first, int64_t rows) {
    all.x += first;
    all.rows = rows;
    return all;
  }

  BatchTrainingArgs args_;
  size_t first_;
  const BackwardRoutines* routines_;
  int threads_;
  int64_t channels_;
  int64_t rows_;
  int64_t parts_;
};

Binding bind(BindContext& context, bool isGradient) {
  for (const ops::Operand& input : context.call().inputs) {
    if (input.desc != nullptr && input.desc->dtype != DataType::FLOAT32) return Declined{"a parameter is not f32"};
  }
  const BatchNorm norm(context, isGradient ? 1 : 0, isGradient ? 3 : size_t{BatchTrainingArgs::kOutputs});
  return Kernel{isGradient ? "cpu/batchnorm-gradient" : "cpu/batchnorm-training",
                [norm, isGradient](const RunContext& run) { isGradient ? norm.backward(run) : norm.forward(run); },
                norm.scratchBytes(), /*inPlaceInputs=*/1};
}

}  // namespace

Binding bindBatchNormTraining(BindContext& context) { return bind(context, false); }
Binding bindBatchNormGradient(BindContext& context) { return bind(context, true); }

}  // namespace sd::cpu
