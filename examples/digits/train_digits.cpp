// Builds a small CNN, trains it on handwritten digits, tests it on those that were held out, and saves it.

#include <cmath>
#include <cstdio>

#include "array/ndarray_factory.h"
#include "formats/array_files.h"
#include "formats/model_files.h"
#include "graph/trainer.h"
#include "ops/declarable/ops.h"

using namespace sd;
using graph::ValueId;

constexpr int64_t kHeldOut = 360;
constexpr int64_t kEpochs = 30;

static NDArray filled(const Shape& shape, double value) {
  return NDArray::allocate({DataType::FLOAT32, shape}).assign(value);
}

// Random weights whose last axis runs over the outputs, scaled to keep the signal's size.
static ValueId addWeights(graph::Graph& network, const Shape& shape) {
  const NDArray sizes = NDArrayFactory::create<int64_t>('c', {std::ssize(shape)}, shape);
  const double deviation = std::sqrt(static_cast<double>(shape.back()) / static_cast<double>(elementCount(shape)));
  return network.addVariable(
      ops::random_normal().evaluate({&sizes}, {.iArgs = {elementCount(shape)}, .tArgs = {0, deviation}})[0]);
}

// A 3 x 3 convolution, batch norm and ReLU.
static ValueId addBlock(graph::Graph& network, ValueId x, int64_t in, int64_t out) {
  const ops::ConvArgs conv{.window = {{{}, {.kernel = 3}, {.kernel = 3}}}, .padding = ops::PaddingMode::Same};
  x = network.add<ops::conv2d>({x, addWeights(network, {3, 3, in, out})}, conv.encode(ops::conv2d::kDef));
  std::vector<ValueId> inputs{x};
  // The running mean and variance, the gain and the bias.
  for (const double start : {0, 1, 1, 0}) inputs.push_back(network.addVariable(filled({out}, start)));
  return network.add<ops::relu>({network.add<ops::batchnorm>(inputs, ops::BatchNormArgs{.axes = {1}}.encode())});
}

static graph::Graph buildNetwork() {
  graph::Graph network;
  ValueId x = network.addInput("image", {DataType::FLOAT32, {{graph::Dim("batch"), 1, 8, 8}}});
  x = addBlock(network, addBlock(network, x, 1, 32), 32, 32);
  x = network.add<ops::maxpool2d>({x}, {.iArgs = {2, 2, 2, 2, 0, 0, 1, 1, 0}});
  x = network.add<ops::flatten_2d>({addBlock(network, x, 32, 64)});
  x = network.add<ops::dropout_layer>({x}, {.tArgs = {0.5}});
  const ValueId scores = network.add<ops::matmul>({x, addWeights(network, {64 * 4 * 4, 10})});
  network.addOutput(network.add<ops::softmax>({scores}, {}, "probabilities"));
  addLoss(network, graph::Loss::CrossEntropy, scores, network.addInput("label", {DataType::UINT8}));
  return network;
}

static void train(const std::filesystem::path& folder, const std::filesystem::path& output) {
  const NDArray ink = formats::loadArray(folder / "images.npy").cast(DataType::FLOAT32);
  const NDArray fullInk = filled({}, 16);
  const NDArray images = ops::divide().evaluate({&ink, &fullInk})[0];
  const NDArray labels = formats::loadArray(folder / "labels.npy");
  const int64_t rows = labels.lengthOf() - kHeldOut;

  graph::Trainer trainer(buildNetwork(), {.optimizer = graph::Optimizer::adamW(3e-3)});
  const auto report = [&](const graph::FitProgress& progress) {
    if (!progress.endsEpoch()) return true;
    std::printf("Epoch %2d: loss %.4f\n", static_cast<int>(progress.epoch + 1), progress.meanLoss);
    trainer.setLearningRate(0.9 * trainer.options().optimizer.learningRate);
    return true;
  };
  trainer.fit({{"image", images.slice(0, 0, rows)}, {"label", labels.slice(0, 0, rows)}},
              {.epochs = kEpochs, .progress = report});
  formats::saveGraph(trainer.graph(), output);

  const NDArray unseen = images.slice(0, rows, rows + kHeldOut);
  const NDArray probabilities = formats::loadModel(output).run({{"image", unseen}}).at("probabilities");
  const NDArray guesses = ops::argmax().evaluate({&probabilities}, {.iArgs = {1}})[0];
  int right = 0;
  for (int64_t i = 0; i < kHeldOut; ++i) right += guesses.e<int64_t>(i) == labels.e<int64_t>(rows + i) ? 1 : 0;
  std::printf("%.1f%% of the held-out digits are right\n", 100.0 * right / kHeldOut);
}

// NOLINTNEXTLINE(bugprone-exception-escape): sd::Error covers every failure that bad input can cause
int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: train_digits DATA_FOLDER MODEL.sdfb\n", stderr);
    return 2;
  }
  try {
    train(argv[1], argv[2]);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
