#include <cmath>
#include <numbers>

#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

// Comparisons with NaN are false, so it passes through.
double clamp(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

}  // namespace

double activate(const Activation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  using enum Activation::Kind;
  switch (activation.kind) {
    case None: break;
    case Clamp: return clamp(x, alpha, beta);
    case LeakyRelu: return x < 0 ? alpha * x : x;
    case Sigmoid: return 1 / (1 + std::exp(-x));
    case Tanh: return std::tanh(x);
    case Swish: return x / (1 + std::exp(-x));
    case HardSigmoid: return clamp(alpha * x + beta, 0, 1);
    case HardSwish: return x * clamp(alpha * x + beta, 0, 1);
    case Gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case GeluTanh: return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  }
  return x;
}

}  // namespace sd::ops
