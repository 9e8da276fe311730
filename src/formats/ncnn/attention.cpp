#include <cmath>

#include "formats/ncnn/quantization.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

struct Projection {
  NDArray stored;
  Term bias;
  Term weights;

  Term of(Term x) const {
    return x.apply<ops::matmul>({weights, {}, bias}, ops::MatmulArgs{.transposeY = true}.encode());
  }
};

// Of the queries, keys, values and result.
std::array<Projection, 4> readProjections(LayerReader& layer) {
  const int64_t width = layer.count(0);
  if (layer.count(2) % width != 0) throw badFile("{} weights do not suit a width of {}", layer.count(2), width);
  const int64_t features = layer.count(2) / width;
  const Shape shapes[] = {
      {width, features}, {width, layer.count(3, width)}, {width, layer.count(4, width)}, {features, width}};
  const bool isInt8 = usesInt8(layer);
  std::array<Projection, 4> projections;
  for (size_t i = 0; i < projections.size(); ++i) {
    projections[i].stored = layer.weights.tagged(shapes[i], spreadOfWeights(shapes[i][1]));
    projections[i].bias = layer.readVector(shapes[i][0], kShifts);
  }
  for (size_t i = 0; i < projections.size(); ++i) {
    const NDArray& stored = projections[i].stored;
    const float bound = spreadOfWeights(shapes[i][1]).high;
    projections[i].weights =
        isInt8 ? dequantizedWeights(layer, stored, readScales(layer, i < 3 ? width : 1, bound)) : layer.floats(stored);
  }
  return projections;
}

void multiHeadAttention(LayerReader& layer) {
  const int64_t width = layer.count(0);
  const int64_t heads = layer.count(1, 1);
  if (width % heads != 0) throw badFile("a width of {} does not divide into {} heads", width, heads);
  const int64_t depth = width / heads;
  const bool hasMask = layer.flag(5);
  const bool hasCache = layer.flag(7);
  const int64_t sources = std::ssize(layer.inputs()) - (hasMask ? 1 : 0) - (hasCache ? 2 : 0);
  if (sources < 1 || sources > 3) throw badFile("{} inputs do not suit its mask and its cache", layer.inputs().size());
  const std::array<Projection, 4> projections = readProjections(layer);

  // Each as [width, tokens], the form of the caches.
  std::array<Term, 3> parts;
  for (int64_t i = 0; i < 3; ++i) {
    const Blob& source = layer.input(std::min(i, sources - 1));
    const Term tokens = source.rank == 2 ? source.plain() : source.value.reshape({-1, source.value.size(-1)});
    parts[i] = projections[i].of(tokens).permute({1, 0});
    if (i == 0 || !hasCache) continue;
    // Attention to another sequence fills its cache once.
    const Term past = layer.input(layer.inputs().size() - 3 + i).plain();
    if (sources > 1)
      parts[i] = parts[i].slice(1, 0, (past.sizes().product() > 0).choose(past.vector({0}), parts[i].size(1)));
    parts[i] = past.concat({parts[i]}, 1);
  }
  const auto split = [&](Term x) { return x.reshape({heads, depth, -1}); };
  const ops::AttentionArgs args{.scale = layer.real(6, 1 / std::sqrt(static_cast<float>(depth)))};
  const Term mixed = split(parts[0]).permute({0, 2, 1}).apply<ops::attention>(
      {split(parts[1]), split(parts[2]).permute({0, 2, 1}), hasMask ? layer.input(sources).plain() : Term()},
      args.encode());
  layer.output({projections[3].of(mixed.permute({1, 0, 2}).reshape({-1, width})), 2});
  if (hasCache) layer.output({parts[1], 2});
  if (hasCache) layer.output({parts[2], 2});
}

void scaledDotProductAttention(LayerReader& layer) {
  const bool hasMask = layer.flag(5);
  const bool hasCache = layer.flag(7);
  const auto withPast = [&](size_t i) {
    const Term own = layer.input(i).plain();
    return hasCache ? layer.input(i + (hasMask ? 3 : 2)).plain().concat({own}, 1) : own;
  };
  const Term keys = withPast(1);
  const Term values = withPast(2);
  Term queries = layer.input().plain();
  if (layer.real(6) == 0) queries = queries * queries.size(2).cast(DataType::FLOAT32).apply<ops::rsqrt>();
  // As [groups, the heads that share their keys, tokens, any].
  const auto grouped = [&](Term x) { return x.reshape({keys.size(0), x.size(0) / keys.size(0), x.sizes(1)}); };
  const Term mask = hasMask ? grouped(layer.input(3).plain().broadcastTo({queries.sizes(0, 2), keys.size(1)})) : Term();
  const ops::AttentionArgs args{.scale = layer.real(6) == 0 ? 1 : layer.real(6)};
  const Term mixed = grouped(queries).apply<ops::attention>(
      {keys.permute({0, 2, 1}).expand({1}), values.expand({1}), mask}, args.encode());
  layer.output({mixed.reshape({queries.sizes(0, 2), values.size(2)}), 3});
  if (hasCache) layer.output({keys, 3});
  if (hasCache) layer.output({values, 3});
}

void rotaryEmbed(LayerReader& layer) {
  const Term x = layer.input().plain();
  const auto table = [&](size_t i) {
    const Term given = layer.input(i).value;
    return given.reshape({-1, given.size(-1)}).slice(0, 0, x.size(1)).slice(1, 0, x.size(2) / 2);
  };
  const Term rotated =
      x.permute({1, 0, 2}).expand({0}).apply<ops::rotary_embedding>({table(1), table(2)}, {.bArgs = {layer.flag(0)}});
  layer.output(imageBlob(rotated.permute({0, 2, 1, 3})));
}

constexpr Translator kTranslators[] = {
    {"MultiHeadAttention", multiHeadAttention},
    {"RotaryEmbed", rotaryEmbed},
    {"SDPA", scaledDotProductAttention},
};

}  // namespace

std::span<const Translator> attentionTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
