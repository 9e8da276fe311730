// Gradients of products, convolutions, pools, norms and recurrent layers.

#include <utility>

#include "graph/gradients/backward.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/recurrent.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/sampling.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/training.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

Term product(Term x, bool transposeX, Term y, bool transposeY, double alpha = 1) {
  return x.apply<ops::matmul>({y}, ops::MatmulArgs{transposeX, transposeY, false, alpha}.encode());
}

void matmul(Backward& g) {
  using ops::MatmulArgs;
  MatmulArgs args = MatmulArgs::from(g.args());
  const Activation activation = std::exchange(args.activation, {});
  const Term dy = throughActivation(activation, g.dy(), g.result(),
                                    [&] { return g.input(0).apply<ops::matmul>(g.inputsFrom(1), args.encode()); });
  if (args.beta != 0) g.outputSummed(MatmulArgs::kAddend, args.beta == 1 ? dy : dy * args.beta);
  g.outputSummed(MatmulArgs::kBias, dy);

  const std::vector<Term> shapes = g.input(0).applyAll(ops::matmul_shapes::kDef, 3, {g.input(1)}, g.args());
  const Term x = g.input(0).reshape({shapes[0]});
  const Term y = g.input(1).reshape({shapes[1]});
  const Term dz = dy.reshape({shapes[2]});
  const bool tx = args.transposeX;
  const bool ty = args.transposeY;
  const bool tz = args.transposeResult;
  const Term ofX = tx ? product(y, ty, dz, !tz, args.alpha) : product(dz, tz, y, !ty, args.alpha);
  const Term ofY = ty ? product(dz, !tz, x, tx, args.alpha) : product(x, !tx, dz, tz, args.alpha);
  if (g.wants(0)) sumTo(ofX, x).reshape({g.input(0).sizes()}).output(0);
  if (g.wants(1)) sumTo(ofY, y).reshape({g.input(1).sizes()}).output(1);
}

void attention(Backward& g) {
  using enum ops::AttentionArgs::Input;
  const auto args = ops::AttentionArgs::from(g.args());
  Term scores = product(g.input(kQueries), false, g.input(kKeys), false, args.scale);
  if (g.optionalInput(kMask)) scores = scores + g.input(kMask);
  if (const Term condition = g.optionalInput(kCondition)) {
    scores = args.fillsWhere ? condition.choose(g.input(kFill), scores) : condition.choose(scores, g.input(kFill));
  }
  if (g.optionalInput(kLateMask)) scores = scores + g.input(kLateMask);
  Term weights = scores.apply<ops::softmax>();
  if (args.zeroesNanRows) weights = weights.apply<ops::isnan>().choose(weights.scalar(0), weights);
  g.through(product(weights, false, g.input(kValues), false));
}

void convolution(Backward& g) {
  using enum ops::ConvArgs::Input;
  auto args = ops::ConvArgs::from(g.op(), g.args());
  const Activation activation = std::exchange(args.activation, {});
  const Term dy = throughActivation(activation, g.dy(), g.result(), [&] {
    return g.input(kImage).applyAll(g.op(), 1, g.inputsFrom(kWeights), args.encode(g.op()))[0];
  });
  dy.output(kResidual);
  if (g.wants(kBias)) {
    const Term axes = dy.sizes().sizes().count();
    const Term pixels = args.channelsLast ? axes.slice(0, 0, -1) : dy.vector({0, axes.slice(0, 2)});
    dy.apply<ops::reduce_sum>({pixels}).reshape({g.input(kBias).sizes()}).output(kBias);
  }
  const std::vector<Term> inputs{g.input(kImage), g.input(kWeights)};
  if (g.wants(kWeights)) g.backwardOp(ops::conv_weight_gradient::kDef, dy, inputs).output(kWeights);
  if (g.wants(kImage)) g.backwardOp(ops::conv_input_gradient::kDef, dy, inputs).output(kImage);
}

void pool(Backward& g) { g.backwardOp(ops::pool_gradient::kDef, g.dy(), {g.input(0), g.result()}).output(); }
void resize(Backward& g) { g.backwardOp(ops::resize_gradient::kDef, g.dy(), g.inputsFrom(0)).output(); }
void softmax(Backward& g) { g.backwardOp(ops::softmax_gradient::kDef, g.dy(), {g.result()}).output(); }

void layerNorm(Backward& g) {
  using enum ops::LayerNormArgs::Input;
  const Term x = g.input(kX);
  const auto spread = [&](size_t i) {
    const Term parameter = g.input(i);
    if (!ops::LayerNormArgs::from(g.args()).channelsFirst) return parameter;
    return parameter.reshape({parameter.sizes(), x.sizes(2) * 0 + 1});
  };
  const auto outputParameter = [&](size_t i, Term gradient) {
    sumTo(gradient, spread(i)).reshape({g.input(i).sizes()}).castLike(g.input(i)).output(i);
  };
  if (g.wants(kBias)) outputParameter(kBias, g.dy());
  if (g.wants(kGain)) outputParameter(kGain, g.dy() * g.reapply(x, {}));
  const Term scaled = g.optionalInput(kGain) ? g.dy() * spread(kGain).castLike(x) : g.dy();
  g.backwardOp(ops::norm_gradient::kDef, scaled, {x}).output(kX);
}

void batchNorm(Backward& g) {
  using enum ops::BatchNormArgs::Input;
  const auto args = ops::BatchNormArgs::from(g.args());
  const Term x = g.input(kX);
  const Term axes = args.axes.empty() ? x.vector({-1}) : x.vector({args.axes.begin(), args.axes.end()});
  const Term shape = (x.sizes() * 0 + 1).apply<ops::scatter_upd>({axes, x.sizes().gather(axes)});
  const auto parameter = [&](size_t i) { return g.input(i).castLike(x).reshape({shape}); };
  Term scale = (parameter(kVariance) + args.epsilon).apply<ops::rsqrt>();
  if (args.hasGamma) scale = scale * parameter(args.gammaInput());
  const Term scaled = (x - parameter(kMean)) * scale;
  g.through(args.hasBeta ? scaled + parameter(args.betaInput()) : scaled);
}

void batchNormTraining(Backward& g) {
  using enum ops::BatchTrainingArgs::Output;
  for (size_t i = kRunningMean; i < kOutputs; ++i) {
    if (g.optionalDy(i)) throw unsupported("the statistics that this op gives have no gradient");
  }
  const auto args = ops::BatchTrainingArgs::from(g.args());
  std::vector<Term> inputs = g.inputsFrom(args.gammaInput());
  inputs.insert(inputs.begin(), {g.input(0), g.result(kOwnMean), g.result(kOwnVariance)});
  const std::vector<Term> gradients = g.dy().applyAll(ops::batchnorm_gradient::kDef, 3, inputs, g.args());
  const auto outputParameter = [&](size_t i, Term gradient) {
    gradient.castLike(g.input(i)).reshape({g.input(i).sizes()}).output(i);
  };
  gradients[0].output(0);
  if (args.hasGamma) outputParameter(args.gammaInput(), gradients[1]);
  if (args.hasBeta) outputParameter(args.betaInput(), gradients[2]);
}

void recurrent(Backward& g) {
  using enum ops::RecurrentArgs::Input;
  using G = ops::RecurrentGradient;
  std::vector<Term> inputs = g.inputsFrom(0);
  inputs.insert(inputs.begin(), {g.optionalDy(1), g.optionalDy(2)});
  const std::vector<Term> results =
      g.dy().applyAll(ops::recurrent_gradient::kDef, G::kOutputs, inputs, ops::backwardArgs(g.op(), g.args()));
  results[G::kX].output(kX);
  results[G::kHidden].output(kHidden);
  results[G::kCell].output(kCell);
  results[G::kPeepholes].output(kPeepholes);
  const Term sums = results[G::kSums];
  sums.reduce<ops::reduce_sum>({1}).squeeze({1}).output(kBias);
  if (&g.op() != &ops::gru_steps::kDef || ops::RecurrentArgs::from(g.args()).variant) {
    return product(sums, true, results[G::kStates], false).output(kWeights);
  }
  const Term gates = results[G::kStates].size(2) * 2;
  const Term ofCandidate = product(sums.slice(2, gates), true, results[G::kKept], false);
  product(sums.slice(2, 0, gates), true, results[G::kStates], false).concat({ofCandidate}, 1).output(kWeights);
}

// A rotation is undone by the opposite one.
void rotaryEmbedding(Backward& g) {
  for (const size_t i : {1, 2}) g.refuse(i, "its tables");
  g.reapply(g.dy(), {g.input(1), g.input(2).apply<ops::neg>()}).output();
}

constexpr GradientRule kRules[] = {
    {&ops::matmul::kDef, matmul},
    {&ops::attention::kDef, attention},
    {&ops::rotary_embedding::kDef, rotaryEmbedding},
    {&ops::conv1d::kDef, convolution},
    {&ops::conv2d::kDef, convolution},
    {&ops::conv3dnew::kDef, convolution},
    {&ops::depthwise_conv2d::kDef, convolution},
    {&ops::deconv1d::kDef, convolution},
    {&ops::deconv2d::kDef, convolution},
    {&ops::deconv3d::kDef, convolution},
    {&ops::maxpool1d::kDef, pool},
    {&ops::maxpool2d::kDef, pool},
    {&ops::maxpool3dnew::kDef, pool},
    {&ops::avgpool1d::kDef, pool},
    {&ops::avgpool2d::kDef, pool},
    {&ops::avgpool3dnew::kDef, pool},
    {&ops::pnormpool1d::kDef, pool},
    {&ops::pnormpool2d::kDef, pool},
    {&ops::pnormpool3d::kDef, pool},
    {&ops::resize::kDef, resize},
    {&ops::softmax::kDef, softmax},
    {&ops::log_softmax::kDef, softmax},
    {&ops::layer_norm::kDef, layerNorm},
    {&ops::rms_norm::kDef, layerNorm},
    {&ops::batchnorm::kDef, batchNorm},
    {&ops::batchnorm_training::kDef, batchNormTraining},
    {&ops::rnn_steps::kDef, recurrent},
    {&ops::gru_steps::kDef, recurrent},
    {&ops::lstm_steps::kDef, recurrent},
};

}  // namespace

GradientRules layerGradients() { return kRules; }

}  // namespace sd::graph
