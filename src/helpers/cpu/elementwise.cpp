#include <cmath>
#include <cstring>

#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "helpers/cpu/simd/level_routines.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"
#include "ops/fused/levels.h"

namespace sd::cpu {
namespace {

constexpr Declined kNoRoutine{"no vector code for this type"};

BlockLoop loopOver(const BindContext& context, size_t inputs) {
  SmallVector<const TensorDesc*> arrays{&context.output()};
  for (size_t i = 0; i < inputs; ++i) arrays.push_back(&context.input(i));
  return BlockLoop(arrays);
}

// Has the output and the first `inputs` inputs copied where their rows don't suit the routines. With `gathers`, the
// loop itself reads inputs whose rows merely have gaps.
BlockLoop requireRows(BindContext& context, size_t inputs, bool gathers = false) {
  BlockLoop loop = loopOver(context, inputs);
  const auto suits = [&](size_t i, const TensorDesc& array) {
    const int64_t step = loop.layout().columnSteps[i];
    return step == 0 || step == sizeOf(array.dtype);
  };
  bool changed = !suits(0, context.output());
  if (changed) context.requireOutput(0, denseStrides(context.output().shape, context.output().memoryOrder()));
  for (size_t i = 0; i < inputs; ++i) {
    if (suits(i + 1, context.input(i)) || (gathers && loop.hasLongRowsIn(i + 1))) continue;
    const int64_t added = context.output().rank() - context.input(i).rank();
    AxisOrder order;
    for (const int64_t axis : context.output().memoryOrder()) {
      if (axis >= added) order.push_back(axis - added);
    }
    context.requireInput(i, denseStrides(context.input(i).shape, order));
    changed = true;
  }
  if (changed) loop = loopOver(context, inputs);
  for (size_t i = 0; gathers && i < inputs; ++i) {
    if (!suits(i + 1, context.input(i))) loop.gather(i + 1, sizeOf(context.input(i).dtype), context.isa());
  }
  return loop;
}

template <size_t kInputs>
Binding bindMap(BindContext& context, BlockRoutine* routine, int64_t grain, const Activation& activation = {}) {
  if (routine == nullptr) return kNoRoutine;
  BlockLoop loop = requireRows(context, kInputs, true);
  loop.schedule(routine, context.threads(), grain, activation);
  const auto run = [loop](const RunContext& arrays) {
    loop.run({arrays.outputs[0], arrays.inputs[0], kInputs > 1 ? arrays.inputs[1] : nullptr,
              kInputs > 2 ? arrays.inputs[2] : nullptr});
  };
  return Kernel{.name = "cpu/elementwise", .run = run, .inPlaceInputs = (1U << kInputs) - 1};
}

Binding bindPairwise(BindContext& context, Pairwise function) {
  const DataType type = context.input(1).dtype;
  BlockRoutine* routine = pairwiseRoutine(context.isa(), function, type);
  if (function == Pairwise::Select) return bindMap<3>(context, routine, kCheapGrain);
  if (context.input(0).dtype != type) return Declined{"the inputs' types differ"};
  const bool isCostly = function >= Pairwise::Power && function <= Pairwise::Atan2;
  return bindMap<2>(context, routine, isCostly ? kCostlyGrain : kCheapGrain);
}

// For a routine that takes one or two scalars after x: inputs 1 and 2 where they are given, and else `values`.
Binding bindWithScalars(BindContext& context, BlockRoutine* routine, int64_t grain, std::array<double, 2> values) {
  const ops::OpCall& call = context.call();
  const DataType type = call.input(0).dtype;
  if (routine == nullptr) return kNoRoutine;
  if ((call.has(1) && call.input(1).dtype != type) || (call.has(2) && call.input(2).dtype != type)) return kNoRoutine;
  std::array<uint64_t, 2> scalars{};
  for (size_t i = 0; i < 2; ++i) NDArray::borrow(&scalars[i], {{type, {}}, {}}).assign(values[i]);
  BlockLoop loop = requireRows(context, 1, true);
  loop.schedule(routine, context.threads(), grain);
  const auto run = [loop, scalars, bytes = sizeOf(type),
                    isGiven = std::array{call.has(1), call.has(2)}](const RunContext& arrays) {
    // Copies, since the output may be where an input lies.
    auto own = scalars;
    for (size_t i = 0; i < 2; ++i) {
      if (isGiven[i]) std::memcpy(&own[i], arrays.inputs[i + 1], bytes);
    }
    loop.run({arrays.outputs[0], arrays.inputs[0], reinterpret_cast<std::byte*>(own.data()),
              reinterpret_cast<std::byte*>(&own[1])});
  };
  return Kernel{.name = "cpu/elementwise", .run = run, .inPlaceInputs = 1};
}

Binding bindUnary(BindContext& context, Unary function) {
  const ops::OpCall& call = context.call();
  BlockRoutine* routine = unaryRoutine(context.isa(), function, call.input(0).dtype);
  if (function == Unary::Elu) return bindWithScalars(context, routine, kCostlyGrain, {call.args.t(0, 1)});
  const Activation activation = ops::asActivation(call.def, call.args).value_or(Activation());
  const bool cheap = function < Unary::Sqrt && activation.kind <= Activation::Kind::LeakyRelu;
  return bindMap<1>(context, routine, cheap ? kCheapGrain : kCostlyGrain, activation);
}

Binding bindClip(BindContext& context) {
  const ops::OpCall& call = context.call();
  const DataType type = call.input(0).dtype;
  if (!call.has(1) && !call.has(2) && type == DataType::FLOAT32) return bindUnary(context, Unary::Activate);
  return bindWithScalars(context, pairwiseRoutine(context.isa(), Pairwise::Clamp, type), kCheapGrain,
                         ops::limitArguments(call.def, call.args));
}

Binding bindCast(BindContext& context) {
  if (isNarrow(context.input(0).dtype) || isNarrow(context.output().dtype)) return kNoRoutine;
  return bindMap<1>(context, castRoutine(context.isa(), context.input(0).dtype, context.output().dtype), kCheapGrain);
}

Binding bindQuantizing(BindContext& context) {
  using enum ops::QuantizeArgs::Input;
  const auto args = ops::QuantizeArgs::from(context.call().args);
  BlockRoutine* routine = quantizingRoutine(context.isa(), context.input(kX).dtype, context.output().dtype);
  if (routine == nullptr || context.input(kScale).dtype != DataType::FLOAT32) return kNoRoutine;
  if (args.blockSize != 0) return Declined{"it has blocks"};
  const bool hasZero = context.call().has(kZero);
  requireRows(context, 1);
  const auto spread = [&](size_t i) {
    context.requireInput(i, denseStrides(context.input(i).shape));
    return args.spread(context.input(i), context.output().shape);
  };
  const TensorDesc scales = spread(kScale);
  const TensorDesc zeros = hasZero ? spread(kZero) : TensorDesc{{DataType::UINT8, {}}, {}};
  BlockLoop loop(std::array{&context.output(), &context.input(kX), &scales, &zeros});
  loop.schedule(routine, context.threads());
  return Kernel{
      "cpu/quantize", [loop, hasZero](const RunContext& arrays) {
        std::byte zero{};
        loop.run({arrays.outputs[0], arrays.inputs[kX], arrays.inputs[kScale], hasZero ? arrays.inputs[kZero] : &zero});
      }};
}

Binding bindLevelTable(BindContext& context) {
  context.requireInput(1, denseStrides(context.input(1).shape));
  BlockLoop loop = requireRows(context, 1);
  loop.schedule(levelTableRoutine(context.isa()), context.threads());
  const auto run = [loop](const RunContext& arrays) {
    loop.run({arrays.outputs[0], arrays.inputs[0], arrays.inputs[1]});
  };
  return Kernel{.name = "cpu/levels", .run = run, .inPlaceInputs = 1};
}

Binding bindLevelPair(BindContext& context) {
  const auto args = ops::CombineArgs::from(context.call().args);
  std::array<ByteGrid, 3> grids{};
  std::ranges::transform(args.grids, grids.begin(), [](const ops::CombineArgs::Grid& grid) {
    const uint8_t flip = grid.type == DataType::INT8 ? 128 : 0;
    return ByteGrid{grid.scale, static_cast<float>(grid.zero + flip), flip};
  });
  BlockLoop loop = requireRows(context, 2);
  loop.schedule(levelPairRoutine(context.isa(), args.multiplies), context.threads());
  const auto run = [loop, grids](const RunContext& arrays) {
    auto own = grids;
    loop.run({arrays.outputs[0], arrays.inputs[0], arrays.inputs[1], reinterpret_cast<std::byte*>(&own)});
  };
  return Kernel{.name = "cpu/levels", .run = run, .inPlaceInputs = 0b11};
}

// Folds the four parameters into a scale and a shift on each run.
template <typename T>
Binding bindBatchNormOf(BindContext& context) {
  const auto args = ops::BatchNormArgs::from(context.call().args);
  for (size_t i = 0; i < args.betaInput() + args.hasBeta; ++i) {
    if (context.input(i).dtype != dataTypeOf<T>()) return kNoRoutine;
    if (i > 0) context.requireInput(i, denseStrides(context.input(i).shape));
  }
  requireRows(context, 1);
  const TensorDesc folded = TensorDesc::dense({dataTypeOf<T>(), args.parameterShape(context.output().shape)});
  BlockLoop loop(std::array{&context.output(), &context.input(0), &folded, &folded});
  if (loop.layout().columnSteps[2] > int64_t{sizeof(T)}) return Declined{"the parameters lie across the rows"};
  loop.schedule(pairwiseRoutine(context.isa(), Pairwise::MultiplyAdd, dataTypeOf<T>()), context.threads());
  const auto run = [loop, args, length = folded.length()](const RunContext& arrays) {
    auto* scale = reinterpret_cast<T*>(arrays.scratch);
    T* shift = scale + length;
    for (int64_t i = 0; i < length; ++i) {
      const auto parameter = [&](size_t input) { return arrays.input<T>(input)[i]; };
      scale[i] = (args.hasGamma ? parameter(args.gammaInput()) : 1) /
                 std::sqrt(parameter(ops::BatchNormArgs::kVariance) + static_cast<T>(args.epsilon));
      shift[i] = (args.hasBeta ? parameter(args.betaInput()) : 0) - parameter(ops::BatchNormArgs::kMean) * scale[i];
    }
    loop.run({arrays.outputs[0], arrays.inputs[0], arrays.scratch, reinterpret_cast<std::byte*>(shift)});
  };
  return Kernel{.name = "cpu/batchnorm", .run = run, .scratchBytes = 2 * folded.bytes(), .inPlaceInputs = 1};
}

Binding bindBatchNorm(BindContext& context) {
  return context.input(0).dtype == DataType::DOUBLE ? bindBatchNormOf<double>(context)
                                                    : bindBatchNormOf<float>(context);
}

template <Pairwise kFunction>
Binding pairwise(BindContext& context) {
  return withNarrowTypes<+[](BindContext& wide) { return bindPairwise(wide, kFunction); }>(context);
}

template <Unary kFunction>
Binding unary(BindContext& context) {
  return withNarrowTypes<+[](BindContext& wide) { return bindUnary(wide, kFunction); }>(context);
}

}  // namespace

void addElementwiseKernels(KernelTable& table) {
  table.insert({
      {&ops::add::kDef, pairwise<Pairwise::Add>},
      {&ops::subtract::kDef, pairwise<Pairwise::Subtract>},
      {&ops::multiply::kDef, pairwise<Pairwise::Multiply>},
      {&ops::divide::kDef, pairwise<Pairwise::Divide>},
      {&ops::Pow::kDef, pairwise<Pairwise::Power>},
      {&ops::fmod::kDef, pairwise<Pairwise::Remainder>},
      {&ops::floormod::kDef, pairwise<Pairwise::FlooredRemainder>},
      {&ops::tf_atan2::kDef, pairwise<Pairwise::Atan2>},
      {&ops::maximum::kDef, pairwise<Pairwise::Maximum>},
      {&ops::minimum::kDef, pairwise<Pairwise::Minimum>},
      {&ops::prelu::kDef, pairwise<Pairwise::Prelu>},
      {&ops::equals::kDef, pairwise<Pairwise::Equal>},
      {&ops::not_equals::kDef, pairwise<Pairwise::NotEqual>},
      {&ops::less::kDef, pairwise<Pairwise::Less>},
      {&ops::less_equal::kDef, pairwise<Pairwise::LessEqual>},
      {&ops::greater::kDef, pairwise<Pairwise::Greater>},
      {&ops::greater_equal::kDef, pairwise<Pairwise::GreaterEqual>},
      {&ops::boolean_and::kDef, pairwise<Pairwise::And>},
      {&ops::boolean_or::kDef, pairwise<Pairwise::Or>},
      {&ops::boolean_xor::kDef, pairwise<Pairwise::Xor>},
      {&ops::bitwise_and::kDef, pairwise<Pairwise::BitAnd>},
      {&ops::bitwise_or::kDef, pairwise<Pairwise::BitOr>},
      {&ops::bitwise_xor::kDef, pairwise<Pairwise::BitXor>},
      {&ops::select::kDef, pairwise<Pairwise::Select>},
      {&ops::neg::kDef, unary<Unary::Negate>},
      {&ops::abs::kDef, unary<Unary::Abs>},
      {&ops::square::kDef, unary<Unary::Square>},
      {&ops::sign::kDef, unary<Unary::Sign>},
      {&ops::isnan::kDef, unary<Unary::IsNan>},
      {&ops::bool_not::kDef, unary<Unary::Not>},
      {&ops::floor::kDef, unary<Unary::Floor>},
      {&ops::ceil::kDef, unary<Unary::Ceil>},
      {&ops::round::kDef, unary<Unary::Round>},
      {&ops::sqrt::kDef, unary<Unary::Sqrt>},
      {&ops::rsqrt::kDef, unary<Unary::Rsqrt>},
      {&ops::Reciprocal::kDef, unary<Unary::Reciprocal>},
      {&ops::exp::kDef, unary<Unary::Exp>},
      {&ops::log::kDef, unary<Unary::Log>},
      {&ops::erf::kDef, unary<Unary::Erf>},
      {&ops::sin::kDef, unary<Unary::Sin>},
      {&ops::cos::kDef, unary<Unary::Cos>},
      {&ops::tan::kDef, unary<Unary::Tan>},
      {&ops::asin::kDef, unary<Unary::Asin>},
      {&ops::acos::kDef, unary<Unary::Acos>},
      {&ops::atan::kDef, unary<Unary::Atan>},
      {&ops::sinh::kDef, unary<Unary::Sinh>},
      {&ops::cosh::kDef, unary<Unary::Cosh>},
      {&ops::asinh::kDef, unary<Unary::Asinh>},
      {&ops::acosh::kDef, unary<Unary::Acosh>},
      {&ops::atanh::kDef, unary<Unary::Atanh>},
      {&ops::isinf::kDef, unary<Unary::IsInf>},
      {&ops::isfinite::kDef, unary<Unary::IsFinite>},
      {&ops::log1p::kDef, unary<Unary::Log1p>},
      {&ops::expm1::kDef, unary<Unary::Expm1>},
      {&ops::softplus::kDef, unary<Unary::Softplus>},
      {&ops::elu::kDef, unary<Unary::Elu>},
      {&ops::clipbyvalue::kDef, withNarrowTypes<bindClip>},
      {&ops::relu::kDef, withNarrowTypes<bindClip>},
      {&ops::relu6::kDef, withNarrowTypes<bindClip>},
      {&ops::cast::kDef, bindCast},
      {&ops::cast_like::kDef, bindCast},
      {&ops::quantize_linear::kDef, bindQuantizing},
      {&ops::dequantize_linear::kDef, bindQuantizing},
      {&ops::map_levels::kDef, bindLevelTable},
      {&ops::combine_levels::kDef, bindLevelPair},
      {&ops::batchnorm::kDef, withNarrowTypes<bindBatchNorm>},
  });
  for (const ops::OpDef* op :
       {&ops::lrelu::kDef, &ops::sigmoid::kDef, &ops::tanh::kDef, &ops::swish::kDef, &ops::hard_sigmoid::kDef,
        &ops::hard_swish::kDef, &ops::gelu_erf::kDef, &ops::gelu_tanh::kDef}) {
    table[op] = unary<Unary::Activate>;
  }
}

}  // namespace sd::cpu
