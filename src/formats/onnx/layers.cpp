#include "formats/onnx/translators.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/linalg.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized.h"

namespace sd::formats::onnx {
namespace {

using ops::PaddingMode;
using ops::WindowAxis;

/// An op's forms for 1, 2 and 3 spatial axes.
template <typename Op1, typename Op2, typename Op3>
const ops::OpDef& withSpatialRank(size_t rank) {
  if (rank == 1) return Op1::kDef;
  if (rank == 2) return Op2::kDef;
  if (rank == 3) return Op3::kDef;
  throw unsupported("{} spatial axes", rank);
}

/// An attribute with `perAxis` values for each axis; empty if it is missing.
NodeReader::Integers axisList(NodeReader& node, std::string_view name, size_t rank, size_t perAxis = 1) {
  NodeReader::Integers values = node.integers(name);
  if (!values.empty() && values.size() != rank * perAxis) {
    throw badFile("{} = {} does not suit {} spatial axes", name, values, rank);
  }
  return values;
}

template <typename Args>
void readWindow(NodeReader& node, size_t rank, Args& args) {
  const auto kernel = axisList(node, "kernel_shape", rank);
  const auto strides = axisList(node, "strides", rank);
  const auto dilations = axisList(node, "dilations", rank);
  const auto pads = axisList(node, "pads", rank, 2);
  const bool unpadded = node.string("auto_pad", "NOTSET") == "VALID";
  args.padding = node.choice<PaddingMode>("auto_pad", {{"NOTSET", PaddingMode::Explicit},
                                                       {"", PaddingMode::Explicit},
                                                       {"VALID", PaddingMode::Explicit},
                                                       {"SAME_UPPER", PaddingMode::SameUpper},
                                                       {"SAME_LOWER", PaddingMode::SameLower}});
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = args.window[args.window.size() - rank + i];
    axis.kernel = kernel.empty() ? 0 : kernel[i];
    if (!strides.empty()) axis.stride = strides[i];
    if (!dilations.empty()) axis.dilation = dilations[i];
    if (pads.empty() || (pads[i] == 0 && pads[rank + i] == 0)) continue;
    if (unpadded || args.padding != PaddingMode::Explicit) throw badFile("it has both pads and auto_pad");
    axis.padBefore = pads[i];
    axis.padAfter = pads[rank + i];
  }
}

/// Every attribute of a convolution is optional, so the rank comes from whatever shows it.
size_t convolutionRank(NodeReader& node) {
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    if (const size_t count = node.integers(name).size(); count != 0) return count;
  }
  if (const size_t count = node.integers("pads").size(); count != 0) return count / 2;
  for (const size_t input : {1, 0}) {
    if (const auto rank = node.rank(node.input(input)); rank && *rank >= 2) return *rank - 2;
  }
  throw unsupported("computed weights without kernel_shape");
}

ops::ConvArgs readConvolution(NodeReader& node, size_t rank) {
  ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst, .groups = node.integer("group", 1)};
  readWindow(node, rank, args);
  return args;
}

void conv(NodeReader& node) {
  const size_t rank = convolutionRank(node);
  const ops::OpDef& op = withSpatialRank<ops::conv1d, ops::conv2d, ops::conv3dnew>(rank);
  node.finish(op, {node.input(0), node.input(1), node.optionalInput(2)}, readConvolution(node, rank).encode(op));
}

void convTranspose(NodeReader& node) {
  const size_t rank = convolutionRank(node);
  const ops::OpDef& op = withSpatialRank<ops::deconv1d, ops::deconv2d, ops::deconv3d>(rank);
  ops::ConvArgs args = readConvolution(node, rank);
  const auto extra = axisList(node, "output_padding", rank);
  std::copy_backward(extra.begin(), extra.end(), args.outputPadding.end());
  node.finish(op, {node.input(0), node.input(1), node.optionalInput(2)}, args.encode(op));
}

template <typename Op1, typename Op2, typename Op3>
void pool(NodeReader& node, ops::PoolArgs args) {
  const size_t rank = node.integers("kernel_shape").size();
  if (rank == 0) throw badFile("attribute 'kernel_shape' is missing");
  const ops::OpDef& op = withSpatialRank<Op1, Op2, Op3>(rank);
  readWindow(node, rank, args);
  args.ceilMode = node.flag("ceil_mode");
  node.finish(op, node.inputs(), args.encode(op));
}

void maxPool(NodeReader& node) {
  node.dismiss("storage_order");  // of the indices, which are refused
  pool<ops::maxpool1d, ops::maxpool2d, ops::maxpool3dnew>(node, {});
}

void averagePool(NodeReader& node) {
  const auto divisor = node.flag("count_include_pad") ? ops::PoolDivisor::PaddedCells : ops::PoolDivisor::InputCells;
  pool<ops::avgpool1d, ops::avgpool2d, ops::avgpool3dnew>(node, {.divisor = divisor});
}

void lpPool(NodeReader& node) {
  pool<ops::pnormpool1d, ops::pnormpool2d, ops::pnormpool3d>(node, {.exponent = node.integer("p", 2)});
}

void det(NodeReader& node) { node.finish(ops::matrix_determinant::kDef, {node.input(0)}); }

void matMul(NodeReader& node) { node.finish(ops::matmul::kDef, {node.input(0), node.input(1)}); }

void matMulInteger(NodeReader& node) { node.finish(ops::matmul_integer::kDef, node.inputs()); }

void gemm(NodeReader& node) {
  ops::MatmulArgs args{
      .transposeX = node.flag("transA"), .transposeY = node.flag("transB"), .alpha = node.real("alpha", 1)};
  const float beta = node.real("beta", 1);
  const ValueId c = node.optionalInput(2);
  std::vector<ValueId> inputs{node.input(0), node.input(1), kNoValue, kNoValue};
  if (c != kNoValue && beta != 1) args.beta = beta;
  inputs[beta == 1 ? ops::MatmulArgs::kBias : ops::MatmulArgs::kAddend] = c;
  node.finish(ops::matmul::kDef, std::move(inputs), args.encode());
}

template <typename Op>
void softmax(NodeReader& node) {
  const bool flattens = node.opset() < 13;
  node.finish(Op::kDef, node.inputs(), ops::SoftmaxArgs{node.integer("axis", flattens ? 1 : -1), flattens}.encode());
}

constexpr float kDefaultEpsilon = 1e-5F;

void batchNormalization(NodeReader& node) {
  node.dismiss("momentum");
  node.require("spatial", 1);
  node.require("training_mode", 0);
  if (node.outputCount() > 1) throw unsupported("training mode");
  const ops::BatchNormArgs args{.axes = {1}, .epsilon = node.real("epsilon", kDefaultEpsilon)};
  node.finish(ops::batchnorm::kDef, {node.input(0), node.input(3), node.input(4), node.input(1), node.input(2)},
              args.encode());
}

void layerNormalization(NodeReader& node) {
  node.require("stash_type", dataTypeToOnnx(DataType::FLOAT32));
  const ops::LayerNormArgs args{
      .axes = {node.integer("axis", -1)}, .epsilon = node.real("epsilon", kDefaultEpsilon), .throughLastAxis = true};
  node.finish(ops::layer_norm::kDef, node.inputs(), args.encode());
}

void instanceNormalization(NodeReader& node) {
  const ops::LayerNormArgs args{
      .axes = {2}, .epsilon = node.real("epsilon", kDefaultEpsilon), .throughLastAxis = true, .channelsFirst = true};
  node.finish(ops::layer_norm::kDef, node.inputs(), args.encode());
}

constexpr Translator kTranslators[] = {
    {"AveragePool", averagePool},
    {"BatchNormalization", batchNormalization, 7},
    {"Conv", conv},
    {"ConvTranspose", convTranspose},
    {"Det", det},
    {"Gemm", gemm},
    {"InstanceNormalization", instanceNormalization},
    {"LayerNormalization", layerNormalization},
    {"LogSoftmax", softmax<ops::log_softmax>},
    {"LpPool", lpPool, 2},
    {"MatMul", matMul},
    {"MatMulInteger", matMulInteger, 10},
    {"MaxPool", maxPool},
    {"Softmax", softmax<ops::softmax>},
};

}  // namespace

std::span<const Translator> layerTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
