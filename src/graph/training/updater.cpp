#include "graph/training/updater.h"

#include <cmath>

#include "execution/cpu_features.h"
#include "execution/thread_pool.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/training.h"

namespace sd::graph {

void checkOptimizer(const Optimizer& optimizer) {
  const auto check = [](std::string_view name, double value, double end) {
    if (value >= 0 && value < end) return;
    throw badArgument("{} must be at least 0 and below {}, not {}", name, end, value);
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  check("the optimiser's kind", static_cast<int>(optimizer.kind), static_cast<int>(Optimizer::Kind::AdamW) + 1);
  check("the learning rate", optimizer.learningRate, kInfinity);
  check("the momentum", optimizer.momentum, 1);
  check("beta 2", optimizer.beta2, 1);
  check("epsilon", optimizer.epsilon, kInfinity);
  check("the weight decay", optimizer.weightDecay, kInfinity);
  check("the largest gradient norm", optimizer.maxGradientNorm, kInfinity);
}

void Updater::add(const std::string& name, const NDArray& variable, const NDArray& gradient, const Optimizer& optimizer,
                  const ops::KernelOptions& options) {
  if (variable.dataType() != DataType::FLOAT32 && variable.dataType() != DataType::DOUBLE) {
    throw unsupported("'{}' holds {}, in which small updates vanish; only f32 and f64 can be trained", name,
                      variable.dataType());
  }
  Entry& entry = entries_.emplace_back(name, variable, gradient);
  const size_t moments = optimizer.kind >= Optimizer::Kind::Adam ? 2 : optimizer.momentum > 0 ? 1 : 0;
  const TensorDesc settings = TensorDesc::dense({DataType::DOUBLE, {sizeof(ops::OptimizerSettings) / sizeof(double)}});
  std::vector<ops::Operand> operands(3 + moments, {&variable.desc()});
  operands[ops::OptimizerSettings::kSettings] = {&settings};
  for (size_t i = 0; i < moments; ++i) entry.moments.push_back(variable.like());
  const ops::OpArgs args{.iArgs = {static_cast<int64_t>(optimizer.kind)}};
  const std::vector<TensorDesc> outputs(1 + moments, variable.desc());
  entry.kernel = ops::bindKernel({ops::optimizer_step::kDef, args, operands}, outputs, options).value_or(ops::Kernel());
  if (entry.kernel.scratchBytes > scratch_.lengthOf())
    scratch_ = NDArray::allocate({DataType::UINT8, {entry.kernel.scratchBytes}});
}

double Updater::checkedNorm(const ops::KernelOptions& options) const {
  double sum = 0;
  for (const Entry& entry : entries_) {
    const auto squares = ops::reduce_sqnorm().evaluate({&entry.gradient}, {}, options)[0].e<double>(0);
    if (!std::isfinite(squares)) {
      throw badArgument("the gradient of '{}' has a norm of {}; the variables stay as they were", entry.name, squares);
    }
    sum += squares;
  }
  return std::sqrt(sum);
}

void Updater::step(const Optimizer& optimizer, int64_t number, const ops::KernelOptions& options) {
  const double norm = checkedNorm(options);
  // The small number is PyTorch's.
  const double scale = optimizer.maxGradientNorm > 0 ? std::min(1.0, optimizer.maxGradientNorm / (norm + 1e-6)) : 1;
  ops::OptimizerSettings settings{optimizer.learningRate,     optimizer.momentum,    optimizer.beta2,
                                  optimizer.epsilon,          optimizer.weightDecay, scale,
                                  static_cast<double>(number)};
  const ThreadPool::Caller caller;
  const FlushDenormals flush;
  for (const Entry& entry : entries_) {
    SmallVector<std::byte*> inputs{entry.variable.buffer(), entry.gradient.buffer(),
                                   reinterpret_cast<std::byte*>(&settings)};
    SmallVector<std::byte*> outputs{entry.variable.buffer()};
    for (const NDArray& moment : entry.moments) {
      inputs.push_back(moment.buffer());
      outputs.push_back(moment.buffer());
    }
    entry.kernel.run({inputs.data(), outputs.data(), scratch_.buffer()});
  }
}

}  // namespace sd::graph
