#include "ops/declarable/convolution.h"

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

// 0 for any other op.
int spatialRank(const OpDef& op) {
  if (&op == &conv2d::kDef || &op == &depthwise_conv2d::kDef || &op == &deconv2d::kDef) return 2;
  if (&op == &conv1d::kDef || &op == &deconv1d::kDef) return 1;
  return &op == &conv3dnew::kDef || &op == &deconv3d::kDef ? 3 : 0;
}

// Sets the weights' view and the channel counts. Every format has an axis that the groups share out (a convolution's
// output channels, a transposed one's input channels) and one that counts the other channels of a single group.
void resolveWeights(ConvProblem& problem, const OpCall& call, WeightFormat format, int rank) {
  const TensorDesc& w = call.input(ConvArgs::kWeights);
  if (w.rank() != rank + 2) throw badShape("the weights must have rank {}, but are {}", rank + 2, w);
  const auto [shared, other, spatial] = format == WeightFormat::SpatialFirst    ? std::array{rank + 1, rank, 0}
                                        : format == WeightFormat::ChannelsFirst ? std::array{0, 1, 2}
                                                                                : std::array{0, rank + 1, 1};
  TensorDesc& view = problem.weights;
  if (&call.def == &depthwise_conv2d::kDef) {
    view = {{w.dtype, {w.shape[other], w.shape[shared], 1}}, {w.strides[other], w.strides[shared], 0}};
  } else {
    if (w.shape[shared] % problem.groups != 0) {
      throw badShape("the weights' {} channels do not divide into {} groups", w.shape[shared], problem.groups);
    }
    const int64_t perGroup = w.shape[shared] / problem.groups;
    view = {{w.dtype, {problem.groups, perGroup, w.shape[other]}},
            {perGroup * w.strides[shared], w.strides[shared], w.strides[other]}};
    if (problem.transposed) view = view.permuted({0, 2, 1});
  }
  for (int i = rank - 3; i < rank; ++i) {
    view.shape.push_back(i < 0 ? 1 : w.shape[spatial + i]);
    view.strides.push_back(i < 0 ? 0 : w.strides[spatial + i]);
  }
  checkShape(view.shape);
  problem.groups = view.shape[0];
  problem.outChannels = view.shape[1];
  problem.inChannels = view.shape[2];
}

Shape resultShape(const ConvProblem& problem, int rank) {
  return outputImageShape(problem.batch, problem.groups * problem.outChannels, problem.window, rank,
                          problem.channelsLast);
}

TensorTypes infer(const OpCall& call) {
  return {{call.input(0).dtype, resultShape(ConvProblem::from(call), spatialRank(call.def))}};
}

AxisOrder channelsInnermost(const OpCall& call, const TensorType& output) {
  return ConvArgs::from(call.def, call.args).channelsLast ? axisOrder(output.rank()) : channelsLastOrder(output.rank());
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const ConvProblem p = ConvProblem::from(call);
  const auto image = [&](size_t i) { return valuesOf<double>(channelsLastView(arrays.inputs[i], p.channelsLast)); };
  const std::vector<double> x = image(ConvArgs::kImage);
  // As [taps, groups, outChannels, inChannels].
  const auto w = valuesOf<double>(arrays.inputs[ConvArgs::kWeights], p.weights.permuted({3, 4, 5, 0, 1, 2}));
  std::vector<double> y =
      call.has(ConvArgs::kResidual) ? image(ConvArgs::kResidual) : std::vector<double>(arrays.outputs[0].lengthOf());
  const int64_t channels = p.groups * p.outChannels;
  for (int64_t b = 0; b < p.batch; ++b) {
    forEachTap(p.window, p.transposed, [&](int64_t position, int64_t tap, int64_t source) {
      const int64_t from = (b * p.inputPixels() + (p.transposed ? position : source)) * p.groups;
      const int64_t to = (b * p.outputPixels() + (p.transposed ? source : position)) * channels;
      for (int64_t o = 0; o < channels; ++o) {
        const double* cell = x.data() + (from + o / p.outChannels) * p.inChannels;
        const double* weights = w.data() + (tap * channels + o) * p.inChannels;
        double sum = 0;
        for (int64_t i = 0; i < p.inChannels; ++i) sum += cell[i] * weights[i];
        y[to + o] += sum;
      }
    });
  }
  const std::vector<double> bias =
      call.has(ConvArgs::kBias) ? valuesOf<double>(arrays.inputs[ConvArgs::kBias]) : std::vector<double>(channels);
  for (size_t i = 0; i < y.size(); ++i) y[i] = activate(p.activation, y[i] + bias[i % channels]);
  storeValues(y, channelsLastView(arrays.outputs[0], p.channelsLast));
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .minInputs = 2,
          .maxInputs = 4,
          .infer = infer,
          .reference = reference,
          .outputOrder = channelsInnermost};
}

}  // namespace

bool isConvolution(const OpDef& op) { return spatialRank(op) != 0; }

// After libnd4j's arguments come the groups, the padding after each axis, the output padding of each axis, the
// activation's kind and the algorithm. T: the activation's alpha and beta.
ConvArgs ConvArgs::from(const OpDef& op, const OpArgs& args) {
  const int rank = spatialRank(op);
  const size_t mode = 4 * rank;
  ConvArgs conv{readWindow(args, rank, mode + 4), readPaddingMode(args, rank), args.i(mode + 1, 0) != 0};
  conv.weightFormat = static_cast<WeightFormat>(inRange(args.i(mode + 2, 0), 0, 2, "the weight format"));
  conv.groups = inRange(args.i(mode + 3, 1), 1, kMaxWindowSize, "the number of groups");
  size_t next = mode + 4 + rank;
  for (int i = 3 - rank; i < 3; ++i) conv.outputPadding[i] = args.i(next++, 0);
  conv.activation = activationArgument(args, next, 0);
  const auto lastAlgorithm = static_cast<int64_t>(ConvAlgorithm::Winograd);
  conv.algorithm = static_cast<ConvAlgorithm>(inRange(args.i(next + 1, 0), 0, lastAlgorithm, "the algorithm"));
  return conv;
}

OpArgs ConvArgs::encode(const OpDef& op) const {
  const int rank = spatialRank(op);
  OpArgs args = encodeWindow(window, rank, padding);
  for (const int64_t value : {int64_t{channelsLast}, static_cast<int64_t>(weightFormat), groups}) {
    args.iArgs.push_back(value);
  }
  for (int i = 3 - rank; i < 3; ++i) args.iArgs.push_back(window[i].padAfter);
  args.iArgs.append(outputPadding.end() - rank, outputPadding.end());
  args.iArgs.push_back(static_cast<int64_t>(activation.kind));
  args.iArgs.push_back(static_cast<int64_t>(algorithm));
  args.tArgs = {activation.alpha, activation.beta};
  return args;
}

ConvProblem ConvProblem::from(const OpCall& call) {
  const int rank = spatialRank(call.def);
  const ConvArgs args = ConvArgs::from(call.def, call.args);
  const TensorDesc& x = imageInput(call, rank);
  floatInput(call, ConvArgs::kImage);
  const TensorDesc& w = inputOfType(call, ConvArgs::kWeights, x.dtype);
  ConvProblem problem{
      .window = args.window,
      .transposed = &call.def == &deconv1d::kDef || &call.def == &deconv2d::kDef || &call.def == &deconv3d::kDef,
      .channelsLast = args.channelsLast,
      .batch = x.shape[0],
      .groups = args.groups,
      .activation = args.activation,
      .algorithm = args.algorithm};
  resolveWeights(problem, call, args.weightFormat, rank);
  const int64_t channels = args.channelsLast ? x.shape.back() : x.shape[1];
  if (channels != problem.groups * problem.inChannels) {
    throw badShape("the input {} has {} channels, but the weights {} take {}", x, channels, w,
                   problem.groups * problem.inChannels);
  }
  for (int i = 3 - rank; i < 3; ++i) {
    WindowAxis& axis = problem.window[i];
    const int64_t kernel = problem.weights.shape[3 + i];
    if (axis.kernel > 0 && axis.kernel != kernel) {
      throw badShape("a kernel size of {} does not fit the weights {}", axis.kernel, w);
    }
    axis.kernel = kernel;
    const int64_t input = x.shape[i + rank - (args.channelsLast ? 2 : 1)];
    problem.transposed ? resolveTransposedAxis(axis, input, args.padding, args.outputPadding[i])
                       : resolveAxis(axis, input, args.padding);
  }
  if (call.has(ConvArgs::kBias)) {
    const TensorDesc& bias = inputOfType(call, ConvArgs::kBias, x.dtype);
    const Shape vector{problem.groups * problem.outChannels};
    if (bias.shape != vector && bias.shape != Shape{1, vector[0]}) {
      throw badShape("the bias must have shape {}, not {}", vector, bias.shape);
    }
  }
  if (call.has(ConvArgs::kResidual)) {
    const Shape& residual = inputOfType(call, ConvArgs::kResidual, x.dtype).shape;
    const Shape result = resultShape(problem, rank);
    if (residual != result) throw badShape("the residual must have shape {}, not {}", result, residual);
  }
  return problem;
}

const OpDef conv1d::kDef = define("conv1d", "x, w, bias?, residual?: convolution along one axis");
const OpDef conv2d::kDef = define("conv2d", "x, w, bias?, residual?: convolution along two axes");
const OpDef conv3dnew::kDef = define("conv3dnew", "x, w, bias?, residual?: convolution along three axes");
const OpDef depthwise_conv2d::kDef = define("depthwise_conv2d", "x, w, bias?, residual?: convolution of each channel");
const OpDef deconv1d::kDef = define("deconv1d", "x, w, bias?, residual?: transposed convolution along one axis");
const OpDef deconv2d::kDef = define("deconv2d", "x, w, bias?, residual?: transposed convolution along two axes");
const OpDef deconv3d::kDef = define("deconv3d", "x, w, bias?, residual?: transposed convolution along three axes");

}  // namespace sd::ops
