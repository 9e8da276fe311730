#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "graph/grad_check.h"
#include "graph/trainer.h"
#include "support/files.h"
#include "support/ncnn_model.h"
#include "support/onnx_writer.h"

namespace sd::test {
namespace {

using namespace onnx;
using Names = std::vector<std::string>;

// Batch norm and dropout, as exported for inference or for training.
graph::Graph onnxLayers(bool training) {
  ModelWriter model;
  model.input("x", {-1, 2});
  for (const char* name : {"gain", "bias", "mean", "variance"}) model.initializer(tensor(name, array({2}, {1, 1})));
  model.initializer(tensor("rate", array({}, {0.5}))).initializer(tensor("mode", array<bool>({}, {training})));
  model.node("BatchNormalization", {"x", "gain", "bias", "mean", "variance"},
             training ? Names{"normed", "nextMean", "nextVariance"} : Names{"normed"},
             {floatAttribute("momentum", 0.5), floatAttribute("epsilon", 0), intAttribute("training_mode", training)});
  const std::string bytes = model.node("Dropout", {"normed", "rate", "mode"}, {"y", "mask"}).output("y").bytes();
  return formats::loadGraph(std::as_bytes(std::span(bytes)));
}

TEST(Training, TakesOnnxLayersInEitherMode) {
  for (const bool training : {false, true}) {
    const graph::Graph graph = onnxLayers(training);
    const ScratchFolder folder;
    formats::saveGraph(graph, folder / "layers.sdfb");
    EXPECT_EQ(variableNames(formats::loadGraph(folder / "layers.sdfb")), (Names{"gain", "bias", "mean", "variance"}));

    // Each channel's mean is 3, and its variance 4.
    const NDArray x = array({2, 1, 1}, {1, 5}).broadcastTo({2, 500, 2}).reshape({1000, 2});
    graph::Trainer trainer(graph, {.loss = "y", .optimizer = graph::Optimizer::sgd(0)});
    trainer.step({{"x", x}});
    EXPECT_EQ(trainer.trainedVariables(), (Names{"gain", "bias"}));
    EXPECT_ARRAY_EQ(trainer.variable("mean"), array({2}, {2, 2}));
    EXPECT_ARRAY_EQ(trainer.variable("variance"), array({2}, {2.5, 2.5}));
    // Without dropout, the two halves of the batch would cancel.
    EXPECT_FALSE(arraysNear(trainer.gradient("gain"), array({2}, {0, 0}), 0.5));
    const NDArray y = graph::Model(trainer.graph()).run({{"x", array({1, 2}, {2, 2}).broadcastTo({50, 2})}}).at("y");
    EXPECT_ARRAY_NEAR(y, array({}, {1}).broadcastTo({50, 2}), 1e-6);
  }
}

TEST(Training, DifferentiatesAnNcnnModel) {
  const NcnnWeights weights = NcnnWeights().tagged(random({36}).toVector<float>()).raw({0.5, 0}).tagged({1, -2});
  const graph::Graph graph = loadNcnn(
      "7767517\n4 4\nInput in 0 1 x 0=4 1=4 2=2\nConvolution conv 1 1 x a 0=2 1=3 5=1 6=36 9=1\n"
      "Pooling pool 1 1 a b 0=1 4=1\nInnerProduct dense 1 1 b y 0=1 2=2\n",
      weights.bytes);
  EXPECT_EQ(variableNames(graph).size(), 3U);
  const graph::GradCheck::Result result = graph::GradCheck().run(graph, {{"x", random({2, 4, 4})}});
  EXPECT_TRUE(result.passed) << toString(result);
}

}  // namespace
}  // namespace sd::test
