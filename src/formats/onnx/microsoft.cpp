#include "formats/onnx/attending.h"
#include "formats/onnx/block_quantization.h"
#include "formats/onnx/term.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

template <typename Op>
void biased(NodeReader& node) {
  const Term bias = optionalInput(node, 1);
  (bias ? input(node, 0) + bias : input(node, 0)).apply<Op>().output();
}

void quickGelu(NodeReader& node) { swish(input(node, 0), node.real("alpha", 1.702F)).output(); }

void fusedMatMul(NodeReader& node) {
  const auto operand = [&](size_t i, std::string_view rowsComeFirst) {
    constexpr int64_t kBatch = ops::RelabelArgs::kEllipsis;
    if (!node.flag(rowsComeFirst)) return input(node, i);
    return input(node, i).apply<ops::relabel>({}, ops::RelabelArgs{{0, kBatch, 1}, {kBatch, 0, 1}}.encode());
  };
  const ops::MatmulArgs args{
      .transposeX = node.flag("transA"), .transposeY = node.flag("transB"), .alpha = node.real("alpha", 1)};
  operand(0, "transBatchA").apply<ops::matmul>({operand(1, "transBatchB")}, args.encode()).output();
}

Term rotate(Term heads, Term cosines, Term sines, Term positions, bool interleaved) {
  return heads.apply<ops::rotary_embedding>({cosines.gather(positions), sines.gather(positions)},
                                            {.bArgs = {interleaved}});
}

void rotaryEmbedding(NodeReader& node) {
  node.require("is_packed_batching", 0);
  if (const float scale = node.real("scale", 1); scale != 1) throw unsupported("scale = {}", scale);
  const Term x = input(node, 0);
  const int64_t count = node.integer("num_heads", 0);
  const Term heads = count != 0 ? splitHeads(x, count) : x.apply<ops::split_heads>({input(node, 2).size(1) * 2});
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t i) { return rotated != 0 ? input(node, i).slice(1, 0, rotated / 2) : input(node, i); };
  // A single position is that of the first token.
  const Term given = input(node, 1);
  const Term positions = given + heads.size(1).count() * (given.apply<ops::size>() <= 1).castLike(given);
  mergeHeads(rotate(heads, table(2), table(3), positions, node.flag("interleaved")), x).output();
}

// The masks, the bias and the result of Attention and MultiHeadAttention.
void finishMasked(NodeReader& node, Attention& a, Term mask, Term bias, Term past) {
  a.scale = node.real("scale", 0);
  a.bias = bias;
  const double hidden = node.real("mask_filter_value", -10000);
  if (mask) {
    const Term counted = mask.apply<ops::key_mask>({a.scoreShape()});
    (bias ? a.secondBias : a.bias) = counted.choose(a.queries.scalar(0), a.queries.scalar(hidden));
  }
  if (node.flag("unidirectional")) a.visible = a.keyPositions() <= a.queryPositions(past ? past.size(-2) : past);
  const Term heads = a.result();
  heads.reshape({heads.sizes(0, 2), heads.sizes(2).product()}).output();
}

void attention(NodeReader& node) {
  node.require("do_rotary", 0);
  node.require("past_present_share_buffer", 0);
  node.dismiss("rotary_embedding_dim");
  const int64_t heads = node.integer("num_heads");
  const Term packed = input(node, 0).apply<ops::matmul>({input(node, 1), {}, optionalInput(node, 2)});
  const std::vector<Term> parts =
      node.integers("qkv_hidden_sizes").empty()
          ? packed.applyAll(ops::split::kDef, 3, {}, {.iArgs = {3, 2}})
          : packed.applyAll(ops::split_v::kDef, 3, {integersAttribute(node, "qkv_hidden_sizes")}, {.iArgs = {2}});
  Attention a{splitHeads(parts[0], heads), swapHeads(splitHeads(parts[1], heads)),
              swapHeads(splitHeads(parts[2], heads))};
  const Term past = optionalInput(node, 4);
  if (past) a.follow(past.at(0, 0), past.at(0, 1));
  if (node.wantsOutput(1)) a.keys.expand({0}).concat({a.values.expand({0})}, 0).output(1);
  finishMasked(node, a, optionalInput(node, 3), optionalInput(node, 5), past);
}

void multiHeadAttention(NodeReader& node) {
  const int64_t heads = node.integer("num_heads");
  // The last input that is given may pack the rest as [B,S,H,parts,D].
  const size_t given = !optionalInput(node, 1) ? 1 : !optionalInput(node, 2) ? 2 : 3;
  const Term bias = optionalInput(node, 3);
  Term parts[3];
  Term first = input(node, 0).vector({0});
  for (size_t i = 0; i < 3; ++i) {
    const bool packed = given < 3 && i + 1 >= given;
    parts[i] =
        packed ? input(node, given - 1).at(3, static_cast<int64_t>(i + 1 - given)) : splitHeads(input(node, i), heads);
    if (!bias) continue;
    const Term end = first + parts[i].sizes(2).product();
    parts[i] = parts[i] + bias.slice(0, first, end).reshape({parts[i].sizes(2)});
    first = end;
  }
  Attention a{parts[0], swapHeads(parts[1]), swapHeads(parts[2])};
  const Term past = optionalInput(node, 6);
  a.follow(past, optionalInput(node, 7));
  a.keys.output(1);
  a.values.output(2);
  finishMasked(node, a, optionalInput(node, 4), optionalInput(node, 5), past);
}

// The cache with room for `total` tokens, and with each new token at its position [B,S].
Term cached(Term past, Term heads, Term positions, Term total) {
  const Term news = swapHeads(heads);
  const Term room = past ? past.pad(0, total.max(past.size(2)) - past.size(2), {2})
                         : news.scalar(0).fill({news.sizes(0, 2), total, news.size(3)});
  return room.apply<ops::scatter_elements>({positions.expand({1, 3}).broadcastTo({news.sizes()}), news},
                                           {.iArgs = {2}});
}

void groupQueryAttention(NodeReader& node) {
  node.require("qk_output", 0);
  const int64_t heads = node.integer("num_heads");
  const int64_t keyHeads = node.integer("kv_num_heads");
  if (heads < 1 || keyHeads < 1 || heads > kMaxElements || heads % keyHeads != 0) {
    throw badFile("{} heads cannot share {} key heads", heads, keyHeads);
  }
  std::vector<Term> parts = optionalInput(node, 1)
                                ? std::vector{splitHeads(input(node, 0), heads), splitHeads(input(node, 1), keyHeads),
                                              splitHeads(input(node, 2), keyHeads)}
                                : splitHeads(input(node, 0), heads + 2 * keyHeads)
                                      .applyAll(ops::split_v::kDef, 3, {}, {.iArgs = {2, heads, keyHeads, keyHeads}});
  const Term tokens = parts[0].size(1);
  const Term lengths = input(node, 5).cast(DataType::INT64).reshape({-1}) + 1;
  const Term total = input(node, 6).cast(DataType::INT64).reshape({1});
  // A first prompt, which may be padded on the right, starts at 0.
  const Term offset = (lengths - tokens).max(tokens.scalar(0));
  const Term positions = offset.expand({1}) + tokens.count();
  const Term stated = optionalInput(node, 9);
  const bool interleaved = node.flag("rotary_interleaved");
  for (size_t i = 0; node.flag("do_rotary") && i < 2; ++i) {
    parts[i] = rotate(parts[i], input(node, 7), input(node, 8), stated ? stated : positions, interleaved);
  }
  const Term keys = cached(optionalInput(node, 3), parts[1], positions, total);
  const Term values = cached(optionalInput(node, 4), parts[2], positions, total);
  keys.output(1);
  values.output(2);

  Attention a{parts[0], keys.slice(2, 0, total), values.slice(2, 0, total), node.real("scale", 0),
              node.real("softcap", 0)};
  if (const Term bias = optionalInput(node, 10)) a.bias = bias.slice(3, 0, total);
  const Term query = a.queryPositions(offset);
  a.visible = a.keyPositions() <= query.min(lengths.reshape({-1, 1, 1, 1}) - 1);
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    a.visible = a.visible & (a.keyPositions() > query - query.vector({window}));
  }
  if (node.integer("smooth_softmax", 0) == 1) a.sink = keys.scalar(0);
  if (const Term sinks = optionalInput(node, 11)) a.sink = sinks.reshape({heads, 1, 1});
  mergeHeads(a.result(), input(node, 0)).output();
}

constexpr Translator kTranslators[] = {
    {"com.microsoft.Attention", attention},
    {"com.microsoft.BiasGelu", biased<ops::gelu_erf>},
    {"com.microsoft.FastGelu", biased<ops::gelu_tanh>},
    {"com.microsoft.FusedMatMul", fusedMatMul},
    {"com.microsoft.GatherBlockQuantized", gatherBlockQuantized},
    {"com.microsoft.Gelu", direct<ops::gelu_erf>},
    {"com.microsoft.GroupQueryAttention", groupQueryAttention},
    {"com.microsoft.MatMulNBits", matMulNBits},
    {"com.microsoft.MultiHeadAttention", multiHeadAttention},
    {"com.microsoft.QuickGelu", quickGelu},
    {"com.microsoft.RotaryEmbedding", rotaryEmbedding},
};

}  // namespace

std::span<const Translator> microsoftTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
