#pragma once

#include <vector>

#include "ops/declarable/declarable_op.h"

// The part of a recurrent layer that must run step by step, with ONNX's equations and order of gates. With t steps, d
// directions, b sequences, u units and g gates (1, 3 and 4), the inputs are:
//   x [t,b,d g u], the layer's input times its weights, plus their bias;
//   r [d,g u,u] and bias? [d,g u], which apply to the state;
//   lengths? [b], h0? [d,b,u], and for an LSTM c0? [d,b,u] and peepholes? [d,3 u].
// The results are y [t,d,b,u], the last h and, for an LSTM, the last c. Past a sequence's length, y is zero.
namespace sd::ops {

SD_DECLARE_OP(rnn_steps);
SD_DECLARE_OP(gru_steps);
SD_DECLARE_OP(lstm_steps);

/// One of ONNX's activations for recurrent layers.
struct GateFunction {
  enum class Kind {
    Tanh,
    Relu,
    Sigmoid,
    Affine,
    LeakyRelu,
    ThresholdedRelu,
    ScaledTanh,
    HardSigmoid,
    Elu,
    Softsign,
    Softplus,
  };

  Kind kind = Kind::Tanh;
  double alpha = 0;
  double beta = 0;

  double operator()(double x) const;
  bool operator==(const GateFunction&) const = default;
};

struct RecurrentArgs {
  enum Input : size_t { kX, kWeights, kBias, kLengths, kHidden, kCell, kPeepholes };

  /// For one direction. Of two, the second runs backwards.
  bool reverse = false;
  /// A GRU resets the state's product rather than the state. An LSTM forgets as much as it takes in.
  bool variant = false;
  /// The bound on the activations' inputs; 0 means none.
  double clip = 0;
  /// 1, 2 or 3 for each direction. None means the usual sigmoid and tanh.
  std::vector<GateFunction> functions;
  /// The bound is on an LSTM's cell instead, as in libnd4j.
  bool clipsCell = false;

  /// B: reverse, variant, clipsCell. I: the functions' kinds. T: clip, then each function's alpha and beta.
  static RecurrentArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// Any of the ops above, resolved against its inputs' shapes. It lists all functions.
struct RecurrentProblem : RecurrentArgs {
  int64_t gates = 1;
  int64_t steps = 0;
  int64_t directions = 1;
  int64_t batch = 0;
  int64_t units = 0;
  bool hasUsualFunctions = true;

  /// Makes every check of the op's shape rule.
  static RecurrentProblem from(const OpCall& call);

  /// Throws for a length that does not fit.
  int64_t checkedLength(int64_t length) const;
  /// The time that a step reads and writes, in a sequence of this length. Steps past the end keep their order.
  int64_t timeOf(int64_t direction, int64_t step, int64_t length) const {
    return (reverse || direction == 1) && step < length ? length - 1 - step : step;
  }
};

}  // namespace sd::ops
