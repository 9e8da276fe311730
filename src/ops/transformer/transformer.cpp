#include "ops/declarable/transformer.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

const TensorDesc& headsInput(const OpCall& call, size_t i) {
  if (call.input(i).rank() != 4) throw badShape("input {} must be [B,S,H,D], not {}", i, call.input(i));
  return call.input(i);
}

TensorDesc splitHeads(const OpCall& call) {
  TensorDesc x = call.input(0);
  if (x.rank() == 4) return x.permuted({0, 2, 1, 3});
  const int64_t size = inputOrArgument(call, 1, 0);
  const int64_t heads = x.rank() == 3 && size > 0 ? x.shape[2] / size : call.args.i(0, 0);
  if (x.rank() != 3 || heads <= 0 || x.shape[2] % heads != 0) throw badShape("{} does not hold {} heads", x, heads);
  x.shape[2] /= heads;
  x.strides.insertAt(2, x.shape[2] * x.strides[2]);
  x.shape.insertAt(2, heads);
  return x;
}

TensorTypes inferMerge(const OpCall& call) {
  const TensorDesc& x = headsInput(call, 0);
  if (call.input(1).length() == 4) return {x.permuted({0, 2, 1, 3})};
  return {{x.dtype, {x.shape[0], x.shape[1], x.shape[2] * x.shape[3]}}};
}

std::optional<View> mergedView(const OpCall& call, const TensorType& output, int /*outputIndex*/) {
  const TensorDesc& x = call.input(0);
  const std::optional<TensorDesc> merged = output.rank() == 4 ? x.permuted({0, 2, 1, 3}) : x.reshaped(output.shape);
  return merged ? std::optional(View{merged->strides}) : std::nullopt;
}

TensorTypes inferMask(const OpCall& call) {
  Shape shape = call.input(0).shape;
  if (shape.empty()) throw badShape("a mask cannot be a scalar");
  shape.back() = inRange(inputOrArgument(call, 2, 0), shape.back(), kMaxElements, "the number of keys under the mask");
  return {{floatInput(call, 1).dtype, shape}};
}

void referenceMask(const OpCall& call, const ReferenceArrays& arrays) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  std::vector<double> mask = valuesOf<double>(arrays.inputs[0]);
  for (double& value : mask) value = call.input(0).dtype != DataType::BOOL ? value : value != 0 ? 0 : kNever;
  storeValues(mask, arrays.outputs[0].assign(kNever).slice(-1, 0, call.input(0).shape.back()));
}

TensorTypes inferKeyMask(const OpCall& call) {
  const Shape& mask = integerInput(call, 0).shape;
  const Shape scores = call.integers(1);
  checkShape(scores);
  if (scores.size() != 4) throw badShape("the scores must be [B,H,S,T], not {}", scores);
  const int64_t batch = scores[0];
  const int64_t keys = scores[3];
  if (mask == Shape{batch} || mask == Shape{2 * batch} || mask == Shape{batch, keys} || mask == Shape{1, keys}) {
    return {{DataType::BOOL, {mask.size() == 1 ? batch : mask[0], 1, 1, keys}}};
  }
  const bool square =
      mask.size() == 4 && mask == Shape{batch, 1, mask[3], mask[3]} && mask[3] >= keys && keys >= scores[2];
  if (square || mask == Shape{batch, scores[2], keys}) return {{DataType::BOOL, {batch, 1, scores[2], keys}}};
  throw badShape("a mask of shape {} does not suit scores of shape {}", mask, scores);
}

void referenceKeyMask(const OpCall& /*call*/, const ReferenceArrays& arrays) {
  const NDArray& mask = arrays.inputs[0];
  NDArray& result = arrays.outputs[0];
  const int64_t batch = result.sizeAt(0);
  const int64_t keys = result.sizeAt(3);
  if (mask.rankOf() == 4) {
    result.assign(mask.slice(2, keys - result.sizeAt(2), keys).slice(3, 0, keys));
  } else if (mask.rankOf() > 1) {
    result.assign(mask.reshape(result.shape()));
  } else {
    const std::vector<int64_t> bounds = valuesOf<int64_t>(mask);
    bool* flag = result.bufferAsT<bool>();
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t start = std::ssize(bounds) > batch ? bounds[batch + b] : 0;
      for (int64_t key = 0; key < keys; ++key) *flag++ = key >= start && key < bounds[b];
    }
  }
}

TensorTypes inferRotary(const OpCall& call) {
  const TensorDesc& x = headsInput(call, 0);
  const TensorDesc& cosines = inputOfType(call, 1, floatInput(call, 0).dtype);
  checkInputIs(call, 2, cosines, "the sines");
  const int64_t pairs =
      inRange(cosines.rank() == 0 ? 0 : cosines.shape.back(), 1, x.shape[3] / 2, "the number of pairs");
  checkBroadcastsTo(cosines.shape, {x.shape[0], x.shape[1], pairs}, "the cosines");
  return {x};
}

void referenceRotary(const OpCall& call, const ReferenceArrays& arrays) {
  const Shape& shape = call.input(0).shape;
  const int64_t pairs = call.input(1).shape.back();
  const std::vector<double> cosines = valuesOf<double>(arrays.inputs[1], Shape{shape[0], shape[1], pairs});
  const std::vector<double> sines = valuesOf<double>(arrays.inputs[2], Shape{shape[0], shape[1], pairs});
  std::vector<double> x = valuesOf<double>(arrays.inputs[0]);
  const bool interleaved = call.args.b(0, false);
  for (int64_t row = 0; row < std::ssize(x) / shape[3]; ++row) {
    for (int64_t i = 0; i < pairs; ++i) {
      double& a = x[row * shape[3] + (interleaved ? 2 * i : i)];
      double& b = x[row * shape[3] + (interleaved ? 2 * i + 1 : pairs + i)];
      const int64_t angle = row / shape[2] * pairs + i;
      std::tie(a, b) = std::pair(a * cosines[angle] - b * sines[angle], a * sines[angle] + b * cosines[angle]);
    }
  }
  storeValues(x, arrays.outputs[0]);
}

using enum LinearAttentionArgs::Input;

TensorTypes inferLinear(const OpCall& call) {
  const DataType type = floatInput(call, kQueries).dtype;
  const Shape& q = headsInput(call, kQueries).shape;
  const int64_t heads = headsInput(call, kKeys).shape[2];
  const int64_t width = headsInput(call, kValues).shape[3];
  if (heads == 0 || q[2] % heads != 0) throw badShape("{} query heads cannot share {} key heads", q[2], heads);
  checkInputIs(call, kKeys, {type, {q[0], q[1], heads, q[3]}}, "the keys");
  checkInputIs(call, kValues, {type, {q[0], q[1], heads, width}}, "the values");
  const TensorType state{call.has(kState) ? floatInput(call, kState).dtype : type, {q[0], heads, q[3], width}};
  checkInputIs(call, kState, state, "the state");
  if (call.has(kDecay)) checkBroadcastsTo(floatInput(call, kDecay).shape, call.input(kKeys).shape, "the decay");
  if (call.has(kBeta)) checkBroadcastsTo(floatInput(call, kBeta).shape, {q[0], q[1], heads, 1}, "beta");
  return {{type, {q[0], q[1], q[2], width}}, state};
}

void referenceLinear(const OpCall& call, const ReferenceArrays& arrays) {
  const Shape& shape = call.input(kKeys).shape;
  const int64_t heads = shape[2];
  const int64_t depth = shape[3];
  const int64_t width = call.input(kValues).shape[3];
  const int64_t group = call.input(kQueries).shape[2] / heads;
  const auto read = [&](size_t i, const Shape& full) {
    return call.has(i) ? valuesOf<double>(arrays.inputs[i], full) : std::vector<double>(elementCount(full));
  };
  const std::vector<double> q = valuesOf<double>(arrays.inputs[kQueries]);
  const std::vector<double> k = read(kKeys, shape);
  const std::vector<double> decay = read(kDecay, shape);
  const std::vector<double> beta = read(kBeta, {shape[0], shape[1], heads, 1});
  const std::vector<double> v = valuesOf<double>(arrays.inputs[kValues]);
  std::vector<double> states = read(kState, arrays.outputs[1].shape());
  std::vector<double> y(arrays.outputs[0].lengthOf());
  const double scale = LinearAttentionArgs::from(call).scale;
  for (int64_t row = 0; row < std::ssize(beta); ++row) {
    double* state = states.data() + (row / heads / shape[1] * heads + row % heads) * depth * width;
    const auto addProduct = [&](const double* vector, double factor, double* sums) {
      for (int64_t d = 0; d < depth; ++d) {
        for (int64_t e = 0; e < width; ++e) sums[e] += factor * vector[d] * state[d * width + e];
      }
    };
    for (int64_t d = 0; d < depth; ++d) {
      const double kept = std::exp(decay[row * depth + d]);
      for (int64_t e = 0; e < width; ++e) state[d * width + e] *= kept;
    }
    std::vector<double> news(v.begin() + row * width, v.begin() + (row + 1) * width);
    if (call.has(kBeta)) addProduct(k.data() + row * depth, -1, news.data());
    for (int64_t d = 0; d < depth; ++d) {
      const double factor = k[row * depth + d] * (call.has(kBeta) ? beta[row] : 1);
      for (int64_t e = 0; e < width; ++e) state[d * width + e] += factor * news[e];
    }
    for (int64_t i = row * group; i < (row + 1) * group; ++i)
      addProduct(q.data() + i * depth, scale, y.data() + i * width);
  }
  storeValues(y, arrays.outputs[0]);
  storeValues(states, arrays.outputs[1]);
}

}  // namespace

LinearAttentionArgs LinearAttentionArgs::from(const OpCall& call) {
  const double scale = call.args.t(0, 0);
  return {scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(call.input(kKeys).shape[3]))};
}

const OpDef split_heads::kDef{
    .name = "split_heads",
    .summary = "x, D?: [B,S,H D] or [B,H,S,D] as [B,S,H,D]. I: H",
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = [](const OpCall& call) { return TensorTypes{splitHeads(call)}; },
    .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{splitHeads(call).strides}); },
};

const OpDef merge_heads::kDef{
    .name = "merge_heads",
    .summary = "x, shape: undoes split_heads for an array of that shape",
    .minInputs = 2,
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferMerge,
    .view = mergedView,
};

const OpDef additive_mask::kDef{
    .name = "additive_mask",
    .summary = "mask, like, length: what a mask of bools or numbers adds to attention scores",
    .minInputs = 3,
    .maxInputs = 3,
    .shapeInputs = 0b100,
    .infer = inferMask,
    .reference = referenceMask,
};

const OpDef key_mask::kDef{
    .name = "key_mask",
    .summary = "mask, shape: which keys count in scores of that shape, from lengths or flags",
    .minInputs = 2,
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferKeyMask,
    .reference = referenceKeyMask,
};

const OpDef rotary_embedding::kDef{
    .name = "rotary_embedding",
    .summary = "x, cos, sin: each head's pairs of values, rotated. B: interleaved",
    .minInputs = 3,
    .maxInputs = 3,
    .infer = inferRotary,
    .reference = referenceRotary,
    .outputOrder = orderOfFirstInput,
};

const OpDef linear_attention::kDef{
    .name = "linear_attention",
    .summary = "q, k, v, state?, decay?, beta?: attention through a running state, and that state. T: scale",
    .minInputs = 3,
    .maxInputs = 6,
    .infer = inferLinear,
    .reference = referenceLinear,
};

}  // namespace sd::ops
