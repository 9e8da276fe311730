// Backpropagation through time, in plain form.

#include "ops/declarable/recurrent.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/backward.h"

namespace sd::ops {
namespace {

using enum RecurrentArgs::Input;
using Values = std::vector<double>;
using G = RecurrentGradient;

constexpr size_t forwardInput(size_t input) { return G::kForward + input; }

double slopeOf(const GateFunction& function, double x) {
  const double y = function(x);
  using enum GateFunction::Kind;
  switch (function.kind) {
    case Tanh: return 1 - y * y;
    case Relu: return x > 0 ? 1 : 0;
    case Sigmoid: return y * (1 - y);
    case Affine: return function.alpha;
    case LeakyRelu: return x > 0 ? 1 : function.alpha;
    case ThresholdedRelu: return x > function.alpha ? 1 : 0;
    case ScaledTanh: return function.alpha * function.beta * (1 - std::pow(std::tanh(function.beta * x), 2));
    case HardSigmoid: return y > 0 && y < 1 ? function.alpha : 0;
    case Elu: return x > 0 ? 1 : y + function.alpha;
    case Softsign: return std::pow(1 + std::abs(x), -2);
    case Softplus: break;
  }
  return 1 / (1 + std::exp(-x));
}

struct Gate {
  double value = 0;
  double slope = 0;
};

// One step of one sequence. It keeps what going back needs.
struct Step {
  const RecurrentProblem& p;
  const double* weights;
  const double* bias;
  const double* peepholes;
  const GateFunction* functions;
  /// Before the step.
  Values h;
  Values c;
  std::vector<Gate> gates;
  /// A GRU's reset state and its candidate's product, or an LSTM's new cell.
  Values kept;
  Values inner;

  double product(int64_t row, const Values& state) const {
    return std::inner_product(state.begin(), state.end(), weights + row * p.units, bias[row]);
  }

  void forward(const double* x, Values& nextH, Values& nextC) {
    const int64_t n = p.units;
    gates.resize(p.gates * n);
    kept.resize(n);
    inner.resize(n);
    const auto open = [&](int64_t row, int function, double sum) {
      sum += x[row];
      const double clipped = p.clip > 0 && !p.clipsCell ? std::clamp(sum, -p.clip, p.clip) : sum;
      gates[row] = {functions[function](clipped), clipped == sum ? slopeOf(functions[function], sum) : 0};
      return gates[row].value;
    };
    const auto gate = [&](int64_t row, int function = 0, double extra = 0) {
      return open(row, function, product(row, h) + extra);
    };
    for (int64_t u = 0; p.gates == 3 && u < n; ++u) kept[u] = h[u] * gate(n + u);
    for (int64_t u = 0; u < n; ++u) {
      if (p.gates == 1) {
        nextH[u] = gate(u);
      } else if (p.gates == 3) {
        const double update = gate(u);
        inner[u] = product(2 * n + u, p.variant ? h : kept);
        nextH[u] = (1 - update) * open(2 * n + u, 1, inner[u] * (p.variant ? gates[n + u].value : 1)) + update * h[u];
      } else {
        const double input = gate(u, 0, peepholes[u] * c[u]);
        if (p.variant) gates[2 * n + u] = {1 - input, 0};
        const double forget = p.variant ? 1 - input : gate(2 * n + u, 0, peepholes[2 * n + u] * c[u]);
        nextC[u] = inner[u] = forget * c[u] + input * gate(3 * n + u, 1);
        if (p.clip > 0 && p.clipsCell) nextC[u] = inner[u] = std::clamp(inner[u], -p.clip, p.clip);
        nextH[u] = gate(n + u, 0, peepholes[n + u] * inner[u]) * functions[2](inner[u]);
      }
    }
  }

  // dh and dc go from after the step to before it.
  void backward(double* dh, double* dc, double* dx, double* dSums, double* dPeepholes) const {
    const int64_t n = p.units;
    for (int64_t u = 0; u < n; ++u) {
      const Gate& first = gates[u];
      const double gradient = std::exchange(dh[u], 0);
      if (p.gates == 1) {
        dx[u] = gradient * first.slope;
      } else if (p.gates == 3) {
        dx[u] = gradient * (h[u] - gates[2 * n + u].value) * first.slope;
        dx[2 * n + u] = gradient * (1 - first.value) * gates[2 * n + u].slope;
        dh[u] = gradient * first.value;
      } else {
        const Gate& candidate = gates[3 * n + u];
        dx[n + u] = gradient * functions[2](inner[u]) * gates[n + u].slope;
        const bool isClipped = p.clip > 0 && p.clipsCell && std::abs(inner[u]) == p.clip;
        const double cell = isClipped ? 0
                                      : dc[u] + gradient * gates[n + u].value * slopeOf(functions[2], inner[u]) +
                                            dx[n + u] * peepholes[n + u];
        dx[u] = cell * (candidate.value - (p.variant ? c[u] : 0)) * first.slope;
        dx[2 * n + u] = cell * c[u] * gates[2 * n + u].slope;
        dx[3 * n + u] = cell * first.value * candidate.slope;
        dc[u] = cell * gates[2 * n + u].value + dx[u] * peepholes[u] + dx[2 * n + u] * peepholes[2 * n + u];
        for (int64_t g = 0; g < 3; ++g) dPeepholes[g * n + u] += dx[g * n + u] * (g == 1 ? inner[u] : c[u]);
      }
    }
    const auto column = [&](const double* gradients, int64_t begin, int64_t end, int64_t u) {
      double sum = 0;
      for (int64_t row = begin; row < end; ++row) sum += gradients[row] * weights[row * n + u];
      return sum;
    };
    const bool resetsFirst = p.gates == 3 && !p.variant;
    for (int64_t u = 0; p.gates == 3 && u < n; ++u) {
      const double dKept = resetsFirst ? column(dx, 2 * n, 3 * n, u) : 0;
      dx[n + u] = (resetsFirst ? dKept * h[u] : dx[2 * n + u] * inner[u]) * gates[n + u].slope;
      dh[u] += dKept * gates[n + u].value;
    }
    std::copy_n(dx, p.gates * n, dSums);
    for (int64_t u = 0; p.gates == 3 && p.variant && u < n; ++u) dSums[2 * n + u] *= gates[n + u].value;
    for (int64_t u = 0; u < n; ++u) dh[u] += column(dSums, 0, (resetsFirst ? 2 : p.gates) * n, u);
  }
};

TensorTypes infer(const OpCall& call) {
  const OpCall forward = recurrentCall(call);
  const TensorTypes results = inferOutputs(forward);
  checkInputIs(call, G::kDy, results[0], "the gradient");
  for (const size_t i : {G::kDh, G::kDc}) checkInputIs(call, i, results[1], "a last state's gradient");
  const RecurrentProblem p = RecurrentProblem::from(forward);
  const DataType type = results[0].dtype;
  const auto rows = [&](int64_t width) { return TensorType{type, {p.directions, p.steps * p.batch, width}}; };
  return {forward.input(kX),
          rows(p.gates * p.units),
          rows(p.units),
          rows(p.gates == 3 && !p.variant ? p.units : 0),
          results[1],
          results[1],
          {type, {p.directions, forward.has(kPeepholes) ? 3 * p.units : 0}}};
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const RecurrentProblem p = RecurrentProblem::from(recurrentCall(call));
  const int64_t n = p.units;
  const int64_t width = p.gates * n;
  const auto read = [&](size_t i, int64_t count) {
    return call.has(i) ? valuesOf<double>(arrays.inputs[i]) : Values(p.directions * count * n);
  };
  const Values dy = read(G::kDy, 0);
  const Values x = read(forwardInput(kX), 0);
  const Values weights = read(forwardInput(kWeights), 0);
  const Values bias = read(forwardInput(kBias), p.gates);
  const Values peepholes = read(forwardInput(kPeepholes), 3);
  const Values h0 = read(forwardInput(kHidden), p.batch);
  const Values c0 = read(forwardInput(kCell), p.batch);
  std::vector<Values> results;
  for (const NDArray& output : arrays.outputs) results.emplace_back(output.lengthOf());
  results[G::kHidden] = read(G::kDh, p.batch);
  results[G::kCell] = read(G::kDc, p.batch);
  results[G::kPeepholes].resize(peepholes.size());

  for (int64_t row = 0; n > 0 && row < p.directions * p.batch; ++row) {
    const int64_t d = row / p.batch;
    const int64_t b = row % p.batch;
    const size_t lengths = forwardInput(kLengths);
    const int64_t length = call.has(lengths) ? p.checkedLength(arrays.inputs[lengths].e<int64_t>(b)) : p.steps;
    const auto inputAt = [&](int64_t step) {
      return ((p.timeOf(d, step, length) * p.batch + b) * p.directions + d) * width;
    };
    Values h(h0.begin() + row * n, h0.begin() + (row + 1) * n);
    Values c(c0.begin() + row * n, c0.begin() + (row + 1) * n);
    std::vector<Step> steps;
    for (int64_t step = 0; step < length; ++step) {
      steps.push_back({p, &weights[d * width * n], &bias[d * width], &peepholes[d * 3 * n],
                       &p.functions[d * std::ssize(p.functions) / p.directions], h, c});
      steps.back().forward(&x[inputAt(step)], h, c);
    }
    double* dh = &results[G::kHidden][row * n];
    for (int64_t step = length - 1; step >= 0; --step) {
      const int64_t at = (d * p.steps + step) * p.batch + b;
      for (int64_t u = 0; u < n; ++u) dh[u] += dy[(p.timeOf(d, step, length) * p.directions * p.batch + row) * n + u];
      steps[step].backward(dh, &results[G::kCell][row * n], &results[G::kX][inputAt(step)],
                           &results[G::kSums][at * width], &results[G::kPeepholes][d * 3 * n]);
      std::ranges::copy(steps[step].h, &results[G::kStates][at * n]);
      if (!results[G::kKept].empty()) std::ranges::copy(steps[step].kept, &results[G::kKept][at * n]);
    }
  }
  for (size_t i = 0; i < results.size(); ++i) storeValues(results[i], arrays.outputs[i]);
}

}  // namespace

OpCall recurrentCall(const OpCall& call) {
  const auto isRecurrent = [](const OpDef& op) {
    return &op == &rnn_steps::kDef || &op == &gru_steps::kDef || &op == &lstm_steps::kDef;
  };
  return forwardCall(call, isRecurrent, G::kForward, OpDef::kVariadic);
}

const OpDef recurrent_gradient::kDef{
    .name = "recurrent_gradient",
    .summary = "dy, dh?, dc?, and the inputs of a recurrent layer's steps: back through time",
    .maxInputs = 10,
    .helpersTakeEmptyInputs = true,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
