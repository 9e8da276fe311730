#include <cmath>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

using ops::ConvArgs;
using Values = std::vector<double>;

// A convolution that can still take more, and the node that reads its result.
class Epilogue {
 public:
  static std::optional<Epilogue> of(Rewriter& graph, ValueId value, Node& next) {
    Node* conv = graph.producer(value);
    if (conv == nullptr || !ops::isConvolution(*conv->op) || graph.soleConsumer(value) == nullptr) return std::nullopt;
    if (ConvArgs::from(*conv->op, conv->args).activation) return std::nullopt;
    return Epilogue(graph, *conv, next);
  }

  bool activate(const Activation& activation) {
    args_.activation = activation;
    return commit();
  }

  bool addResidual(ValueId residual) {
    const TensorType* own = graph_.typeOf(conv_.outputs[0]);
    const TensorType* other = graph_.typeOf(residual);
    if (hasResidual() || (own != nullptr && other != nullptr && *own != *other)) return false;
    inputs_ = withInput(inputs_, ConvArgs::kResidual, residual);
    return commit();
  }

  // The next node is a pairwise op with `operand` on its right.
  bool applyPerChannel(ValueId operand) {
    if (channelAxis_ < 0 || graph_.rankOf(operand) > rank_) return false;
    std::optional<Values> values = valuesAlong(graph_, operand, args_.channelsLast ? 0 : rank_ - 2, channels_);
    if (!values) return false;
    for (double& value : *values) {
      if (next_.op == &ops::subtract::kDef) value = -value;
      if (next_.op == &ops::divide::kDef) value = 1 / value;
    }
    const bool shifts = next_.op == &ops::add::kDef || next_.op == &ops::subtract::kDef;
    return shifts ? applyAffine(Values(channels_, 1), *values) : applyAffine(*values, Values(channels_));
  }

  bool applyBatchNorm() {
    const auto norm = ops::BatchNormArgs::from(next_.args);
    if (channelAxis_ < 0 || norm.axes.size() > 1) return false;
    if (normalizeAxis(norm.axes.empty() ? -1 : norm.axes[0], rank_) != (args_.channelsLast ? rank_ - 1 : 1))
      return false;
    const auto parameter = [&](size_t i) { return valuesAlong(graph_, inputOf(next_, i), 0, channels_); };
    const std::optional<Values> mean = parameter(ops::BatchNormArgs::kMean);
    const std::optional<Values> variance = parameter(ops::BatchNormArgs::kVariance);
    std::optional<Values> scale = norm.hasGamma ? parameter(norm.gammaInput()) : Values(channels_, 1);
    std::optional<Values> shift = norm.hasBeta ? parameter(norm.betaInput()) : Values(channels_);
    if (!mean || !variance || !scale || !shift) return false;
    for (int64_t c = 0; c < channels_; ++c) {
      (*scale)[c] /= std::sqrt((*variance)[c] + norm.epsilon);
      (*shift)[c] -= (*mean)[c] * (*scale)[c];
    }
    return applyAffine(*scale, *shift);
  }

 private:
  Epilogue(Rewriter& graph, Node& conv, Node& next)
      : graph_(graph), conv_(conv), next_(next), inputs_(conv.inputs), args_(ConvArgs::from(*conv.op, conv.args)) {
    const ValueId weights = inputOf(conv, ConvArgs::kWeights);
    if (!canScale(graph, weights) || graph.rankOf(weights) < 3) return;
    const Shape& shape = graph.constantDesc(weights)->shape;
    rank_ = graph.rankOf(weights);
    const bool spatialFirst = args_.weightFormat == ops::WeightFormat::SpatialFirst;
    const int shared = spatialFirst ? rank_ - 1 : 0;
    const int other = spatialFirst ? rank_ - 2 : args_.weightFormat == ops::WeightFormat::ChannelsFirst ? 1 : rank_ - 1;
    if (conv.op == &ops::conv1d::kDef || conv.op == &ops::conv2d::kDef || conv.op == &ops::conv3dnew::kDef) {
      channelAxis_ = shared;
    } else if (conv.op == &ops::depthwise_conv2d::kDef ? shape[shared] == 1 : args_.groups == 1) {
      channelAxis_ = other;
    }
    if (channelAxis_ >= 0) channels_ = shape[channelAxis_];
  }

  bool hasResidual() const { return inputOf(conv_, ConvArgs::kResidual) != kNoValue; }

  bool applyAffine(const Values& scale, const Values& shift) {
    const ValueId oldBias = inputOf(conv_, ConvArgs::kBias);
    std::optional<Values> bias = oldBias == kNoValue ? Values(channels_) : valuesAlong(graph_, oldBias, 0, channels_);
    const bool scales = std::ranges::count(scale, 1.0) != channels_;
    const auto isFinite = [](double value) { return std::isfinite(static_cast<float>(value)); };
    if (!bias || (scales && hasResidual()) || !std::ranges::all_of(scale, isFinite)) return false;
    for (int64_t c = 0; c < channels_; ++c) (*bias)[c] = (*bias)[c] * scale[c] + shift[c];
    const std::string name = graph_.nameOf(next_.outputs[0]);
    inputs_ = withInput(inputs_, ConvArgs::kBias, graph_.addConstant(floatArray(*bias, {channels_}), name + "/bias"));
    if (scales) {
      Shape shape(rank_, 1);
      shape[channelAxis_] = channels_;
      ValueId& weights = inputs_[ConvArgs::kWeights];
      weights = graph_.addScaledConstant(weights, floatArray(scale, shape), name + "/weights");
    }
    return commit();
  }

  bool commit() { return graph_.fuse({&conv_, &next_}, *conv_.op, inputs_, args_.encode(*conv_.op)) != nullptr; }

  Rewriter& graph_;
  Node& conv_;
  Node& next_;
  std::vector<ValueId> inputs_;
  ConvArgs args_;
  int rank_ = 0;
  /// The axis of constant f32 weights that runs over the output's channels, or -1.
  int channelAxis_ = -1;
  int64_t channels_ = 0;
};

}  // namespace

void fuseConvolutionEpilogues(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (isCall(&node, ops::add::kDef, 2) || isCall(&node, ops::multiply::kDef, 2)) {
      eitherWay(node, [&](ValueId result, ValueId other) {
        std::optional<Epilogue> epilogue = Epilogue::of(graph, result, node);
        return epilogue &&
               (epilogue->applyPerChannel(other) || (node.op == &ops::add::kDef && epilogue->addResidual(other)));
      });
      return;
    }
    std::optional<Epilogue> epilogue = Epilogue::of(graph, inputOf(node, 0), node);
    if (!epilogue) return;
    if (const std::optional<Activation> activation = activationOf(graph, node)) {
      epilogue->activate(*activation);
    } else if (isCall(&node, ops::subtract::kDef, 2) || isCall(&node, ops::divide::kDef, 2)) {
      epilogue->applyPerChannel(node.inputs[1]);
    } else if (node.op == &ops::batchnorm::kDef) {
      epilogue->applyBatchNorm();
    }
  });
}

}  // namespace sd::graph
