#include "ops/declarable/recurrent.h"

#include <cmath>
#include <numeric>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

using enum RecurrentArgs::Input;
using Values = std::vector<double>;

TensorTypes infer(const OpCall& call) {
  const RecurrentProblem p = RecurrentProblem::from(call);
  TensorTypes results(p.gates == 4 ? 3 : 2, {call.input(kX).dtype, {p.directions, p.batch, p.units}});
  results[0].shape.insertAt(0, p.steps);
  return results;
}

// One direction's weights.
struct Cell {
  const RecurrentProblem& p;
  const double* weights;
  const double* bias;
  const double* peepholes;
  const GateFunction* functions;

  double product(int64_t gate, int64_t unit, const Values& h) const {
    return std::inner_product(h.begin(), h.end(), weights + (gate * p.units + unit) * p.units,
                              bias[gate * p.units + unit]);
  }
  double apply(int function, double x) const {
    return functions[function](p.clip > 0 && !p.clipsCell ? std::clamp(x, -p.clip, p.clip) : x);
  }

  void step(const double* x, double* h, double* c) const {
    const Values old(h, h + p.units);
    const auto gate = [&](int64_t g, int64_t u) { return x[g * p.units + u] + product(g, u, old); };
    Values reset(p.units);
    Values kept(p.units);
    for (int64_t u = 0; p.gates == 3 && u < p.units; ++u) kept[u] = old[u] * (reset[u] = apply(0, gate(1, u)));
    for (int64_t u = 0; u < p.units; ++u) {
      if (p.gates == 1) {
        h[u] = apply(0, gate(0, u));
      } else if (p.gates == 3) {
        const double update = apply(0, gate(0, u));
        const double recalled = p.variant ? reset[u] * product(2, u, old) : product(2, u, kept);
        h[u] = (1 - update) * apply(1, x[2 * p.units + u] + recalled) + update * old[u];
      } else {
        const double input = apply(0, gate(0, u) + peepholes[u] * c[u]);
        const double forget = p.variant ? 1 - input : apply(0, gate(2, u) + peepholes[2 * p.units + u] * c[u]);
        c[u] = forget * c[u] + input * apply(1, gate(3, u));
        if (p.clip > 0 && p.clipsCell) c[u] = std::clamp(c[u], -p.clip, p.clip);
        h[u] = apply(0, gate(1, u) + peepholes[p.units + u] * c[u]) * functions[2](c[u]);
      }
    }
  }
};

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const RecurrentProblem p = RecurrentProblem::from(call);
  const auto read = [&](size_t i, int64_t count) {
    return call.has(i) ? valuesOf<double>(arrays.inputs[i]) : Values(p.directions * count * p.units);
  };
  const Values x = read(kX, 0);
  const Values weights = read(kWeights, 0);
  const Values bias = read(kBias, p.gates);
  const Values peepholes = read(kPeepholes, 3);
  Values h = read(kHidden, p.batch);
  Values c = read(kCell, p.batch);
  Values y(p.steps * h.size());
  const int64_t width = p.gates * p.units;
  for (int64_t row = 0; row < p.directions * p.batch; ++row) {
    const int64_t d = row / p.batch;
    const int64_t b = row % p.batch;
    const Cell cell{p, &weights[d * width * p.units], &bias[d * width], &peepholes[d * 3 * p.units],
                    &p.functions[d * std::ssize(p.functions) / p.directions]};
    const int64_t length = call.has(kLengths) ? p.checkedLength(arrays.inputs[kLengths].e<int64_t>(b)) : p.steps;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t t = p.timeOf(d, step, length);
      cell.step(&x[((t * p.batch + b) * p.directions + d) * width], &h[row * p.units], &c[row * p.units]);
      std::copy_n(&h[row * p.units], p.units, &y[t * h.size() + row * p.units]);
    }
  }
  for (size_t i = 0; i < arrays.outputs.size(); ++i) storeValues(i == 0 ? y : i == 1 ? h : c, arrays.outputs[i]);
}

constexpr OpDef define(std::string_view name, std::string_view summary, int maxInputs) {
  return {
      .name = name, .summary = summary, .minInputs = 2, .maxInputs = maxInputs, .infer = infer, .reference = reference};
}

}  // namespace

double GateFunction::operator()(double x) const {
  switch (kind) {
    case Kind::Tanh: return std::tanh(x);
    case Kind::Relu: return std::max(x, 0.0);
    case Kind::Sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::Affine: return alpha * x + beta;
    case Kind::LeakyRelu: return x < 0 ? alpha * x : x;
    case Kind::ThresholdedRelu: return x <= alpha ? 0 : x;
    case Kind::ScaledTanh: return alpha * std::tanh(beta * x);
    case Kind::HardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::Softsign: return x / (1 + std::abs(x));
    case Kind::Softplus: break;
  }
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

RecurrentArgs RecurrentArgs::from(const OpArgs& args) {
  RecurrentArgs result{args.b(0, false), args.b(1, false), args.t(0, 0), {}, args.b(2, false)};
  for (size_t i = 0; i < args.iArgs.size(); ++i) {
    result.functions.push_back({enumArgument(args, i, GateFunction::Kind::Softplus, "an activation"),
                                args.t(2 * i + 1, 0), args.t(2 * i + 2, 0)});
  }
  return result;
}

OpArgs RecurrentArgs::encode() const {
  OpArgs args{.tArgs = {clip}, .bArgs = {reverse, variant, clipsCell}};
  for (const GateFunction& function : functions) {
    args.iArgs.push_back(static_cast<int64_t>(function.kind));
    args.tArgs.push_back(function.alpha);
    args.tArgs.push_back(function.beta);
  }
  return args;
}

RecurrentProblem RecurrentProblem::from(const OpCall& call) {
  const TensorDesc& x = floatInput(call, kX);
  const TensorDesc& r = call.input(kWeights);
  if (x.rank() != 3 || r.rank() != 3) throw badShape("x and the weights must have rank 3, but are {} and {}", x, r);
  RecurrentProblem p{RecurrentArgs::from(call.args)};
  p.gates = &call.def == &lstm_steps::kDef ? 4 : &call.def == &gru_steps::kDef ? 3 : 1;
  p.steps = x.shape[0];
  p.batch = x.shape[1];
  p.directions = inRange(r.shape[0], 1, p.reverse ? 1 : 2, "the number of directions");
  p.units = r.shape[2];
  const int64_t width = p.gates * p.units;
  checkInputIs(call, kWeights, {x.dtype, {p.directions, width, p.units}}, "the recurrent weights");
  checkInputIs(call, kX, {x.dtype, {p.steps, p.batch, p.directions * width}}, "the weighted input");
  checkInputIs(call, kBias, {x.dtype, {p.directions, width}}, "the bias");
  checkInputIs(call, kHidden, {x.dtype, {p.directions, p.batch, p.units}}, "the first state");
  checkInputIs(call, kCell, {x.dtype, {p.directions, p.batch, p.units}}, "the first cell");
  checkInputIs(call, kPeepholes, {x.dtype, {p.directions, 3 * p.units}}, "the peepholes");
  if (call.has(kLengths)) checkInputIs(call, kLengths, {integerInput(call, kLengths).dtype, {p.batch}}, "the lengths");

  const int64_t each = std::max<int64_t>(p.gates - 1, 1);
  std::vector<GateFunction> usual(p.directions * each);
  for (size_t i = 0; p.gates > 1 && i < usual.size(); i += each) usual[i].kind = GateFunction::Kind::Sigmoid;
  if (p.functions.empty()) p.functions = usual;
  if (p.functions.size() != usual.size()) {
    throw badArgument("it needs {} activations, not {}", usual.size(), p.functions.size());
  }
  p.hasUsualFunctions = p.functions == usual;
  return p;
}

int64_t RecurrentProblem::checkedLength(int64_t length) const {
  return inRange(length, 0, steps, "a sequence's length");
}

const OpDef rnn_steps::kDef =
    define("rnn_steps", "x, r, bias?, lengths?, h0?: the steps of a plain RNN. B: reverse", 5);
const OpDef gru_steps::kDef =
    define("gru_steps", "x, r, bias?, lengths?, h0?: the steps of a GRU. B: reverse, linear before reset", 5);
const OpDef lstm_steps::kDef = define(
    "lstm_steps", "x, r, bias?, lengths?, h0?, c0?, peepholes?: the steps of an LSTM. B: reverse, coupled gates", 7);

}  // namespace sd::ops
