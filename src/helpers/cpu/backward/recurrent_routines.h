#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// One step of one sequence, with sigmoid and tanh. Each row has `units` floats, and x and the gates a row per gate.
struct RecurrentRow {
  int64_t units;
  const float* x;
  /// The products of the state at first, then the gates' values, and at last the gradients of those products.
  float* gates;
  /// The state and an LSTM's cell before the step.
  const float* h;
  const float* c;
  /// An LSTM's next cell. For a GRU: the reset state if it resets first, and else the candidate's product.
  float* inner;
  /// Going back: the gradients of this step's result, of the next state and cell, and of x. Of the state's own
  /// gradient, the part that bypasses the products is left in dh.
  const float* dy;
  float* dh;
  float* dc;
  float* dx;
};

struct RecurrentRoutines {
  /// For a GRU that resets first, before the candidate's product.
  void (*reset)(const RecurrentRow& row);
  void (*forward)(const RecurrentRow& row, int64_t gates, bool resetsFirst, float* next);
  void (*backward)(const RecurrentRow& row, int64_t gates, bool resetsFirst);
  /// For the same GRU, once the gradient of the reset state is known.
  void (*resetBackward)(const RecurrentRow& row, const float* dKept);
};

const RecurrentRoutines& recurrentRoutines(Isa isa);

}  // namespace sd::cpu
