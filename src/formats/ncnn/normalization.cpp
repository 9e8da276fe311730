#include "ops/declarable/normalization.h"

#include "formats/ncnn/layer_reader.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

constexpr float kEpsilon = 0.001F;

void batchNorm(LayerReader& layer) {
  constexpr float kLeastVariance = 1e-8F;
  const int64_t channels = layer.count(0);
  const Term gain = layer.readVector(channels, kGains);
  const Term mean = layer.constant(layer.weights.raw({channels}, kShifts));
  const Term variance = layer.constant(layer.weights.raw({channels}, kGains)) + layer.real(1);
  const Term shift = layer.readVector(channels, kShifts);
  const Term divisor = variance.equals(variance.scalar(0)).choose(variance.scalar(kLeastVariance), variance);
  const Blob& x = layer.input();
  const ops::BatchNormArgs args{.axes = {x.axis(0)}, .epsilon = 0};
  layer.output(x.like(x.value.apply<ops::batchnorm>({mean, divisor, gain, shift}, args.encode())));
}

// The statistics run over the fewest last axes that hold as many elements as the layer states, and never over c.
template <typename Op>
void layerNorm(LayerReader& layer) {
  const bool isAffine = layer.flag(2, true);
  const Term gain = isAffine ? layer.readVector(layer.count(0), kGains) : Term();
  const Term shift =
      isAffine && std::is_same_v<Op, ops::layer_norm> ? layer.readVector(layer.count(0), kShifts) : Term();
  const ops::OpArgs args = ops::LayerNormArgs{.epsilon = layer.real(1, kEpsilon)}.encode();
  const Blob& x = layer.input();
  if (x.rank == 1 || x.rank == 2) return layer.output(x.like(x.value.apply<Op>({gain, shift}, args)));
  Term length = x.value.vector({layer.integer(0)});
  if (!isAffine) {
    const Term row = x.length(Extent::W);
    const Term plane = row * x.lengths([](int rank) { return Term::Integers{rank > 2 ? rank - 2 : -1}; });
    length = row.equals(length).choose(row, plane.equals(length).choose(plane, plane * x.length(Extent::D)));
  }
  layer.output(x.like(x.value.reshape({-1, length}).apply<Op>({gain, shift}, args).reshape({x.value.sizes()})));
}

void groupNorm(LayerReader& layer) {
  const Blob& x = layer.input();
  const int64_t groups = layer.count(0, 1);
  const Term batched = x.batched();
  const ops::LayerNormArgs args{.axes = {2, 3}, .epsilon = layer.real(2, kEpsilon)};
  Term y = batched.reshape({1, groups, batched.size(1) / groups, -1}).apply<ops::layer_norm>({}, args.encode());
  if (layer.flag(3, true)) {
    y = y * layer.readVector(layer.count(1), kGains).reshape({groups, -1, 1});
    y = y + layer.readVector(layer.count(1), kShifts).reshape({groups, -1, 1});
  }
  layer.output(x.like(y.reshape({x.value.sizes()})));
}

void instanceNorm(LayerReader& layer) {
  const bool isAffine = layer.flag(2, true);
  const Term gain = isAffine ? layer.readVector(layer.count(0), kGains) : Term();
  const Term shift = isAffine ? layer.readVector(layer.count(0), kShifts) : Term();
  const ops::LayerNormArgs args{
      .axes = {2}, .epsilon = layer.real(1, kEpsilon), .throughLastAxis = true, .channelsFirst = true};
  layer.output(
      {layer.input().batched().apply<ops::layer_norm>({gain, shift}, args.encode()), layer.input().rank, true});
}

void normalize(LayerReader& layer) {
  enum Mode { kAdded, kUnderNorm, kUnderSum, kModes };
  const Blob& x = layer.input();
  const Term scales = layer.readVector(layer.count(3), kGains).expand({1});
  Term::Integers axes;
  if (layer.flag(4, true)) axes.push_back(0);
  if (layer.flag(0)) axes.push_back(1);
  if (axes.empty()) return layer.output(x);
  const Term channels = x.value.reshape({x.length(Extent::C), -1});
  const Term squares = channels.reduce<ops::reduce_sqnorm>(axes);
  const Term epsilon = squares.scalar(layer.real(2, 0.0001F));
  const int64_t mode = layer.choice(9, kModes);
  const Term norm = mode == kUnderNorm ? squares.apply<ops::sqrt>().max(epsilon)
                                       : (mode == kAdded ? squares + epsilon : squares.max(epsilon)).apply<ops::sqrt>();
  layer.output(x.like((channels / norm * (layer.flag(1) ? scales.slice(0, 0, 1) : scales)).reshape({x.value.sizes()})));
}

void localResponse(LayerReader& layer) {
  const int64_t size = layer.count(1, 5);
  const Term x = layer.input().image();
  const Term squares = x.apply<ops::square>();
  ops::PoolArgs pool{.divisor = ops::PoolDivisor::WholeKernel};
  pool.window[2] = {.kernel = size, .padBefore = size / 2, .padAfter = (size - 1) / 2};
  Term mean;
  if (layer.choice(0, 2) == 1) {
    pool.window[1] = pool.window[2];
    mean = squares.apply<ops::avgpool2d>({}, pool.encode(ops::avgpool2d::kDef));
  } else {
    // The pool takes the pixels for its channels.
    pool.channelsLast = true;
    mean = squares.reshape({x.sizes(0, 2), -1})
               .apply<ops::avgpool1d>({}, pool.encode(ops::avgpool1d::kDef))
               .reshape({x.sizes()});
  }
  const Term base = mean * layer.real(2, 1) + layer.real(4, 1);
  layer.output(imageBlob(x * (base.apply<ops::log>() * -layer.real(3, 0.75F)).apply<ops::exp>()));
}

void scale(LayerReader& layer) {
  const Blob& x = layer.input();
  if (layer.integer(0) == kUnset)
    return layer.output(x.like(x.value * x.perChannel(layer.input(1).value.reshape({-1}))));
  const Term y = x.value * x.perChannel(layer.readVector(layer.count(0), kGains));
  layer.output(x.like(layer.flag(1) ? y + x.perChannel(layer.readVector(layer.count(0), kShifts)) : y));
}

void bias(LayerReader& layer) {
  const Blob& x = layer.input();
  layer.output(x.like(x.value + x.perChannel(layer.readVector(layer.count(0), kShifts))));
}

void softmax(LayerReader& layer) {
  if (layer.flag(0) && !layer.flag(1)) throw unsupported("its axis has an obsolete meaning; convert the model anew");
  const Blob& x = layer.input();
  layer.output(x.like(x.value.apply<ops::softmax>({}, ops::SoftmaxArgs{x.axis(layer.integer(0))}.encode())));
}

constexpr Translator kTranslators[] = {
    {"BatchNorm", batchNorm}, {"Bias", bias},
    {"GroupNorm", groupNorm}, {"InstanceNorm", instanceNorm},
    {"LRN", localResponse},   {"LayerNorm", layerNorm<ops::layer_norm>},
    {"Normalize", normalize}, {"RMSNorm", layerNorm<ops::rms_norm>},
    {"Scale", scale},         {"Softmax", softmax},
};

}  // namespace

std::span<const Translator> normalizationTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
