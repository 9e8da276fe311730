#include "formats/ncnn/functions.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

template <typename Op>
void applyToEach(LayerReader& layer, const ops::OpArgs& args) {
  layer.output(layer.input().mapped([&](Term x) { return x.apply<Op>({}, args); }));
}

template <typename Op>
void direct(LayerReader& layer) {
  applyToEach<Op>(layer, {});
}

template <typename Op>
void hardGate(LayerReader& layer) {
  applyToEach<Op>(layer, {.tArgs = {layer.real(0, 0.2F), layer.real(1, 0.5F)}});
}

Term scaled(const LayerReader& layer, Term x, float factor) { return factor == 1 ? x : x * layer.number(factor); }

void relu(LayerReader& layer) {
  if (layer.real(0) != 0) return applyToEach<ops::lrelu>(layer, {.tArgs = {layer.real(0)}});
  Blob result = layer.input().mapped([](Term x) { return x.apply<ops::relu>(); });
  result.isQuantized = layer.input().isQuantized;
  result.isNonNegative = true;
  layer.output(result);
}

void clip(LayerReader& layer) {
  constexpr float kHighest = std::numeric_limits<float>::max();
  const ops::OpArgs bounds{.tArgs = {layer.real(0, -kHighest), layer.real(1, kHighest)}};
  Blob result = layer.input().like(layer.input().value.apply<ops::clipbyvalue>({}, bounds));
  result.isNonNegative = bounds.tArgs[0] >= 0;
  layer.output(result);
}

void gelu(LayerReader& layer) { layer.flag(0) ? direct<ops::gelu_tanh>(layer) : direct<ops::gelu_erf>(layer); }
void elu(LayerReader& layer) { applyToEach<ops::elu>(layer, {.tArgs = {layer.real(0, 0.1F)}}); }
void mishLayer(LayerReader& layer) { layer.output(layer.input().like(mish(layer.input().value))); }
void dropout(LayerReader& layer) {
  layer.output(layer.input().like(scaled(layer, layer.input().value, layer.real(0, 1))));
}

void celu(LayerReader& layer) {
  const Term x = layer.input().value;
  const float alpha = layer.real(0, 1);
  layer.output(layer.input().like((x < 0).choose(((x / alpha).apply<ops::exp>() - 1) * alpha, x)));
}

void selu(LayerReader& layer) {
  const Term x = layer.input().value.apply<ops::elu>({}, {.tArgs = {layer.real(0, 1.67326324F)}});
  layer.output(layer.input().like(x * layer.real(1, 1.050700987F)));
}

void prelu(LayerReader& layer) {
  const Blob& x = layer.input();
  const NDArray slopes = layer.weights.raw({layer.count(0)}, {0.1F, 0.3F});
  if (slopes.lengthOf() == 1) return applyToEach<ops::lrelu>(layer, {.tArgs = {slopes.e<float>(0)}});
  layer.output(x.like(x.value.apply<ops::prelu>({x.perChannel(layer.constant(slopes))})));
}

void unaryOp(LayerReader& layer) {
  const UnaryFunction& function = unaryFunctions()[layer.choice(0, unaryFunctions().size())];
  layer.output(layer.input().like(function.apply(layer.input().value)));
}

// A blob of lower rank meets the other's outermost axes, but a vector of another length than axis 0 meets the last.
Term alignedTo(const Blob& blob, const Blob& other) {
  const Term x = blob.plain();
  const Term shape = other.value.sizes(other.isBatched ? 1 : 0);
  const Term zero = x.vector({0});
  const Term rank = x.sizes().sizes();
  const Term meetsLast = rank.equals(rank.scalar(1)) & x.size(0).apply<ops::not_equals>({shape.slice(0, 0, 1)});
  const Term missing = meetsLast.choose(zero, (shape.sizes() - rank).max(zero));
  return x.reshape({x.sizes(), x.vector({1, 1, 1}).slice(0, 0, missing)});
}

Blob combine(const Blob& a, const Blob& b, Term (*function)(Term, Term)) {
  if (a.rank == Blob::kAnyRank || b.rank == Blob::kAnyRank) return {function(alignedTo(a, b), alignedTo(b, a))};
  if (a.rank > b.rank) return a.like(function(a.value, alignedTo(b, a)));
  if (b.rank > a.rank) return b.like(function(alignedTo(a, b), b.value));
  const bool isBatched = a.isBatched || b.isBatched;
  return {isBatched ? function(a.batched(), b.batched()) : function(a.value, b.value), a.rank, isBatched};
}

void binaryOp(LayerReader& layer) {
  const auto function = binaryFunctions()[layer.choice(0, binaryFunctions().size())].apply;
  const Blob& a = layer.input();
  layer.output(layer.flag(1) ? a.like(function(a.value, layer.number(layer.real(2))))
                             : combine(a, layer.input(1), function));
}

void eltwise(LayerReader& layer) {
  enum Op { kProduct, kSum, kMax, kOps };
  const int64_t op = layer.choice(0, kOps);
  const std::vector<Blob>& inputs = layer.inputs();
  std::vector<float> factors = layer.reals(1);
  if (op != kSum || factors.empty()) factors.assign(inputs.size(), 1);
  if (factors.size() < inputs.size()) throw badFile("it has {} factors for {} inputs", factors.size(), inputs.size());
  Blob result = layer.input();
  for (const Blob& input : inputs) {
    result.rank = std::max(result.rank, input.rank);
    result.isBatched = result.isBatched || input.isBatched;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Term x = scaled(layer, result.isBatched ? inputs[i].batched() : inputs[i].value, factors[i]);
    const Term all = result.value;
    result = result.like(i == 0 ? x : op == kSum ? all + x : op == kProduct ? all * x : all.max(x));
  }
  layer.output(result);
}

void reduction(LayerReader& layer) {
  enum Op { kLogSum = 9, kLogSumExp = 10 };
  constexpr const ops::OpDef* kOps[] = {&ops::reduce_sum::kDef,  &ops::reduce_norm1::kDef, &ops::reduce_sqnorm::kDef,
                                        &ops::reduce_mean::kDef, &ops::reduce_max::kDef,   &ops::reduce_min::kDef,
                                        &ops::reduce_prod::kDef, &ops::reduce_norm1::kDef, &ops::reduce_norm2::kDef,
                                        &ops::reduce_sum::kDef,  &ops::reduce_sum::kDef};
  const int64_t op = layer.choice(0, std::size(kOps));
  const bool allAxes = layer.flag(1, true);
  ops::ReduceArgs args{.axes = layer.integers(3), .keepDims = layer.flag(4), .noopWithEmptyAxes = !allAxes};
  if (!args.axes.empty() && !layer.flag(5))
    throw unsupported("its axes have an obsolete meaning; convert the model anew");
  if (allAxes) args.axes.clear();

  Term x = layer.input().plain();
  x = (op == kLogSumExp ? x.apply<ops::exp>() : x).applyAll(*kOps[op], 1, {}, args.encode())[0];
  x = scaled(layer, op == kLogSum || op == kLogSumExp ? x.apply<ops::log>() : x, layer.real(2, 1));
  const int rank = layer.input().rank;
  if (args.keepDims) return layer.output({x, rank});
  const int left = allAxes ? 1 : std::max(rank - static_cast<int>(args.axes.size()), 1);
  layer.output({x.reshape({atLeastOneAxis(x.sizes())}), rank == Blob::kAnyRank && !allAxes ? rank : left});
}

constexpr Translator kTranslators[] = {
    {"AbsVal", direct<ops::abs>},
    {"BinaryOp", binaryOp},
    {"CELU", celu},
    {"Clip", clip},
    {"Dropout", dropout},
    {"ELU", elu},
    {"Eltwise", eltwise},
    {"Erf", direct<ops::erf>},
    {"GELU", gelu},
    {"HardSigmoid", hardGate<ops::hard_sigmoid>},
    {"HardSwish", hardGate<ops::hard_swish>},
    {"Mish", mishLayer},
    {"PReLU", prelu},
    {"ReLU", relu},
    {"Reduction", reduction},
    {"SELU", selu},
    {"Sigmoid", direct<ops::sigmoid>},
    {"Softplus", direct<ops::softplus>},
    {"Swish", direct<ops::swish>},
    {"TanH", direct<ops::tanh>},
    {"UnaryOp", unaryOp},
};

}  // namespace

std::span<const Translator> elementwiseTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
