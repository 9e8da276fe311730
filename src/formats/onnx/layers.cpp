#include <utility>

#include "formats/onnx/term.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/linalg.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/quantized_layer.h"
#include "ops/declarable/sampling.h"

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
size_t convolutionRank(NodeReader& node, size_t weights = 1) {
  for (const std::string_view name : {"kernel_shape", "strides", "dilations"}) {
    if (const size_t count = node.integers(name).size(); count != 0) return count;
  }
  if (const size_t count = node.integers("pads").size(); count != 0) return count / 2;
  for (const size_t input : {weights, size_t{0}}) {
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
  if (axisList(node, "output_shape", rank).empty()) {
    return node.finish(op, {node.input(0), node.input(1), node.optionalInput(2)}, args.encode(op));
  }
  // A stated shape overrides the paddings: the whole result is cut to it on both sides, or padded at its end.
  const bool cutsMoreAtEnd = std::exchange(args.padding, PaddingMode::Explicit) == PaddingMode::SameUpper;
  for (WindowAxis& axis : args.window) axis.padBefore = axis.padAfter = 0;
  const Term whole = input(node, 0).applyAll(op, 1, {input(node, 1)}, args.encode(op))[0];
  const Term growth = integersAttribute(node, "output_shape") - whole.sizes(2);
  const Term cut = growth.min(growth.scalar(0));
  const Term before = cutsMoreAtEnd ? cut / 2 : cut - cut / 2;
  const Term result = whole.pad(whole.vector({0, 0, before}), whole.vector({0, 0, growth - before}), {});
  const Term bias = optionalInput(node, 2);
  (bias ? result + bias.alongAxis(1, result) : result).output();
}

void finishLayer(NodeReader& node, size_t weights, std::vector<ValueId> inputs, DataType type) {
  const size_t rank = convolutionRank(node, weights);
  const ops::OpDef& op = withSpatialRank<ops::conv1d, ops::conv2d, ops::conv3dnew>(rank);
  node.finish(ops::quantized_layer::kDef, std::move(inputs),
              ops::LayerArgs{&op, readConvolution(node, rank).encode(op), type}.encode());
}

void convInteger(NodeReader& node) {
  finishLayer(node, 1,
              {node.input(0), node.input(1), kNoValue, kNoValue, kNoValue, node.optionalInput(2), kNoValue,
               node.optionalInput(3)},
              DataType::INT32);
}

void quantizedConv(NodeReader& node) {
  finishLayer(node, 3,
              {node.input(0), node.input(3), node.optionalInput(8), kNoValue, node.input(1), node.input(2),
               node.input(4), node.input(5), kNoValue, kNoValue, node.input(6), node.input(7)},
              DataType::UINT8);
}

// Samples the image under each tap of each window, and multiplies those columns by the weights.
void deformConv(NodeReader& node) {
  const auto rank = static_cast<int64_t>(convolutionRank(node));
  withSpatialRank<ops::conv1d, ops::conv2d, ops::conv3dnew>(rank);
  const ops::ConvArgs args = readConvolution(node, rank);
  const Term x = input(node, 0);
  const Term weights = input(node, 1);
  const Term given = input(node, 2);
  const Term images = x.size(0) * x.vector({node.integer("offset_group", 1)});
  const Term taps = weights.sizes(2).product();
  const Term offsets = given.reshape({images, weights.sizes(2), rank, given.sizes(2)});
  std::vector<Term> coordinates;
  for (int64_t i = rank - 1; i >= 0; --i) {
    const WindowAxis& axis = args.window[3 - rank + i];
    const Term shift = offsets.at(1 + rank, i).widened();
    const Term cell = shift.positions(1 + rank + i) * x.vector({axis.stride}) +
                      shift.positions(1 + i) * x.vector({axis.dilation}) - x.vector({axis.padBefore});
    coordinates.push_back((shift + cell.castLike(shift)).reshape({images, taps, given.sizes(2).product(), 1}));
  }
  const Term grid = coordinates[0].concat({coordinates.begin() + 1, coordinates.end()}, 3);
  Term columns = x.reshape({images, -1, x.sizes(2)})
                     .apply<ops::grid_sample>({grid}, ops::GridSampleArgs{.inCells = true}.encode());
  if (const Term mask = optionalInput(node, 4)) columns = columns * mask.reshape({images, 1, columns.sizes(2)});
  const Term depth = weights.sizes(1).product();
  const Term result = weights.reshape({args.groups, -1, depth})
                          .apply<ops::matmul>({columns.reshape({x.size(0), args.groups, depth, columns.size(3)})})
                          .reshape({x.size(0), weights.size(0), given.sizes(2)});
  const Term bias = optionalInput(node, 3);
  (bias ? result + bias.alongAxis(1, result) : result).output();
}

template <typename Op1, typename Op2, typename Op3>
std::pair<const ops::OpDef*, ops::OpArgs> readPool(NodeReader& node, ops::PoolArgs args) {
  const size_t rank = node.integers("kernel_shape").size();
  if (rank == 0) throw badFile("attribute 'kernel_shape' is missing");
  const ops::OpDef& op = withSpatialRank<Op1, Op2, Op3>(rank);
  readWindow(node, rank, args);
  args.ceilMode = node.flag("ceil_mode");
  return {&op, args.encode(op)};
}

template <typename Op1, typename Op2, typename Op3>
ops::OpArgs pool(NodeReader& node, const ops::PoolArgs& given) {
  const auto [op, args] = readPool<Op1, Op2, Op3>(node, given);
  node.finish(*op, node.inputs(), args);
  return args;
}

void maxPool(NodeReader& node) {
  ops::OpArgs args = pool<ops::maxpool1d, ops::maxpool2d, ops::maxpool3dnew>(node, {});
  args.bArgs = {/*columnMajor=*/node.flag("storage_order")};
  if (node.wantsOutput(1)) input(node, 0).apply<ops::maxpool_positions>({}, args).output(1);
}

void maxUnpool(NodeReader& node) {
  const Term x = input(node, 0);
  const size_t rank = node.integers("kernel_shape").size();
  Term lengths = x.sizes(2) - 1;
  if (!axisList(node, "strides", rank).empty()) lengths = lengths * integersAttribute(node, "strides");
  lengths = lengths + integersAttribute(node, "kernel_shape");
  if (!axisList(node, "pads", rank, 2).empty()) {
    const Term pads = integersAttribute(node, "pads").reshape({2, -1});
    lengths = lengths - pads.at(0, 0) - pads.at(0, 1);
  }
  const Term stated = optionalInput(node, 2);
  const Term shape = stated ? stated : x.vector({x.sizes(0, 2), lengths});
  x.scalar(0)
      .fill({shape.product()})
      .apply<ops::scatter_elements>({input(node, 1).reshape({-1}), x.reshape({-1})})
      .reshape({shape})
      .output();
}

void col2Im(NodeReader& node) {
  const size_t rank =
      std::max({node.integers("strides").size(), node.integers("dilations").size(), node.integers("pads").size() / 2});
  ops::OpArgs args;
  for (const std::string_view name : {"strides", "dilations", "pads"}) {
    const size_t perAxis = name == "pads" ? 2 : 1;
    NodeReader::Integers values = axisList(node, name, rank, perAxis);
    values.resize(rank * perAxis, name == "pads" ? 0 : 1);
    args.iArgs.append(values.begin(), values.end());
  }
  node.finish(ops::fold_blocks::kDef, node.inputs(), args);
}

ops::PoolArgs averaging(NodeReader& node) {
  return {.divisor = node.flag("count_include_pad") ? ops::PoolDivisor::PaddedCells : ops::PoolDivisor::InputCells};
}

void averagePool(NodeReader& node) { pool<ops::avgpool1d, ops::avgpool2d, ops::avgpool3dnew>(node, averaging(node)); }

void quantizedAveragePool(NodeReader& node) {
  node.require("channels_last", 0);
  const auto [op, args] = readPool<ops::avgpool1d, ops::avgpool2d, ops::avgpool3dnew>(node, averaging(node));
  finishQuantized(node, dequantizedInput(node, 0).applyAll(*op, 1, {}, args)[0], 3);
}

void lpPool(NodeReader& node) {
  pool<ops::pnormpool1d, ops::pnormpool2d, ops::pnormpool3d>(node, {.exponent = node.integer("p", 2)});
}

void det(NodeReader& node) { node.finish(ops::matrix_determinant::kDef, {node.input(0)}); }

void matMul(NodeReader& node) { node.finish(ops::matmul::kDef, {node.input(0), node.input(1)}); }

void gemm(NodeReader& node) {
  node.dismiss("broadcast");
  ops::MatmulArgs args{
      .transposeX = node.flag("transA"), .transposeY = node.flag("transB"), .alpha = node.real("alpha", 1)};
  const float beta = node.real("beta", 1);
  const ValueId c = node.optionalInput(2);
  std::vector<ValueId> inputs{node.input(0), node.input(1), kNoValue, kNoValue};
  if (c != kNoValue && beta != 1) args.beta = beta;
  inputs[beta == 1 ? ops::MatmulArgs::kBias : ops::MatmulArgs::kAddend] = c;
  node.finish(ops::matmul::kDef, std::move(inputs), args.encode());
}

constexpr Translator kTranslators[] = {
    {"AveragePool", averagePool},
    {"Col2Im", col2Im},
    {"Conv", conv},
    {"ConvInteger", convInteger},
    {"ConvTranspose", convTranspose},
    {"DeformConv", deformConv},
    {"Det", det},
    {"Gemm", gemm},
    {"LpPool", lpPool, 2},
    {"MatMul", matMul},
    {"MaxPool", maxPool},
    {"MaxUnpool", maxUnpool},
    {"QLinearConv", quantizedConv},
    {"com.microsoft.QLinearAveragePool", quantizedAveragePool},
};

}  // namespace

std::span<const Translator> layerTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
