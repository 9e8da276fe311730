#pragma once

#include "execution/activation.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/window.h"

namespace sd::ops {

/// x, w, bias?, residual?: activation(convolution + bias + residual). The residual has the result's shape.
/// The arguments are libnd4j's, followed by optional extensions; ConvArgs reads and writes them.
SD_DECLARE_OP(conv1d);
SD_DECLARE_OP(conv2d);
SD_DECLARE_OP(conv3dnew);
SD_DECLARE_OP(depthwise_conv2d);
SD_DECLARE_OP(deconv1d);
SD_DECLARE_OP(deconv2d);
SD_DECLARE_OP(deconv3d);

/// libnd4j's weight formats, for conv2d: [kH,kW,iC,oC], [oC,iC,kH,kW] (ONNX's) and [oC,kH,kW,iC].
enum class WeightFormat { SpatialFirst = 0, ChannelsFirst = 1, ChannelsLast = 2 };

enum class ConvAlgorithm { Auto = 0, Im2col = 1, Indirect = 2, Winograd = 3 };

struct ConvArgs {
  enum Input : size_t { kImage, kWeights, kBias, kResidual };

  /// A kernel size of 0 or less is read from the weights.
  Window window;
  PaddingMode padding = PaddingMode::Explicit;
  bool channelsLast = false;
  WeightFormat weightFormat = WeightFormat::SpatialFirst;
  int64_t groups = 1;
  /// Transposed convolutions only: extra cells at the end of each axis.
  std::array<int64_t, 3> outputPadding{};
  Activation activation;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;

  static ConvArgs from(const OpDef& op, const OpArgs& args);
  OpArgs encode(const OpDef& op) const;
};

/// Whether `op` is one of the ops above.
bool isConvolution(const OpDef& op);

/// Any of the ops above, resolved against its inputs' shapes into one form.
struct ConvProblem {
  /// Explicit pads and known lengths. In a transposed convolution the roles swap: input position i and tap t add to
  /// output position source(i, t).
  Window window;
  bool transposed = false;
  bool channelsLast = false;
  int64_t batch = 1;
  int64_t groups = 1;
  /// Per group. Output channel g * outChannels + o reads input channels g * inChannels and up.
  int64_t inChannels = 1;
  int64_t outChannels = 1;
  /// The weights as a view of shape [groups, outChannels, inChannels, kD, kH, kW].
  TensorDesc weights;
  Activation activation;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;

  /// Makes every check of the op's shape rule.
  static ConvProblem from(const OpCall& call);

  int64_t taps() const { return window[0].kernel * window[1].kernel * window[2].kernel; }
  int64_t outputPixels() const { return window[0].output * window[1].output * window[2].output; }
  int64_t inputPixels() const { return window[0].input * window[1].input * window[2].input; }
  int64_t flops() const {
    return 2 * batch * groups * inChannels * outChannels * taps() * (transposed ? inputPixels() : outputPixels());
  }
};

}  // namespace sd::ops
