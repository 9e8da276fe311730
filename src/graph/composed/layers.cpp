#include "graph/composed/composed.h"
#include "ops/common/rules.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/sampling.h"
#include "ops/declarable/scatter.h"
#include "ops/declarable/selection.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using ops::ConvArgs;
using ops::ResizeArgs;

Term linear(const Use& u) {
  return u[0].apply<ops::matmul>({u[1]}, ops::MatmulArgs{.transposeY = u.args.i(0, 0) == 1}.encode()) + u[2];
}

// An operand of a contraction, with its summed axes last and in the order given.
struct Contracted {
  Contracted(Term x, Term axes) {
    const Term rank = x.sizes().sizes();
    const Term ranks = rank.count().apply<ops::scatter_upd>({axes, rank + axes.sizes().count()});
    const Term order = ranks.applyAll(ops::top_k::kDef, 2, {rank}, ops::TopKArgs{.smallest = true}.encode())[1];
    const Term ordered = x.apply<ops::permute>({order});
    const Term split = rank - axes.sizes();
    kept = ordered.sizes().slice(0, 0, split);
    matrix = ordered.reshape({kept.product(), ordered.sizes().slice(0, split).product()});
  }

  Term kept;
  Term matrix;
};

Results tensorProduct(const Use& u) {
  const auto& all = u.args.iArgs;
  const int64_t count = ops::inRange(u.args.i(0), 0, (std::ssize(all) - 2) / 2, "the number of axes");
  if (std::ssize(all) != 2 * count + 2 || all[count + 1] != count) throw badArgument("{} are not two equal lists", all);
  const Contracted a(u[0], u.vector({all.begin() + 1, all.begin() + 1 + count}));
  const Contracted b(u[1], u.vector({all.begin() + 2 + count, all.end()}));
  return a.matrix.apply<ops::matmul>({b.matrix}, ops::MatmulArgs{.transposeY = true}.encode())
      .reshape({a.kept, b.kept});
}

// The results start as zeros, so the betas change nothing.
Results batchedProducts(const Use& u) {
  const auto isTransposed = [&](size_t i) { return u.args.i(i) == 1 || u.args.i(i) == 112; };
  if (u.count() % 2 != 0) throw badArgument("it needs as many right operands as left ones");
  const auto count = static_cast<int64_t>(u.count() / 2 - 1);
  const Term alphas = u[0].broadcastTo({count});
  Results products;
  for (int64_t i = 0; i < count; ++i) {
    const Term product =
        u[2 + i].apply<ops::matmul>({u[2 + count + i]}, ops::MatmulArgs{isTransposed(0), isTransposed(1)}.encode());
    products.push_back(product * alphas.at(0, i).castLike(product));
  }
  return products;
}

Term pointwise(Term x, Term w, Term bias, int64_t format, int64_t weightFormat) {
  return x.apply<ops::conv2d>({w, bias}, {.iArgs = {1, 1, 1, 1, 0, 0, 1, 1, 0, format, weightFormat}});
}

Results separable(const Use& u) {
  const NDArray* third = u.known(2);
  if (!u.optional(2) || (third != nullptr && third->rankOf() != 4)) {
    return u[0].apply<ops::depthwise_conv2d>(u.from(1), u.args);
  }
  return pointwise(u[0].apply<ops::depthwise_conv2d>({u[1]}, u.args), u[2], u.optional(3), u.args.i(9, 0),
                   u.args.i(10, 0));
}

// The whole transposed convolution, cut or padded to the shape.
Results convolutionInputGradient(const Use& u) {
  const ConvArgs given = ConvArgs::from(ops::conv2d::kDef, u.args);
  ConvArgs whole = given;
  whole.padding = ops::PaddingMode::Explicit;
  for (ops::WindowAxis& axis : whole.window) axis.padBefore = axis.padAfter = 0;
  const Term full = u[2].apply<ops::deconv2d>({u[1]}, whole.encode(ops::deconv2d::kDef));
  const int64_t first = given.channelsLast ? 1 : 2;
  const Term excess = full.sizes(first, first + 2) - u.integers(0).slice(0, first, first + 2);
  const Term before = given.padding == ops::PaddingMode::Explicit
                          ? u.vector({given.window[1].padBefore, given.window[2].padBefore})
                          : excess / 2;
  return full.pad(0 - before, before - excess, {first, first + 1});
}

Term resized(Term x, Term sizes, const ResizeArgs& args) {
  return x.apply<ops::resize>({{}, {}, sizes}, args.encode());
}

Results upsample(const Use& u, int64_t rank) {
  const int64_t first = u.args.i(rank, 0) != 0 ? 2 : 1;
  ResizeArgs args{.coordinates = ResizeArgs::Coordinates::TfNearest, .rounding = ResizeArgs::Rounding::Down};
  Term::Integers factors;
  for (int64_t i = 0; i < rank; ++i) {
    args.axes.push_back(first + i);
    factors.push_back(ops::inRange(u.args.i(i), 1, 1 << 14, "a factor"));
  }
  return resized(u[0], u[0].sizes(first, first + rank) * u.vector(factors), args);
}

Results resizeImage(const Use& u, ops::Interpolation mode) {
  using enum ResizeArgs::Coordinates;
  const bool corners = u.args.b(0, false);
  const auto centres = mode == ops::Interpolation::Nearest ? TfNearest : HalfPixel;
  return resized(u[0], u.integers(1),
                 {.mode = mode,
                  .coordinates = corners              ? AlignCorners
                                 : u.args.b(1, false) ? centres
                                                      : Asymmetric,
                  .rounding = corners ? ResizeArgs::Rounding::HalfUp : ResizeArgs::Rounding::Down,
                  .axes = {-3, -2}});
}

Results moveBlocks(const Use& u, bool toDepth) {
  const int64_t block = ops::inRange(u.args.i(0), 1, 1 << 14, "the block size");
  const bool channelsLast = u.args.i(1, 0) != 0;
  const Term x = channelsLast ? u[0] : u[0].permute({0, 2, 3, 1});
  const Term factors = u.vector({block, block});
  const Term area = toDepth ? x.sizes(1, 3) / factors : x.sizes(1, 3) * factors;
  const Term depth = toDepth ? x.size(3) * factors.product() : x.size(3) / factors.product();
  const Term blocks = toDepth ? x.reshape({x.size(0), area.slice(0, 0, 1), block, area.slice(0, 1), block, x.size(3)})
                              : x.reshape({x.sizes(0, 3), factors, depth});
  const Term y = blocks.permute({0, 1, 3, 2, 4, 5}).reshape({x.size(0), area, depth});
  return channelsLast ? y : y.permute({0, 3, 1, 2});
}

Results localResponse(const Use& u) {
  const int64_t radius = ops::inRange(u.args.i(0), 0, 256, "the radius");
  const Term squares = u[0].apply<ops::square>().pad(radius, radius, {-1});
  Term sum = squares.slice(-1, 2 * radius);
  for (int64_t i = 0; i < 2 * radius; ++i) sum = sum + squares.slice(-1, i, i - 2 * radius);
  return u[0] * (sum * u.args.t(1) + u.args.t(0)).apply<ops::Pow>({sum.scalar(-u.args.t(2))});
}

Results fusedBatchNorm(const Use& u) {
  const bool channelsFirst = u.args.i(0, 0) != 0;
  const ops::OpArgs args =
      ops::BatchNormArgs{.axes = {channelsFirst ? 1 : 3}, .epsilon = std::max(u.args.t(0, 0.001), 1.001e-5)}.encode();
  if (u.args.i(1, 0) == 0) {
    const Term zeros = u.call("zeros_as", {u[1]});
    return {u[0].apply<ops::batchnorm>({u[3], u[4], u[1], u[2]}, args), zeros, zeros};
  }
  const Term::Integers others = channelsFirst ? Term::Integers{0, 2, 3} : Term::Integers{0, 1, 2};
  const Term mean = u[0].apply<ops::reduce_mean>({}, {.iArgs = others});
  const auto variance = [&](bool corrected) {
    return u.call("var", {u[0]}, {.iArgs = others, .bArgs = {false, corrected}});
  };
  return {u[0].apply<ops::batchnorm>({mean, variance(false), u[1], u[2]}, args), mean, variance(true)};
}

// clang-format off
constexpr ComposedOp kOps[] = {
    {"xw_plus_b", "x, w, bias: x w + bias. I: transposeW = 0", 3, 3, [](const Use& u) -> Results { return linear(u); }},
    {"relu_layer", "x, w, bias: max(x w + bias, cutoff). T: cutoff = 0", 3, 3,
     [](const Use& u) -> Results { return linear(u).apply<ops::relu>({}, {.tArgs = u.args.tArgs}); }},
    {"biasadd", "x, bias: their sum along the last axis, or axis 1. B: channelsFirst = false", 2, 2,
     [](const Use& u) -> Results { return u[0] + (u.args.b(0, false) ? u[1].reshape({-1}).alongAxis(1, u[0]) : u[1]); }},
    {"tensormmul", "a, b: their products, summed over pairs of axes. I: the count of a's axes, those, the same for b",
     2, 2, tensorProduct},
    {"batched_gemm", "alphas, betas, left operands, right operands: each product. I: transposeA, transposeB", 4,
     kAnyNumber, batchedProducts},
    {"pointwise_conv2d", "x, w, bias?: convolution with a kernel of one cell. I: channelsLast, weightFormat", 2, 3,
     [](const Use& u) -> Results { return pointwise(u[0], u[1], u.optional(2), u.args.i(0, 0), u.args.i(1, 0)); }},
    {"sconv2d", "x, depthwise, pointwise?, bias?: depthwise_conv2d, and then pointwise_conv2d", 2, 4, separable},
    {"deconv2d_tf", "shape, w, x: the gradient of conv2d for an input of that shape", 3, 3, convolutionInputGradient},
    {"upsampling2d", "x: each cell repeated. I: factorH, factorW, channelsFirst", 1, 1,
     [](const Use& u) { return upsample(u, 2); }},
    {"upsampling3d", "x: each cell repeated. I: factorD, factorH, factorW, channelsFirst", 1, 1,
     [](const Use& u) { return upsample(u, 3); }},
    {"resize_bilinear", "x, sizes?: channels-last images resized. I: sizes. B: alignCorners, halfPixel", 1, 2,
     [](const Use& u) { return resizeImage(u, ops::Interpolation::Linear); }},
    {"resize_nearest_neighbor", "x, sizes?: channels-last images resized. I: sizes. B: alignCorners, halfPixel", 1, 2,
     [](const Use& u) { return resizeImage(u, ops::Interpolation::Nearest); }},
    {"space_to_depth", "x: blocks of cells moved into the channels. I: block, channelsLast", 1, 1,
     [](const Use& u) { return moveBlocks(u, true); }},
    {"depth_to_space", "x: channels moved into blocks of cells. I: block, channelsLast", 1, 1,
     [](const Use& u) { return moveBlocks(u, false); }},
    {"lrn", "x: local response normalisation along the last axis. T: bias, alpha, beta. I: radius", 1, 1, localResponse},
    {"fused_batch_norm",
     "x, scale, offset, mean?, variance?: y and the batch's statistics. I: channelsFirst, training. T: epsilon = 0.001",
     3, 5, fusedBatchNorm},
};
// clang-format on

}  // namespace

ComposedOps composedLayers() { return kOps; }

}  // namespace sd::graph
