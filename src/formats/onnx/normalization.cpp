#include "ops/declarable/normalization.h"
#include "formats/onnx/term.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/training.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;
constexpr float kBertEpsilon = 1e-12F;

template <typename Op>
void softmax(NodeReader& node) {
  const bool flattens = node.opset() < 13;
  node.finish(Op::kDef, node.inputs(), ops::SoftmaxArgs{node.integer("axis", flattens ? 1 : -1), flattens}.encode());
}

void batchNormalization(NodeReader& node) {
  const Term x = input(node, 0);
  const Term gain = input(node, 1);
  const Term bias = input(node, 2);
  const Term mean = input(node, 3);
  const Term variance = input(node, 4);
  // A plain batch norm ignores the momentum, but a Trainer reads it.
  const ops::BatchTrainingArgs args{
      {.axes = {1}, .epsilon = node.real("epsilon", kDefaultEpsilon)}, node.real("momentum", 0.9F), /*unbiased=*/false};
  // Before opset 14, asking for the statistics is what turns training on.
  node.dismiss("is_test");
  if (node.opset() >= 14 ? node.flag("training_mode") : node.wantsOutput(1)) {
    node.require("spatial", 1);
    const std::vector<Term> results = x.applyAll(ops::batchnorm_training::kDef, ops::BatchTrainingArgs::kOutputs,
                                                 {mean, variance, gain, bias}, args.encode());
    for (size_t i = 0; i < ops::BatchTrainingArgs::kOwnMean; ++i) results[i].output(i);
    return;
  }
  if (node.flag("spatial", true)) {
    return node.finish(ops::batchnorm::kDef, {x.id(), mean.id(), variance.id(), gain.id(), bias.id()}, args.encode());
  }
  const Term cells = x.apply<ops::flatten_2d>();
  cells.apply<ops::batchnorm>({mean, variance, gain, bias}, args.encode()).reshape({x.sizes()}).output();
}

// The optional results of a norm over the axes from `axis` on. A norm that does not centre has no mean.
void outputStatistics(Term x, int64_t axis, double epsilon, bool centres, DataType type, size_t deviationOutput) {
  Term rows = x.widened().apply<ops::flatten_2d>({}, {.iArgs = {axis}});
  const Term shape = x.vector({x.sizes(0, axis), x.sizes(axis) * 0 + 1});
  if (centres) {
    const Term mean = rows.reduce<ops::reduce_mean>({1});
    mean.cast(type).reshape({shape}).output(1);
    rows = rows - mean;
  }
  const Term variance = rows.apply<ops::square>().reduce<ops::reduce_mean>({1});
  (variance + epsilon).apply<ops::rsqrt>().cast(type).reshape({shape}).output(deviationOutput);
}

template <typename Op>
void layerNormalization(NodeReader& node) {
  constexpr bool kCentres = std::is_same_v<Op, ops::layer_norm>;
  const DataType stash = typeAttribute(node, "stash_type").value_or(DataType::FLOAT32);
  const ops::LayerNormArgs args{
      .axes = {node.integer("axis", -1)}, .epsilon = node.real("epsilon", kDefaultEpsilon), .throughLastAxis = true};
  if (node.outputCount() > 1)
    outputStatistics(input(node, 0), args.axes[0], args.epsilon, kCentres, stash, kCentres ? 2 : 1);
  if (kCentres) return node.finish(Op::kDef, node.inputs(), args.encode());
  // The result has the gain's type, which may not be x's.
  const Term gain = input(node, 1);
  input(node, 0).apply<Op>({gain}, args.encode()).castLike(gain).output();
}

template <typename Op>
void skipNormalization(NodeReader& node) {
  constexpr bool kCentres = std::is_same_v<Op, ops::layer_norm>;
  const ops::LayerNormArgs args{.epsilon = node.real("epsilon", kBertEpsilon)};
  const Term bias = optionalInput(node, kCentres ? 4 : 3);
  // In this order, both sums can join the matmul that gives the input.
  const Term sum = (bias ? input(node, 0) + bias : input(node, 0)) + input(node, 1);
  sum.apply<Op>({input(node, 2), kCentres ? optionalInput(node, 3) : Term()}, args.encode()).output();
  if (node.wantsOutput(1) || node.wantsOutput(2))
    outputStatistics(sum, -1, args.epsilon, kCentres, DataType::FLOAT32, 2);
  sum.output(3);
}

void embedLayerNormalization(NodeReader& node) {
  node.dismiss("mask_index_type");
  const Term words = input(node, 0);
  const Term positions = optionalInput(node, 8);
  Term sum = input(node, 2).gather(words) + input(node, 3).gather(positions ? positions : words.size(1).count());
  if (const Term segments = optionalInput(node, 1)) sum = sum + input(node, 4).gather(segments);
  const ops::LayerNormArgs args{.epsilon = node.real("epsilon", kBertEpsilon)};
  sum.apply<ops::layer_norm>({input(node, 5), input(node, 6)}, args.encode()).output();
  const Term mask = optionalInput(node, 7);
  (mask ? mask.reduce<ops::reduce_sum>({1}).squeeze({1}) : words.scalar(0).fill({words.size(0)})).output(1);
  sum.output(2);
}

void instanceNormalization(NodeReader& node) {
  const ops::LayerNormArgs args{
      .axes = {2}, .epsilon = node.real("epsilon", kDefaultEpsilon), .throughLastAxis = true, .channelsFirst = true};
  node.finish(ops::layer_norm::kDef, node.inputs(), args.encode());
}

void groupNormalization(NodeReader& node) {
  node.dismiss("stash_type");
  const Term x = input(node, 0);
  const Term groups = x.vector({node.integer("num_groups")});
  const Term grouped = x.reshape({x.size(0), groups, x.size(1) / groups, x.sizes(2).product()});
  // One value per group before opset 21, and one per channel from then on.
  const auto parameter = [&](size_t i) { return input(node, i).reshape({groups, -1, 1}); };
  const ops::LayerNormArgs args{.axes = {2, 3}, .epsilon = node.real("epsilon", kDefaultEpsilon)};
  (grouped.apply<ops::layer_norm>({}, args.encode()) * parameter(1) + parameter(2)).reshape({x.sizes()}).output();
}

void meanVarianceNormalization(NodeReader& node) {
  const Term::Integers axes = node.has("axes") ? node.integers("axes") : Shape{0, 2, 3};
  const Term x = input(node, 0).widened();
  const Term centred = x - x.reduce<ops::reduce_mean>(axes);
  const Term deviation = centred.apply<ops::square>().reduce<ops::reduce_mean>(axes).apply<ops::sqrt>();
  (centred / (deviation + 1e-9)).castLike(input(node, 0)).output();
}

void lpNormalization(NodeReader& node) {
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) throw unsupported("p = {}", p);
  const Term x = input(node, 0).widened();
  const Term::Integers axes{node.integer("axis", -1)};
  const Term norm = p == 1 ? x.reduce<ops::reduce_norm1>(axes) : x.reduce<ops::reduce_norm2>(axes);
  (x / norm.equals(x.scalar(0)).choose(x.scalar(1), norm)).castLike(input(node, 0)).output();
}

// The window slides along the channels, so the pool takes the pixels for its own channels.
void localResponse(NodeReader& node) {
  const int64_t size = node.integer("size");
  if (size < 1) throw badFile("size = {} is not positive", size);
  ops::PoolArgs pool{.channelsLast = true, .divisor = ops::PoolDivisor::WholeKernel};
  pool.window[2] = {.kernel = size, .padBefore = (size - 1) / 2, .padAfter = size / 2};
  const Term x = input(node, 0).widened();
  const Term squares = x.apply<ops::square>().reshape({x.sizes(0, 2), x.sizes(2).product()});
  const Term mean = squares.apply<ops::avgpool1d>({}, pool.encode(ops::avgpool1d::kDef)).reshape({x.sizes()});
  const Term base = mean * node.real("alpha", 1e-4F) + node.real("bias", 1);
  (x * (base.apply<ops::log>() * -node.real("beta", 0.75F)).apply<ops::exp>()).castLike(input(node, 0)).output();
}

constexpr Translator kTranslators[] = {
    {"BatchNormalization", batchNormalization, 6},
    {"GroupNormalization", groupNormalization},
    {"InstanceNormalization", instanceNormalization},
    {"LRN", localResponse},
    {"LayerNormalization", layerNormalization<ops::layer_norm>},
    {"LogSoftmax", softmax<ops::log_softmax>},
    {"LpNormalization", lpNormalization},
    {"MeanVarianceNormalization", meanVarianceNormalization},
    {"RMSNormalization", layerNormalization<ops::rms_norm>},
    {"SimplifiedLayerNormalization", layerNormalization<ops::rms_norm>},
    {"Softmax", softmax<ops::softmax>},
    {"com.microsoft.EmbedLayerNormalization", embedLayerNormalization},
    {"com.microsoft.SimplifiedLayerNormalization", layerNormalization<ops::rms_norm>},
    {"com.microsoft.SkipLayerNormalization", skipNormalization<ops::layer_norm>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skipNormalization<ops::rms_norm>},
};

}  // namespace

std::span<const Translator> normalizationTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
