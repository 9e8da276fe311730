#pragma once

#include "blas/cross/gemm.h"
#include "helpers/cpu/conv/conv_layout.h"
#include "helpers/cpu/packed_input.h"

namespace sd::cpu {

/// How channels and taps make up the depth of a convolution's panels.
enum class DepthOrder { ChannelsThenTaps, TapsThenChannels };

/// Each group's weights as panels of output channels, one group after another.
PackedInput packConvWeights(BindContext& context, const ConvLayout& layout, const blas::Panels<float>& panels,
                            DepthOrder order);
/// For one group, taps then channels.
PackedInput packCrossedWeights(BindContext& context, const ConvLayout& layout, const blas::CrossGemm& gemm);

/// A row of taps, each a run of channels, for each output channel.
PackedInput packWeightRows(BindContext& context, const ConvLayout& layout);

/// A set of panels for each tap of each group.
PackedInput packWeightsByTap(BindContext& context, const ConvLayout& layout, const blas::Panels<float>& panels);

/// An odd number of cache lines, so that the taps of one channel fall into different cache sets.
constexpr int64_t depthwiseWeightStride(int64_t channels) { return (ceilDiv(channels, 16) | 1) * 16; }
/// A row of all channels for each tap.
PackedInput packDepthwiseWeights(BindContext& context, const ConvLayout& layout);
/// The same with a vector per vector of channels and diagonal d, whose lane i goes from input i to output i ^ d.
PackedInput packSmallGroupWeights(BindContext& context, const ConvLayout& layout);

}  // namespace sd::cpu
