#include "ops/declarable/pooling.h"

#include "execution/thread_pool.h"
#include "helpers/onednn/bands.h"

namespace sd::onednn {

Binding bindAveragePooling(BindContext& context) {
  if (context.input(0).dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  const auto p = ops::PoolProblem::from(context.call());
  const bool countsPadding = p.divisor != ops::PoolDivisor::InputCells;
  for (const ops::WindowAxis& axis : p.window) {
    if (axis.dilation != 1) return Declined{"the window is dilated"};
    if (countsPadding && p.divisorAlong(axis, axis.output - 1) != axis.kernel) {
      return Declined{"the last window has a divisor of its own"};
    }
  }
  std::vector<Band> bands = bandsOf(p.window, context.input(0).rank() - 2, p.channels);
  if (bands.empty()) return Declined{"the padding is negative or holds a whole window"};
  Primitives primitives;
  for (Band& band : bands) {
    band.request.kind = countsPadding ? Kind::MeanOfWindow : Kind::MeanOfInputCells;
    band.request.result = band.result(p.channels);
    if (!primitives.add(band.request)) return primitives.refusal();
  }
  context.requireInput(0, pixelStrides(context.input(0).shape, p.channelsLast));
  context.requireOutput(0, pixelStrides(context.output().shape, p.channelsLast));
  const auto run = [bands, primitives, batch = p.batch, channels = p.channels, threads = context.threads(),
                    inputImage = context.input(0).length() / p.batch,
                    outputImage = context.output().length() / p.batch](const RunContext& arrays) {
    parallelFor(batch * std::ssize(bands), threads, [&](int64_t task, int slot) {
      const int64_t image = task / std::ssize(bands), band = task % std::ssize(bands);
      primitives.run(band, {arrays.input<float>(0) + image * inputImage + bands[band].firstInputPixel * channels,
                            arrays.output<float>() + image * outputImage + bands[band].firstOutputPixel * channels,
                            arrays.scratch + slot * primitives.scratchBytes()});
    });
  };
  return Kernel{.name = "onednn/pooling", .run = run, .scratchBytes = context.threads() * primitives.scratchBytes()};
}

}  // namespace sd::onednn
