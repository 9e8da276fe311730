#include "ops/fused/elementwise_chain.h"

#include "ops/common/rules.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "ops/reductions/reduced_shape.h"

namespace sd::ops {
namespace {

constexpr std::array<const OpDef*, 20> kOps{
    nullptr,        &add::kDef, &subtract::kDef, &multiply::kDef, &divide::kDef, &Pow::kDef,     &maximum::kDef,
    &minimum::kDef, &neg::kDef, &abs::kDef,      &square::kDef,   &sqrt::kDef,   &rsqrt::kDef,   &Reciprocal::kDef,
    &exp::kDef,     &log::kDef, &erf::kDef,      &sin::kDef,      &cos::kDef,    &softplus::kDef};

constexpr std::array<const OpDef*, 5> kSums{&reduce_sum::kDef, &reduce_mean::kDef, &reduce_norm1::kDef,
                                            &reduce_norm2::kDef, &reduce_sqnorm::kDef};

TensorTypes infer(const OpCall& call) {
  const DataType type = call.input(0).dtype == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT32;
  for (size_t i = 0; i < call.inputs.size(); ++i) inputOfType(call, i, type);
  std::optional<Shape> result;
  for (const ChainArgs::Step& step : ChainArgs::from(call.args).steps) {
    if (type == DataType::DOUBLE && step.activation.kind == Activation::Kind::Clamp) {
      throw unsupported("a step holds its limits in f32");
    }
    const auto shapeOf = [&](int operand) {
      return operand < ChainArgs::kMaxInputs ? call.input(operand).shape : result.value_or(Shape());
    };
    const Shape shape = broadcastShapes(shapeOf(step.operands[0]), shapeOf(step.operands[1]));
    if (result && shape != *result) throw unsupported("the steps' shapes differ: {} and {}", *result, shape);
    result = shape;
  }
  if (!result) throw badArgument("there are no steps");
  return {{type, *result}};
}

}  // namespace

bool ChainArgs::canChain(const OpDef& op) { return std::ranges::count(kOps, &op) > 0; }

ChainArgs ChainArgs::from(const OpArgs& args) {
  ChainArgs chain;
  const int64_t count = inRange(std::ssize(args.iArgs) / 4, 0, kMaxSteps, "the number of steps");
  for (int64_t s = 0; s < count; ++s) {
    const auto operand = [&](size_t i) {
      return static_cast<int>(inRange(args.i(i), 0, kMaxInputs + s - 1, "an operand"));
    };
    chain.steps.push_back({kOps[inRange(args.i(4 * s), 0, kOps.size() - 1, "a step's op")],
                           activationArgument(args, 4 * s + 1, 2 * s),
                           {operand(4 * s + 2), operand(4 * s + 3)}});
  }
  return chain;
}

OpArgs ChainArgs::encode() const {
  OpArgs args;
  for (const auto& [op, activation, operands] : steps) {
    const std::array<int64_t, 4> fields{std::ranges::find(kOps, op) - kOps.begin(),
                                        static_cast<int64_t>(activation.kind), operands[0], operands[1]};
    args.iArgs.append(fields.begin(), fields.end());
    args.tArgs.push_back(activation.alpha);
    args.tArgs.push_back(activation.beta);
  }
  return args;
}

const OpDef elementwise_chain::kDef{
    .name = "elementwise_chain",
    .summary = "f32 or f64 arrays: the result of several elementwise steps",
    .maxInputs = ChainArgs::kMaxInputs,
    .infer = infer,
    .outputOrder = orderOfWidestInput,
};

bool SummedChainArgs::canSum(const OpDef& op) { return std::ranges::count(kSums, &op) > 0; }

SummedChainArgs SummedChainArgs::from(const OpArgs& args) {
  const size_t first = args.iArgs.size() / 4 * 4;
  return {kSums.at(args.i(first)), {static_cast<uint32_t>(args.i(first + 1)), args.b(0, false)}};
}

OpArgs SummedChainArgs::encode(OpArgs chain) const {
  chain.iArgs.push_back(std::ranges::find(kSums, reduction) - kSums.begin());
  chain.iArgs.push_back(problem.axes);
  chain.bArgs = {problem.keepDims};
  return chain;
}

TensorDesc SummedChainArgs::termsOf(const OpCall& call) {
  const TensorType type = infer(call)[0];
  return TensorDesc::dense(type, orderOfWidestInput(call, type));
}

const OpDef summed_chain::kDef{
    .name = "summed_chain",
    .summary = "f32 or f64 arrays: the sum, mean or norm of the result of several elementwise steps",
    .maxInputs = ChainArgs::kMaxInputs,
    .infer =
        [](const OpCall& call) {
          const TensorType terms = infer(call)[0];
          return TensorTypes{{terms.dtype, reducedShape(terms.shape, SummedChainArgs::from(call.args).problem)}};
        },
};

}  // namespace sd::ops
