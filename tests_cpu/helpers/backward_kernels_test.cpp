#include "ops/declarable/ops.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using namespace ops;

NDArray gradientFor(const OpDef& op, const std::vector<NDArray>& inputs, const OpArgs& args) {
  return random(evaluate(op, inputs, args).shape(), DataType::FLOAT32, -0.25, 0.25);
}

void expectConvGradients(const OpDef& op, const Shape& image, const Shape& weights, const ConvArgs& conv,
                         std::string_view weightKernel, double tolerance = 2e-5) {
  SCOPED_TRACE(formatText("{} of {} by {}", op.name, image, weights));
  const NDArray x = random(image);
  const NDArray w = random(weights);
  const std::vector<NDArray> inputs{gradientFor(op, {x, w}, conv.encode(op)), x, w};
  const OpArgs args = backwardArgs(op, conv.encode(op));
  expectKernelsMatchReference(conv_input_gradient::kDef, inputs, args, tolerance, "cpu/conv-input");
  expectKernelsMatchReference(conv_weight_gradient::kDef, inputs, args, tolerance, weightKernel);
}

ConvArgs square(int64_t stride, int64_t padding, int64_t dilation = 1, int64_t groups = 1) {
  const WindowAxis axis{0, stride, dilation, padding, padding};
  return {.window = {WindowAxis(), axis, axis}, .weightFormat = WeightFormat::ChannelsFirst, .groups = groups};
}

TEST(BackwardKernels, TakeConvolutionsOfEveryKind) {
  expectConvGradients(conv2d::kDef, {3, 2, 24, 23}, {6, 2, 5, 5}, square(1, 2), "cpu/gemm");
  expectConvGradients(conv2d::kDef, {2, 17, 9, 8}, {70, 17, 3, 3}, square(2, 1), "cpu/gemm");
  expectConvGradients(conv2d::kDef, {2, 32, 12, 12}, {16, 32, 1, 1}, square(1, 0), "cpu/gemm");
  expectConvGradients(conv2d::kDef, {1, 5, 8, 7}, {3, 5, 1, 1}, square(2, 0), "cpu/gemm");
  expectConvGradients(conv2d::kDef, {1, 8, 11, 12}, {8, 4, 3, 2}, square(4, 5, 2, 2), "cpu/gemm");
  expectConvGradients(conv2d::kDef, {2, 19, 9, 10}, {19, 1, 3, 5}, square(2, 2, 1, 19), "cpu/depthwise");
  expectConvGradients(depthwise_conv2d::kDef, {2, 3, 5, 6}, {2, 3, 3, 3}, square(1, 1), "cpu/gemm");
  expectConvGradients(deconv2d::kDef, {2, 6, 4, 5}, {6, 4, 4, 3}, square(2, 1, 1, 2), "cpu/gemm");
}

TEST(BackwardKernels, TakeRandomConvolutions) {
  const OpDef* const kOps[] = {&conv1d::kDef,   &conv2d::kDef,   &conv3dnew::kDef,
                               &deconv1d::kDef, &deconv2d::kDef, &deconv3d::kDef};
  for (int trial = 0; trial < 36; ++trial) {
    const int rank = trial % 3 + 1;
    const int64_t groups = trial % 4 == 0 ? 4 : 1;
    const int64_t in = groups > 1 ? randomInt(1, 2) : randomInt(1, 5);
    const int64_t out = groups > 1 ? in : randomInt(1, 5);
    ConvArgs args{.padding = PaddingMode(randomInt(0, 4)), .channelsLast = trial % 5 < 2, .groups = groups};
    Shape image{2};
    Shape weights;
    for (int i = 3 - rank; i < 3; ++i) {
      args.window[i] = {randomInt(1, 3), randomInt(1, 3), randomInt(1, 2), randomInt(0, 2), randomInt(0, 2)};
      image.push_back(randomInt(5, 6));
      weights.push_back(args.window[i].kernel);
    }
    image.insertAt(args.channelsLast ? image.size() : 1, groups * in);
    weights.push_back(trial % 6 < 3 ? in : out);
    weights.push_back(groups * (trial % 6 < 3 ? out : in));
    expectConvGradients(*kOps[trial % 6], image, weights, args, "cpu/", 5e-5);
  }
}

TEST(BackwardKernels, TakeThreeByThreeWeightsByWinograd) {
  expectConvGradients(conv2d::kDef, {2, 35, 12, 11}, {67, 35, 3, 3}, square(1, 1), "cpu/winograd", 3e-4);
  ConvArgs forced = square(1, 0);
  forced.algorithm = ConvAlgorithm::Winograd;
  expectConvGradients(conv2d::kDef, {5, 3, 23, 27}, {5, 3, 3, 3}, forced, "cpu/winograd", 3e-4);
}

TEST(BackwardKernels, SpreadPoolsGradients) {
  for (const OpDef* op : {&maxpool2d::kDef, &avgpool2d::kDef, &maxpool3dnew::kDef}) {
    for (const WindowAxis axis : {WindowAxis{3, 2, 1, 1, 1}, WindowAxis{2, 3, 2, 3, 0}}) {
      const OpArgs args = PoolArgs{.window = {axis, axis, axis}, .ceilMode = true}.encode(*op);
      // Few values, so that maxima tie.
      const Shape shape = op == &maxpool3dnew::kDef ? Shape{2, 3, 5, 4, 6} : Shape{1, 37, 22, 23};
      const NDArray x = evaluate(ops::floor::kDef, {random(shape, DataType::FLOAT32, -3, 3)});
      expectKernelsMatchReference(pool_gradient::kDef, {gradientFor(*op, {x}, args), x, evaluate(*op, {x}, args)},
                                  backwardArgs(*op, args), 1e-6, "cpu/pool");
    }
  }
}

TEST(BackwardKernels, SpreadResizesAndViews) {
  const NDArray x = random({2, 19, 5, 8});
  for (const int64_t mode : {0, 1, 2}) {
    const NDArray sizes = array<int64_t>({4}, {2, mode == 2 ? 7 : 19, 11, 5});
    expectKernelsMatchReference(resize_gradient::kDef,
                                {random({2, sizes.e<int64_t>(1), 11, 5}), x, absent(), absent(), sizes},
                                backwardArgs(resize::kDef, {.iArgs = {mode}}), 1e-5, "cpu/resize");
  }
  const OpArgs args = SliceAxesArgs{{-2, 1}, {0, 4}, {1, 3}, {-3, 1}}.encode();
  expectKernelsMatchReference(view_gradient::kDef, {gradientFor(slice_axes::kDef, {x}, args), x},
                              backwardArgs(slice_axes::kDef, args), 0, "cpu/view");
}

TEST(BackwardKernels, TakeActivationsAndRows) {
  const NDArray dy = random({3, 37, 5});
  const NDArray x = random(dy.shape(), DataType::FLOAT32, -8, 8);
  for (int64_t kind = 0; kind <= static_cast<int64_t>(Activation::Kind::GeluTanh); ++kind) {
    expectKernelsMatchReference(activation_gradient::kDef, {dy, x}, {.iArgs = {kind}, .tArgs = {0.25, 0.5}}, 3e-6,
                                "cpu/activation");
  }
  for (const OpDef* op : {&softmax::kDef, &log_softmax::kDef}) {
    const OpArgs args{.iArgs = {1}};
    expectKernelsMatchReference(softmax_gradient::kDef, {dy, evaluate(*op, {x}, args)}, backwardArgs(*op, args), 3e-6,
                                "cpu/softmax");
  }
  for (const OpDef* op : {&layer_norm::kDef, &rms_norm::kDef}) {
    expectKernelsMatchReference(norm_gradient::kDef, {dy, x}, backwardArgs(*op, {.iArgs = {1}, .tArgs = {1e-3}}), 1e-6,
                                "cpu/norm");
  }
}

TEST(BackwardKernels, TakeBatchNormsFarFromZero) {
  for (const double ceiling : {0.0, 0.75}) {
    const NDArray x = random({3, 19, 11, 29}, DataType::FLOAT32, 100, 102);
    const NDArray gamma = random({19});
    const NDArray beta = random({19});
    const OpArgs args = BatchTrainingArgs{{.axes = {1}}, 0.8, true, ceiling}.encode();
    expectKernelsMatchReference(batchnorm_training::kDef, {x, random({19}), random({19}), gamma, beta}, args, 2e-5,
                                "cpu/batchnorm");
    expectKernelsMatchReference(batchnorm_gradient::kDef,
                                {random(x.shape()), x, random({19}, DataType::FLOAT32, 100.9, 101.1),
                                 random({19}, DataType::FLOAT32, 0.3, 0.4), gamma, beta},
                                args, 2e-5, "cpu/batchnorm");
  }
}

TEST(BackwardKernels, GoBackThroughTime) {
  const int64_t units = 19;
  for (const auto& [op, gates] : {std::pair{&rnn_steps::kDef, 1}, {&gru_steps::kDef, 3}, {&lstm_steps::kDef, 4}}) {
    for (const int64_t directions : {1, 2}) {
      const Shape state{directions, 9, units};
      std::vector<NDArray> inputs{random({4, directions, 9, units}), random(state),
                                  gates == 4 ? random(state) : absent(), random({4, 9, directions * gates * units}),
                                  random({directions, gates * units, units}, DataType::FLOAT32, -0.3, 0.3)};
      if (directions == 2) {
        inputs.insert(inputs.end(),
                      {random({2, gates * units}), array<int32_t>({9}, {4, 0, 1, 2, 3, 4, 4, 1, 2}), random(state)});
        if (gates == 4) inputs.push_back(random(state));
      }
      for (const bool variant : {false, gates == 3}) {
        expectKernelsMatchReference(recurrent_gradient::kDef, inputs,
                                    backwardArgs(*op, RecurrentArgs{.variant = variant}.encode()), 1e-5,
                                    "cpu/recurrent");
      }
    }
  }
}

TEST(BackwardKernels, DropAndUpdate) {
  const NDArray w = random({5, 1003});
  expectKernelsMatchReference(dropout_training::kDef, {w, array({}, {0.3}), array<int64_t>({}, {-5})}, {}, 1e-6,
                              "cpu/dropout");
  const NDArray settings = array<double>({7}, {0.1, 0.9, 0.99, 1e-8, 0.05, 0.5, 3});
  std::vector<NDArray> inputs{w, random(w.shape()), settings};
  for (const int64_t kind : {0, 1, 2, 3}) {
    if (kind == 1 || kind == 2) inputs.push_back(random(w.shape(), DataType::FLOAT32, 0.1, 1));
    expectKernelsMatchReference(optimizer_step::kDef, inputs, {.iArgs = {kind}}, 1e-6, "cpu/optimizer");
  }
}

}  // namespace
}  // namespace sd::test
