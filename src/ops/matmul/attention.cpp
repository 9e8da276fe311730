#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/matmul.h"

namespace sd::ops {
namespace {

Shape leadingAxes(const Shape& shape) { return {shape.begin(), shape.size() > 2 ? shape.end() - 2 : shape.begin()}; }
int64_t rowsOf(const Shape& shape) { return shape[shape.size() - 2]; }

Shape matrices(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

TensorTypes infer(const OpCall& call) {
  const TensorDesc& q = floatInput(call, AttentionArgs::kQueries);
  const TensorDesc& k = inputOfType(call, AttentionArgs::kKeys, q.dtype);
  const TensorDesc& v = inputOfType(call, AttentionArgs::kValues, q.dtype);
  if (std::min({q.rank(), k.rank(), v.rank()}) < 2 || q.shape.back() != rowsOf(k.shape) ||
      k.shape.back() != rowsOf(v.shape)) {
    throw badShape("q, k and v must be [...,S,D], [...,D,T] and [...,T,E], not {}, {} and {}", q, k, v);
  }
  Shape batch = broadcastShapes(leadingAxes(q.shape), leadingAxes(k.shape));
  if (call.has(AttentionArgs::kMask)) {
    const Shape& mask = inputOfType(call, AttentionArgs::kMask, q.dtype).shape;
    batch = broadcastShapes(batch, leadingAxes(mask));
    checkBroadcastsTo(mask, matrices(batch, rowsOf(q.shape), k.shape.back()), "the mask");
  }
  const int64_t axis = AttentionArgs::from(call.args).softmaxAxis;
  if (axis != -1 && axis != static_cast<int64_t>(batch.size()) + 1) {
    throw unsupported("the softmax axis {} is not the last of {}", axis, batch.size() + 2);
  }
  return {{q.dtype, matrices(broadcastShapes(batch, leadingAxes(v.shape)), rowsOf(q.shape), v.shape.back())}};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const Shape& shape = arrays.outputs[0].shape();
  const Shape batch = leadingAxes(shape);
  const int64_t queries = rowsOf(shape);
  const int64_t width = shape.back();
  const int64_t depth = call.input(AttentionArgs::kQueries).shape.back();
  const int64_t keys = call.input(AttentionArgs::kKeys).shape.back();
  const auto read = [&](size_t input, int64_t rows, int64_t columns) {
    return valuesOf<double>(arrays.inputs[input], matrices(batch, rows, columns));
  };
  const std::vector<double> q = read(AttentionArgs::kQueries, queries, depth);
  const std::vector<double> k = read(AttentionArgs::kKeys, depth, keys);
  const std::vector<double> v = read(AttentionArgs::kValues, keys, width);
  const auto mask = call.has(AttentionArgs::kMask) ? read(AttentionArgs::kMask, queries, keys) : std::vector<double>();
  const double scale = AttentionArgs::from(call.args).scale;
  std::vector<double> result(elementCount(shape));
  std::vector<double> scores(keys);
  for (int64_t row = 0; keys > 0 && row < elementCount(batch) * queries; ++row) {
    const int64_t b = row / queries;
    for (int64_t t = 0; t < keys; ++t) {
      double sum = 0;
      for (int64_t d = 0; d < depth; ++d) sum += q[row * depth + d] * k[(b * depth + d) * keys + t];
      scores[t] = scale * sum + (mask.empty() ? 0 : mask[row * keys + t]);
      // A large mask swallows the score in the unfused f32 graph, which shows in a row that is masked throughout.
      if (call.input(0).dtype != DataType::DOUBLE) scores[t] = static_cast<float>(scores[t]);
    }
    softmaxRow(scores);
    for (int64_t t = 0; t < keys; ++t) {
      for (int64_t e = 0; e < width; ++e) result[row * width + e] += scores[t] * v[(b * keys + t) * width + e];
    }
  }
  storeValues(result, arrays.outputs[0]);
}

}  // namespace

const OpDef attention::kDef{
    .name = "attention",
    .summary = "q, k, v, mask?: softmax(scale q k + mask) v. T: scale",
    .minInputs = 3,
    .maxInputs = 4,
    .infer = infer,
    .reference = reference,
    .outputOrder = orderOfFirstInput,
};

}  // namespace sd::ops
