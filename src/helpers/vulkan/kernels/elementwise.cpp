#include "helpers/vulkan/builder.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/quantized.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"
#include "ops/fused/elementwise_chain.h"

namespace sd::vulkan {
namespace {

// As in shaders/elementwise.comp. Trigonometry is missing because Vulkan promises only 11 bits of it.
enum class Function {
  Identity,
  Add = 10,
  Subtract,
  Multiply,
  Divide,
  Power,
  Maximum,
  Minimum,
  Prelu,
  Equal,
  Unequal,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  Select,
  Negate,
  Absolute,
  Square,
  Floor,
  Ceiling,
  Round,
  Root,
  InverseRoot,
  Reciprocal,
  Exp,
  Log,
  Erf,
  Softplus,
  Elu,
  IsNan,
  Shift,
  NearestQuotient
};

const std::unordered_map<const ops::OpDef*, Function>& functions() {
  using enum Function;
  static const std::unordered_map<const ops::OpDef*, Function> kFunctions{
      {&ops::add::kDef, Add},           {&ops::subtract::kDef, Subtract},
      {&ops::multiply::kDef, Multiply}, {&ops::divide::kDef, Divide},
      {&ops::Pow::kDef, Power},         {&ops::maximum::kDef, Maximum},
      {&ops::minimum::kDef, Minimum},   {&ops::prelu::kDef, Prelu},
      {&ops::equals::kDef, Equal},      {&ops::not_equals::kDef, Unequal},
      {&ops::less::kDef, Less},         {&ops::less_equal::kDef, LessOrEqual},
      {&ops::greater::kDef, Greater},   {&ops::greater_equal::kDef, GreaterOrEqual},
      {&ops::select::kDef, Select},     {&ops::neg::kDef, Negate},
      {&ops::abs::kDef, Absolute},      {&ops::square::kDef, Square},
      {&ops::floor::kDef, Floor},       {&ops::ceil::kDef, Ceiling},
      {&ops::round::kDef, Round},       {&ops::sqrt::kDef, Root},
      {&ops::rsqrt::kDef, InverseRoot}, {&ops::Reciprocal::kDef, Reciprocal},
      {&ops::exp::kDef, Exp},           {&ops::log::kDef, Log},
      {&ops::erf::kDef, Erf},           {&ops::softplus::kDef, Softplus},
      {&ops::elu::kDef, Elu},           {&ops::isnan::kDef, IsNan}};
  return kFunctions;
}

Function functionOf(const ops::OpDef& op) {
  const auto found = functions().find(&op);
  if (found == functions().end()) decline("no kernel for one of the steps");
  return found->second;
}

// A value is an input's number, or what a step returned.
class Steps {
 public:
  explicit Steps(Builder& builder) : builder_(builder), operands_{builder.output()} {}

  int input(const Array& array) {
    if (array) operands_[inputCount_ + 1] = array.viewed(array.broadcastTo(operands_[0].shape));
    return inputCount_++;
  }
  int apply(Function function, int x, int y = 0, int z = 0, double alpha = 0, double beta = 0) {
    steps_.push_back({static_cast<int>(function) | x << 8 | y << 16 | z << 24, alpha, beta});
    return ops::ChainArgs::kMaxInputs + static_cast<int>(steps_.size()) - 1;
  }
  int activate(const Activation& activation, int x) {
    return apply(static_cast<Function>(activation.kind), x, 0, 0, activation.alpha, activation.beta);
  }

  /// A result of bytes holds bools, unless `givesIntegers`.
  std::string_view finish(bool givesIntegers = false) {
    Parameters parameters;
    parameters.add(steps_.size(), givesIntegers);
    for (const Step& step : steps_) parameters.add(step.code, step.alpha, step.beta);
    mergeAlongResult(operands_);
    builder_.dispatch("elementwise", operands_, Grid::ofQuads(operands_[0]), parameters);
    return "vulkan/elementwise";
  }

 private:
  struct Step {
    int code;
    double alpha;
    double beta;
  };

  Builder& builder_;
  Operands operands_;
  int inputCount_ = 0;
  std::vector<Step> steps_;
};

std::string_view bindFunction(Builder& builder) {
  const ops::OpCall& call = builder.call();
  const Function function = functionOf(call.def);
  Steps steps(builder);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    steps.input(function == Function::Select && i == 0 ? builder.input(i) : builder.floatInput(i));
  }
  steps.apply(function, 0, 1, 2, function == Function::Elu ? call.args.t(0, 1) : 0);
  return steps.finish();
}

std::string_view bindActivation(Builder& builder) {
  const ops::OpCall& call = builder.call();
  Activation activation = ops::asActivation(call.def, call.args).value_or(Activation());
  Steps steps(builder);
  int x = steps.input(builder.floatInput(0));
  // Inputs override the limits of clipbyvalue, and the upper limit comes last.
  const auto limit = [&](size_t i) { return steps.input(builder.reshaped(builder.floatInput(i), {})); };
  if (call.has(1)) {
    x = steps.apply(Function::Maximum, x, limit(1));
    activation.alpha = -std::numeric_limits<float>::infinity();
  }
  if (call.has(2)) activation.beta = std::numeric_limits<float>::infinity();
  x = steps.activate(activation, x);
  if (call.has(2)) steps.apply(Function::Minimum, x, limit(2));
  return steps.finish();
}

std::string_view bindCast(Builder& builder) {
  using enum DataType;
  if (builder.output().dtype != BOOL) builder.floatOutput();
  const Array x = builder.input(0);
  if (std::ranges::count(std::array{FLOAT32, HALF, BOOL, UINT8, INT8, INT32, INT64}, x.dtype) == 0) {
    decline("no shader takes this type");
  }
  Steps steps(builder);
  steps.apply(Function::Identity, steps.input(x));
  return steps.finish();
}

std::string_view bindChain(Builder& builder) {
  Steps steps(builder);
  for (size_t i = 0; i < builder.call().inputs.size(); ++i) steps.input(builder.floatInput(i));
  for (const auto& [op, activation, operands] : ops::ChainArgs::from(builder.call().args).steps) {
    op != nullptr ? steps.apply(functionOf(*op), operands[0], operands[1]) : steps.activate(activation, operands[0]);
  }
  return steps.finish();
}

std::string_view bindBatchNorm(Builder& builder) {
  using ops::BatchNormArgs;
  const BatchNormArgs args = BatchNormArgs::from(builder.call().args);
  Steps steps(builder);
  int x = steps.input(builder.floatInput(BatchNormArgs::kX));
  const auto parameter = [&](size_t i) {
    return steps.input(builder.reshaped(builder.floatInput(i), args.parameterShape(builder.output().shape)));
  };
  x = steps.apply(Function::Subtract, x, parameter(BatchNormArgs::kMean));
  const int variance = steps.apply(Function::Shift, parameter(BatchNormArgs::kVariance), 0, 0, args.epsilon);
  x = steps.apply(Function::Multiply, x, steps.apply(Function::InverseRoot, variance));
  if (args.hasGamma) x = steps.apply(Function::Multiply, x, parameter(args.gammaInput()));
  if (args.hasBeta) steps.apply(Function::Add, x, parameter(args.betaInput()));
  return steps.finish();
}

// A zero point that is left out reads as 0.
std::string_view bindQuantization(Builder& builder) {
  using ops::QuantizeArgs;
  const QuantizeArgs args = QuantizeArgs::from(builder.call().args);
  const bool quantizes = &builder.call().def == &ops::quantize_linear::kDef;
  const Array x = quantizes ? builder.floatInput(QuantizeArgs::kX) : builder.input(QuantizeArgs::kX);
  const DataType bytes = (quantizes ? builder.output() : x).dtype;
  if (args.blockSize != 0 || (bytes != DataType::INT8 && bytes != DataType::UINT8)) {
    decline("it is not of i8 or u8, or has blocks");
  }
  if (!quantizes) builder.floatOutput();
  const auto spread = [&](const Array& array) { return array ? array.viewed(args.spread(array, x.shape)) : array; };
  Steps steps(builder);
  int value = steps.input(x);
  const int scale = steps.input(spread(builder.floatInput(QuantizeArgs::kScale)));
  const int zero = steps.input(spread(builder.input(QuantizeArgs::kZero)));
  if (quantizes) {
    const float lowest = bytes == DataType::INT8 ? -128 : 0;
    value = steps.apply(Function::Add, steps.apply(Function::NearestQuotient, value, scale), zero);
    steps.activate(Activation::clamp(lowest, lowest + 255), value);
  } else {
    steps.apply(Function::Multiply, steps.apply(Function::Subtract, value, zero), scale);
  }
  return steps.finish(/*givesIntegers=*/quantizes);
}

}  // namespace

void addElementwiseKernels(KernelTable& table) {
  for (const auto& [op, function] : functions()) table[op] = bindFunction;
  for (const ops::OpDef* op : {&ops::relu::kDef, &ops::relu6::kDef, &ops::clipbyvalue::kDef, &ops::lrelu::kDef,
                               &ops::sigmoid::kDef, &ops::tanh::kDef, &ops::swish::kDef, &ops::hard_sigmoid::kDef,
                               &ops::hard_swish::kDef, &ops::gelu_erf::kDef, &ops::gelu_tanh::kDef}) {
    table[op] = bindActivation;
  }
  table[&ops::cast::kDef] = table[&ops::cast_like::kDef] = bindCast;
  table[&ops::elementwise_chain::kDef] = bindChain;
  table[&ops::quantize_linear::kDef] = table[&ops::dequantize_linear::kDef] = bindQuantization;
  table[&ops::batchnorm::kDef] = bindBatchNorm;
}

}  // namespace sd::vulkan
