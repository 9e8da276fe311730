#include "formats/ncnn/quantization.h"

#include <cmath>

#include "array/ndarray_factory.h"
#include "formats/ncnn/functions.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

constexpr float kLargest = 127;
/// quantize_linear sends ties to even. With a step that is two units in the last place shorter, they go away from zero.
constexpr double kTieBreak = 1 - 0x1p-22;
/// What random scales expect of activations.
constexpr float kUsualActivation = 4;

// One step is a scalar. A scale of 0 silences its channel.
Term stepsOf(const LayerReader& layer, const NDArray& scales, double factor = 1) {
  std::vector<float> steps = scales.toVector<float>();
  for (float& step : steps) step = step == 0 ? 0 : static_cast<float>(factor / step);
  return layer.constant(NDArrayFactory::create<float>('c', steps.size() == 1 ? Shape{} : scales.shape(), steps));
}

Term quantize(Term x, Term steps, int64_t axis) {
  return x.apply<ops::quantize_linear>({steps}, ops::QuantizeArgs{.axis = axis, .type = DataType::INT8}.encode());
}
Term dequantize(Term x, Term steps, int64_t axis) {
  return x.apply<ops::dequantize_linear>({steps}, ops::QuantizeArgs{.axis = axis}.encode());
}

// ncnn never gives -128.
Blob quantized(const LayerReader& layer, const Blob& blob, const NDArray& scales) {
  Term x = blob.value;
  if (scales.lengthOf() > 1) {
    x = x.max(blob.perChannel(stepsOf(layer, scales, -kLargest)));
  } else if (!blob.isNonNegative) {
    x = x.apply<ops::clipbyvalue>({}, {.tArgs = {-kLargest / scales.e<float>(0)}});
  }
  return {quantize(x, stepsOf(layer, scales, kTieBreak), blob.axis(0)), blob.rank, blob.isBatched, true};
}

Blob rescaled(const Blob& sums, Term scales, Term bias) {
  const Term x = sums.value.cast(DataType::FLOAT32) * sums.perChannel(scales);
  return sums.like(bias ? x + sums.perChannel(bias) : x);
}

Term readBias(LayerReader& layer, int id) {
  return layer.flag(id) ? layer.readVector(layer.count(id), kShifts) : Term();
}

void quantizeLayer(LayerReader& layer) {
  layer.output(quantized(layer, layer.input(), readScales(layer, layer.count(0, 1), kUsualActivation)));
}

void dequantizeLayer(LayerReader& layer) {
  const Term scales = layer.readVector(layer.count(0, 1), kGains);
  layer.output(rescaled(layer.input(), scales, readBias(layer, 1)));
}

void requantizeLayer(LayerReader& layer) {
  const Term scales = layer.readVector(layer.count(0, 1), kGains);
  const NDArray outputScales = readScales(layer, layer.count(1, 1), kUsualActivation);
  layer.output(
      quantized(layer, activated(layer, rescaled(layer.input(), scales, readBias(layer, 2)), 3), outputScales));
}

constexpr Translator kTranslators[] = {
    {"Dequantize", dequantizeLayer},
    {"Quantize", quantizeLayer},
    {"Requantize", requantizeLayer},
};

}  // namespace

std::span<const Translator> quantizationTranslators() { return kTranslators; }

bool usesInt8(const LayerReader& layer) {
  constexpr int64_t kFirstBlockForm = 400;
  if (layer.integer(18) >= kFirstBlockForm) throw unsupported("weights that are quantised in blocks are not supported");
  return layer.flag(18);
}

NDArray readScales(LayerReader& layer, int64_t count, float bound) {
  return layer.weights.raw({count}, {0.9F * kLargest / bound, kLargest / bound});
}

Term dequantizedWeights(const LayerReader& layer, const NDArray& stored, const NDArray& scales, int64_t axis) {
  const int64_t slices = stored.sizeAt(axis);
  const NDArray spread = scales.lengthOf() == 1 ? scales
                                                : scales.reshape({scales.lengthOf(), 1})
                                                      .broadcastTo({scales.lengthOf(), slices / scales.lengthOf()})
                                                      .reshape({slices});
  Term bytes = layer.constant(stored);
  if (stored.dataType() != DataType::INT8) {
    bytes = quantize(layer.floats(stored), stepsOf(layer, spread, kTieBreak), axis)
                .apply<ops::clipbyvalue>({}, {.tArgs = {-kLargest, kLargest}});
  }
  return dequantize(bytes, stepsOf(layer, spread), axis);
}

Term roundedInOwnRange(Term matrix, std::optional<int64_t> axis) {
  const Term sizes = matrix.apply<ops::abs>();
  const Term range =
      axis ? sizes.reduce<ops::reduce_max>({1 - *axis}).squeeze({1 - *axis}) : sizes.reduce<ops::reduce_max>();
  const Term steps = range.equals(range.scalar(0)).choose(range.scalar(1), range / kLargest);
  return dequantize(quantize(matrix, steps * kTieBreak, axis.value_or(0)), steps, axis.value_or(0));
}

Filter::Filter(LayerReader& layer, const Shape& shape, bool hasBias, int64_t weightScales, bool mayQuantizeOutput)
    : layer_(layer) {
  constexpr int64_t kQuantizesOutput = 100;
  checkShape(shape);
  const Spread spread = spreadOfWeights(elementCount(shape) / shape[0]);
  const NDArray stored = layer.weights.tagged(shape, spread);
  if (hasBias) bias = layer.readVector(shape[0], kShifts);
  if (weightScales == 0 || !layer.flag(8)) {
    weights = layer.floats(stored);
    return;
  }
  weights = dequantizedWeights(layer, stored, readScales(layer, weightScales, spread.high));
  inputScale_ = readScales(layer, 1, kUsualActivation);
  if (mayQuantizeOutput && layer.integer(8) > kQuantizesOutput) outputScale_ = readScales(layer, 1, kUsualActivation);
}

Blob Filter::enter(const Blob& input) const {
  if (!inputScale_) return input;
  const Blob bytes = input.isQuantized ? input : quantized(layer_, input, *inputScale_);
  return input.like(dequantize(bytes.value, stepsOf(layer_, *inputScale_), 0));
}

Blob Filter::leave(const Blob& result) const {
  return outputScale_ ? quantized(layer_, result, *outputScale_) : result;
}

}  // namespace sd::formats::ncnn
