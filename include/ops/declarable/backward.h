#pragma once

#include "ops/declarable/convolution.h"
#include "ops/declarable/declarable_op.h"

// The ops that gradients are made of, besides the ordinary ones. graph::addGradients() emits them. Each takes dy, the
// gradient of a forward op's result, and then that op's inputs, and gives the gradient of one or more of those. Unless
// stated, the arguments are the forward op's, with its name as the last string.
namespace sd::ops {

OpArgs backwardArgs(const OpDef& forward, OpArgs args);
/// The forward op on up to `count` inputs from `first` on. Throws unless `accepts` it.
OpCall forwardCall(const OpCall& call, bool (*accepts)(const OpDef&), size_t first, size_t count);

/// x, like: the axes of x along which `like` repeats when it is broadcast to x. Known before a graph runs.
SD_DECLARE_OP(broadcast_axes);
/// x, y: the shapes of a matmul's operands and result in which no operand is a vector, and a batch that shares y is
/// one matrix. Known before a graph runs. The arguments are matmul's, without a name.
SD_DECLARE_OP(matmul_shapes);

/// dy, v: dy times the slope of an activation. v is its result for a sigmoid or tanh, and else its input; either will
/// do for a clamp, whose slope is 0 at the bounds. I: the activation's kind. T: its alpha and beta.
SD_DECLARE_OP(activation_gradient);
/// dy, y: for softmax or log_softmax, from the result. A softmax's row of NaN passes on a gradient of zero as zero.
SD_DECLARE_OP(softmax_gradient);
OpCall softmaxCall(const OpCall& call);
/// dy, x: for layer_norm or rms_norm without a gain.
SD_DECLARE_OP(norm_gradient);
OpCall normCall(const OpCall& call);
/// dy, x, mean, variance, gamma?, beta?: for batchnorm_training, from the batch's statistics. Gives the gradients of x,
/// gamma and beta, the last two like the mean. The arguments have no name.
SD_DECLARE_OP(batchnorm_gradient);

/// dy, x, w: for any convolution, apart from its activation.
SD_DECLARE_OP(conv_input_gradient);
SD_DECLARE_OP(conv_weight_gradient);
OpCall convolutionCall(const OpCall& call);
/// The forward convolution of either.
ConvProblem forwardConvolution(const OpCall& call);
/// The convolution with the same weights that takes dy to the gradient of x: transposed if `problem` is not.
ConvProblem adjointOf(const ConvProblem& problem);
/// The axes of weights as taps, a group's own channels, and the channels that the groups share out. A gradient is
/// fastest in this memory order.
AxisOrder tapsFirstOrder(WeightFormat format, int rank);

/// dy, x, y: for any pool. The first maximum of a window takes all of its gradient.
SD_DECLARE_OP(pool_gradient);
OpCall poolCall(const OpCall& call);
/// dy, x, roi?, scales?, sizes?
SD_DECLARE_OP(resize_gradient);
OpCall resizeCall(const OpCall& call);
/// dy, x, and the other inputs of an op that gives one view of x: dy where that view lies, and zeros elsewhere.
SD_DECLARE_OP(view_gradient);
OpCall viewCall(const OpCall& call);

/// dy, dh?, dc?, and the inputs of rnn_steps, gru_steps or lstm_steps: back through time.
SD_DECLARE_OP(recurrent_gradient);
OpCall recurrentCall(const OpCall& call);

struct RecurrentGradient {
  enum Input : size_t { kDy, kDh, kDc, kForward };
  /// The weights' gradient is left to a matmul of kSums with kStates, or with kKept for the candidate of a GRU that
  /// resets first. These three are [d, t b, ...] in the order of the steps, and zero past a sequence's length.
  enum Output : size_t {
    kX,
    kSums,    ///< the gradient of the states' products
    kStates,  ///< the state before each step
    kKept,    ///< that times the reset gate; empty unless it is needed
    kHidden,
    kCell,
    kPeepholes,  ///< empty without any
    kOutputs,
  };
};

}  // namespace sd::ops
