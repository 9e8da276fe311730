#include "formats/ncnn/functions.h"

#include <numbers>

#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

template <typename Op>
Term unary(Term x) {
  return x.apply<Op>();
}
template <typename Op>
Term binary(Term a, Term b) {
  return a.apply<Op>({b});
}
template <Term (*kFunction)(Term, Term)>
Term swapped(Term a, Term b) {
  return kFunction(b, a);
}

Term log10(Term x) { return x.apply<ops::log>() * std::numbers::log10e; }
Term truncate(Term x) { return (x < 0).choose(x.apply<ops::ceil>(), x.apply<ops::floor>()); }

// These two forms keep their precision near zero.
Term expm1(Term x) { return (x * 0.5).apply<ops::tanh>() * (x.apply<ops::exp>() + 1); }
Term log1p(Term x) {
  return (x.apply<ops::abs>() < 0.5).choose((x / (x + 2)).apply<ops::atanh>() * 2, (x + 1).apply<ops::log>());
}

Term atan2(Term y, Term x) {
  const Term angle = y.equals(y.scalar(0)).choose(y, y / x).apply<ops::atan>();
  const Term halfTurn = (y < 0).choose(y.scalar(-std::numbers::pi), y.scalar(std::numbers::pi));
  return (x < 0).choose(angle + halfTurn, angle);
}
Term logAddExp(Term a, Term b) { return a.max(b) + (a.min(b) - a.max(b)).apply<ops::softplus>(); }
Term floorDivide(Term a, Term b) { return (a / b).apply<ops::floor>(); }

// In f32, the product would lose the digits that remain.
Term remainder(Term a, Term b) {
  const Term x = a.cast(DataType::DOUBLE);
  const Term y = b.cast(DataType::DOUBLE);
  return (x - (x / y).apply<ops::round>() * y).cast(DataType::FLOAT32);
}

constexpr UnaryFunction kUnary[] = {
    {"abs", unary<ops::abs>},       {"neg", unary<ops::neg>},
    {"floor", unary<ops::floor>},   {"ceil", unary<ops::ceil>},
    {"square", unary<ops::square>}, {"sqrt", unary<ops::sqrt>},
    {"rsqrt", unary<ops::rsqrt>},   {"exp", unary<ops::exp>},
    {"log", unary<ops::log>},       {"sin", unary<ops::sin>},
    {"cos", unary<ops::cos>},       {"tan", unary<ops::tan>},
    {"asin", unary<ops::asin>},     {"acos", unary<ops::acos>},
    {"atan", unary<ops::atan>},     {"reciprocal", unary<ops::Reciprocal>},
    {"tanh", unary<ops::tanh>},     {"log10", log10},
    {"round", unary<ops::round>},   {"trunc", truncate},
    {"sign", unary<ops::sign>},     {"expm1", expm1},
    {"sinh", unary<ops::sinh>},     {"asinh", unary<ops::asinh>},
    {"cosh", unary<ops::cosh>},     {"acosh", unary<ops::acosh>},
    {"atanh", unary<ops::atanh>},   {"log1p", log1p},
};

constexpr BinaryFunction kBinary[] = {
    {"+", binary<ops::add>},
    {"-", binary<ops::subtract>},
    {"*", binary<ops::multiply>},
    {"/", binary<ops::divide>},
    {"max", binary<ops::maximum>},
    {"min", binary<ops::minimum>},
    {"pow", binary<ops::Pow>},
    {"", swapped<binary<ops::subtract>>},
    {"", swapped<binary<ops::divide>>},
    {"", swapped<binary<ops::Pow>>},
    {"atan2", atan2},
    {"", swapped<atan2>},
    {"fmod", binary<ops::fmod>},
    {"", swapped<binary<ops::fmod>>},
    {"logaddexp", logAddExp},
    {"//", floorDivide},
    {"", swapped<floorDivide>},
    {"remainder", remainder},
    {"", swapped<remainder>},
};

}  // namespace

std::span<const UnaryFunction> unaryFunctions() { return kUnary; }
std::span<const BinaryFunction> binaryFunctions() { return kBinary; }

Term mish(Term x) { return x * x.apply<ops::softplus>().apply<ops::tanh>(); }

Blob activated(const LayerReader& layer, const Blob& blob, int id) {
  enum Type { kNone, kRelu, kLeakyRelu, kClip, kSigmoid, kMish, kHardSwish, kTypes };
  const std::vector<float> arguments = layer.reals(id + 1);
  const auto first = [&](size_t count) -> ops::OpArgs {
    if (arguments.size() < count) throw badFile("its activation needs {} numbers in parameter {}", count, id + 1);
    return {.tArgs = {arguments.begin(), arguments.begin() + count}};
  };
  const Term x = blob.value;
  switch (layer.choice(id, kTypes)) {
    case kRelu: return {x.apply<ops::relu>(), blob.rank, blob.isBatched, false, true};
    case kLeakyRelu: return blob.like(x.apply<ops::lrelu>({}, first(1)));
    case kClip: return {x.apply<ops::clipbyvalue>({}, first(2)), blob.rank, blob.isBatched, false, arguments[0] >= 0};
    case kSigmoid: return blob.like(x.apply<ops::sigmoid>());
    case kMish: return blob.like(mish(x));
    case kHardSwish: return blob.like(x.apply<ops::hard_swish>({}, first(2)));
    default: return blob;
  }
}

}  // namespace sd::formats::ncnn
