#include <cmath>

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
  for (size_t i = AttentionArgs::kMask; i < call.inputs.size(); ++i) {
    if (!call.has(i)) continue;
    const Shape& mask = inputOfType(call, i, i == AttentionArgs::kCondition ? DataType::BOOL : q.dtype).shape;
    batch = broadcastShapes(batch, leadingAxes(mask));
    checkBroadcastsTo(mask, matrices(batch, rowsOf(q.shape), k.shape.back()), "the mask");
  }
  if (call.has(AttentionArgs::kCondition) != call.has(AttentionArgs::kFill))
    throw badArgument("a condition and a fill go together");
  const AttentionArgs args = AttentionArgs::from(call.args);
  inputOfType(call, AttentionArgs::kQueries, args.type.value_or(q.dtype));
  const int64_t axis = args.softmaxAxis;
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
    if (!call.has(input)) return std::vector<double>();
    return valuesOf<double>(arrays.inputs[input], matrices(batch, rows, columns));
  };
  const std::vector<double> q = read(AttentionArgs::kQueries, queries, depth);
  const std::vector<double> k = read(AttentionArgs::kKeys, depth, keys);
  const std::vector<double> v = read(AttentionArgs::kValues, keys, width);
  const std::vector<double> mask = read(AttentionArgs::kMask, queries, keys);
  const std::vector<double> condition = read(AttentionArgs::kCondition, queries, keys);
  const std::vector<double> fill = read(AttentionArgs::kFill, queries, keys);
  const std::vector<double> lateMask = read(AttentionArgs::kLateMask, queries, keys);
  const AttentionArgs args = AttentionArgs::from(call.args);
  std::vector<double> result(elementCount(shape));
  std::vector<double> scores(keys);
  for (int64_t row = 0; keys > 0 && row < elementCount(batch) * queries; ++row) {
    const int64_t b = row / queries;
    for (int64_t t = 0; t < keys; ++t) {
      double sum = 0;
      for (int64_t d = 0; d < depth; ++d) sum += q[row * depth + d] * k[(b * depth + d) * keys + t];
      const int64_t i = row * keys + t;
      scores[t] = args.scale * sum + (mask.empty() ? 0 : mask[i]);
      if (!condition.empty() && (condition[i] != 0) == args.fillsWhere) scores[t] = fill[i];
      if (!lateMask.empty()) scores[t] += lateMask[i];
      // A large mask swallows the score in the unfused f32 graph, which shows in a row that is masked throughout.
      if (call.input(0).dtype != DataType::DOUBLE) scores[t] = static_cast<float>(scores[t]);
    }
    softmaxRow(scores);
    if (args.zeroesNanRows && std::isnan(scores[0])) scores.assign(keys, 0);
    for (int64_t t = 0; t < keys; ++t) {
      for (int64_t e = 0; e < width; ++e) result[row * width + e] += scores[t] * v[(b * keys + t) * width + e];
    }
  }
  storeValues(result, arrays.outputs[0]);
}

}  // namespace

AttentionArgs AttentionArgs::from(const OpArgs& args) {
  AttentionArgs result{args.t(0, 1), args.b(0, true), args.b(1, false), args.i(0, -1)};
  if (!args.dArgs.empty()) result.type = args.dArgs[0];
  return result;
}

OpArgs AttentionArgs::encode() const {
  OpArgs args{.iArgs = {softmaxAxis}, .tArgs = {scale}, .bArgs = {fillsWhere, zeroesNanRows}};
  if (type) args.dArgs = {*type};
  return args;
}

const OpDef attention::kDef{
    .name = "attention",
    .summary = "q, k, v, mask?, condition?, fill?, lateMask?: softmax(scale q k, masked) v. T: scale",
    .minInputs = 3,
    .maxInputs = 7,
    .infer = infer,
    .reference = reference,
    .outputOrder = orderOfFirstInput,
};

}  // namespace sd::ops
