#include "graph/trainer.h"

#include <cmath>

#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "graph/test_graph.h"
#include "support/files.h"

namespace sd::test {
namespace {

using graph::Graph;
using graph::Loss;
using graph::NamedArrays;
using graph::Optimizer;
using graph::Trainer;

NDArray filled(const Shape& shape, double value) { return NDArray::allocate({DataType::FLOAT32, shape}).assign(value); }

// The loss is w^2, from w = 1.
Graph parabola() {
  Graph graph;
  graph.add<ops::square>({graph.addVariable(array<double>({1}, {1}), "w")}, {}, "loss");
  return graph;
}

double afterTwoSteps(const Optimizer& optimizer) {
  Trainer trainer(parabola(), {.optimizer = optimizer});
  EXPECT_EQ(trainer.step({}), 1);
  trainer.step({});
  return trainer.variable("w").e<double>(0);
}

// Convolution, batch norm, ReLU, dropout, noise and a dense layer.
Graph network() {
  Graph graph;
  const auto variable = [&](const NDArray& value, const std::string& name) { return graph.addVariable(value, name); };
  const ops::ConvArgs conv{.window = {{{}, {3}, {3}}}, .weightFormat = ops::WeightFormat::ChannelsFirst};
  ValueId x = graph.add<ops::conv2d>({graph.addInput("x", {}), variable(random({4, 2, 3, 3}), "body.w")},
                                     conv.encode(ops::conv2d::kDef), "conv");
  x = graph.add<ops::batchnorm>({x, variable(filled({4}, 0), "body.mean"), variable(filled({4}, 1), "body.variance"),
                                 variable(filled({4}, 1), "body.gamma"), variable(filled({4}, 0), "body.beta")},
                                ops::BatchNormArgs{.axes = {1}}.encode());
  x = graph.add<ops::dropout_layer>({graph.add<ops::flatten_2d>({graph.add<ops::relu>({x})})}, {.tArgs = {0.1}});
  const ValueId scores = graph.add<ops::matmul>({x, variable(random({16, 2}), "head.w")}, {}, "scores");
  const ValueId noise = graph.add<ops::random_normal>({graph.add<ops::shape_of>({scores})}, {.tArgs = {0, 0.01}});
  graph.addOutput(scores);
  graph.addOutput(addLoss(graph, Loss::CrossEntropy, graph.add<ops::add>({scores, noise}),
                          graph.addInput("labels", {DataType::INT64})));
  return graph;
}

// The label says which channel is brighter.
NamedArrays examples(int64_t rows) {
  const NDArray x = random({rows, 2, 4, 4});
  NDArray labels = NDArray::allocate({DataType::INT64, {rows}});
  for (int64_t row = 0; row < rows; ++row) {
    labels.p(row, row % 2);
    x.slice(0, row, row + 1).slice(1, row % 2, row % 2 + 1).assign(random({4, 4}, DataType::FLOAT32, 1, 2));
  }
  return {{"x", x}, {"labels", labels}};
}

TEST(Trainer, FollowsEachOptimisersFormula) {
  EXPECT_DOUBLE_EQ(afterTwoSteps(Optimizer::sgd(0.1)), 0.64);
  EXPECT_DOUBLE_EQ(afterTwoSteps(Optimizer::sgd(0.1, 0.5)), 0.8 - 0.1 * (1 + 1.6));
  EXPECT_DOUBLE_EQ(afterTwoSteps({Optimizer::Kind::Nesterov, 0.1, 0.5}), 0.7 - 0.1 * (1.4 + 0.5 * 2.4));
  EXPECT_DOUBLE_EQ(afterTwoSteps({Optimizer::Kind::Sgd, 0.1, 0, 0, 0, /*weightDecay=*/1}), 0.49);
  EXPECT_NEAR(afterTwoSteps({Optimizer::Kind::Sgd, 0.1, 0, 0, 0, 0, /*maxGradientNorm=*/0.5}), 0.9, 1e-6);
  // Adam's first step is the learning rate.
  const auto secondChange = [](double w) {
    return 0.1 * (0.09 * 2 + 0.1 * 2 * w) / 0.19 / std::sqrt((0.000999 * 4 + 0.001 * 4 * w * w) / 0.001999);
  };
  EXPECT_NEAR(afterTwoSteps(Optimizer::adam(0.1)), 0.9 - secondChange(0.9), 1e-8);
  EXPECT_NEAR(afterTwoSteps(Optimizer::adamW(0.1, 0.5)), 0.85 * 0.95 - secondChange(0.85), 1e-8);
}

TEST(Trainer, LearnsAndGivesAGraphForInference) {
  Trainer trainer(network(), {.optimizer = Optimizer::adam(0.02)});
  EXPECT_EQ(trainer.trainedVariables(), (Names{"body.w", "body.gamma", "body.beta", "head.w"}));
  int batches = 0;
  EXPECT_LT(trainer.fit(examples(50),
                        {.epochs = 12, .batchSize = 16, .progress = [&](const auto&) { return ++batches > 0; }}),
            0.1);
  EXPECT_EQ(batches, 48);
  EXPECT_EQ(trainer.epochs(), 12);

  const Model model(trainer.graph());
  EXPECT_EQ(model.outputNames(), Names{"scores"});
  const NamedArrays unseen{{"x", examples(20).at("x")}};
  const NDArray scores = model.run(unseen).at("scores");
  EXPECT_ARRAY_EQ(model.run(unseen).at("scores"), scores);
  for (int row = 0; row < 20; ++row) EXPECT_GT(scores.e<float>(row, row % 2), scores.e<float>(row, 1 - row % 2));
}

TEST(Trainer, MovesRunningStatisticsTowardsTheBatchs) {
  const Graph graph = network();
  const NamedArrays batch = examples(6);
  Trainer trainer(graph);
  trainer.step(batch);
  const std::vector<double> values =
      Model(graph, {.outputs = {"conv"}}).run(batch).at("conv").slice(1, 0, 1).toVector<double>();
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(trainer.variable("body.mean").e<double>(0), 0.1 * sum / 24, 1e-5);
  EXPECT_NEAR(trainer.variable("body.variance").e<double>(0), 0.9 + 0.1 * (squares - sum * sum / 24) / 23, 1e-5);
}

TEST(Trainer, GivesTheSameGradientsWhenABatchNormTakesOverAReLU) {
  for (const float ceiling : {6.0F, INFINITY}) {
    TestGraph graph;
    const ValueId x = graph.addVariable(random({40, 3}, DataType::DOUBLE), "x");
    const ValueId gain = graph.addVariable(filled({3}, 5).cast(DataType::DOUBLE), "gain");
    const ValueId norm = graph.addNode(ops::batchnorm_training::kDef, {x, graph.weights({3}), graph.weights({3}), gain},
                                       ops::BatchTrainingArgs{{.hasBeta = false}}.encode(), Names(5))[0];
    graph.add<ops::sin>({graph.add<ops::clipbyvalue>({norm, graph.scalar(0), graph.scalar(ceiling)})}, {}, "loss");
    Trainer trainer(graph);
    trainer.step({});
    const NamedArrays expected = Model(graph::withGradients(graph, "loss")).run(NamedArrays());
    for (const char* name : {"x", "gain"})
      EXPECT_ARRAY_NEAR(trainer.gradient(name), expected.at(graph::gradientName(name)), 1e-12);
  }
}

TEST(Trainer, SeparatesVectorsThatAnExporterMerged) {
  Graph graph;
  const ValueId first = graph.addVariable(filled({1}, 0), "first");
  const ValueId second = graph.addNode(ops::identity::kDef, {first}, {}, {"second"}, "Identity_0")[0];
  graph.add<ops::subtract>({first, second}, {}, "loss");
  Trainer trainer(graph, {.optimizer = Optimizer::sgd(1)});
  trainer.step({});
  EXPECT_ARRAY_EQ(Trainer::resume(trainer.checkpoint()).variable("second"), filled({1}, 1));
  EXPECT_ARRAY_EQ(trainer.variable("first"), filled({1}, -1));
}

TEST(Trainer, LeavesFrozenVariablesAndTheirStatisticsAlone) {
  const Graph graph = network();
  for (const graph::TrainerOptions& options :
       {graph::TrainerOptions{.frozen = {"body.*"}}, {.trainable = {"head.w"}}}) {
    Trainer trainer(graph, options);
    const NDArray head = trainer.variable("head.w");
    trainer.fit(examples(8));
    EXPECT_EQ(trainer.trainedVariables(), Names{"head.w"});
    EXPECT_FALSE(arraysNear(trainer.variable("head.w"), head, 0));
    EXPECT_ARRAY_EQ(trainer.variable("body.mean"), filled({4}, 0));
  }
  EXPECT_FAILS(Trainer(graph, {.frozen = {"tail*"}}), "no variable named 'tail*'");
  EXPECT_FAILS(Trainer(graph, {.frozen = {"*"}}), "depends on no variable that may be trained");
}

TEST(Trainer, DropsOtherElementsInEachStep) {
  Graph graph;
  graph.add<ops::dropout_layer>({graph.addVariable(filled({1000}, 1), "w")}, {.tArgs = {0.2}}, "loss");
  Trainer trainer(graph, {.optimizer = Optimizer::sgd(0)});
  EXPECT_NEAR(trainer.step({}), 1000, 60);
  const NDArray first = trainer.gradient("w");
  EXPECT_NEAR(std::ranges::count(first.toVector<float>(), 1.25F), 800, 50);
  trainer.step({});
  EXPECT_FALSE(arraysNear(trainer.gradient("w"), first, 0));
  EXPECT_EQ(Trainer(graph, {.dropout = false}).step({}), 1000);
}

TEST(Trainer, ResumesFromAFileToTheSameBitsOnOtherThreads) {
  const Graph graph = network();
  const NamedArrays data = examples(37);
  const graph::TrainerOptions options{.optimizer = Optimizer::adamW(0.01), .frozen = {"body.beta"}, .seed = 5};
  Trainer whole(graph, options);
  const double loss = whole.fit(data, {.epochs = 3, .batchSize = 8});

  const ScratchFolder folder;
  Trainer first(graph, options);
  first.fit(data, {.epochs = 3, .batchSize = 8, .progress = [&](const auto&) { return first.steps() < 7; }});
  formats::saveGraph(first.checkpoint(), folder / "checkpoint.sdfb");
  Trainer second = Trainer::resume(formats::loadGraph(folder / "checkpoint.sdfb"), {.threads = 3});
  EXPECT_EQ(second.fit(data, {.epochs = 3 - second.epochs(), .batchSize = 8}), loss);
  for (const char* name : {"body.w", "body.variance", "body.beta", "head.w"})
    EXPECT_ARRAY_EQ(second.variable(name), whole.variable(name));
  EXPECT_FAILS(Trainer::resume(graph), "not a checkpoint");
}

TEST(Trainer, ChangesNothingInAStepThatFails) {
  Trainer trainer(network());
  const NDArray before = trainer.variable("body.mean");
  NamedArrays batch = examples(4);
  EXPECT_FAILS(trainer.step({{"x", batch.at("x")}}), "input 'labels' is missing");
  EXPECT_FAILS(trainer.step({{"image", batch.at("x")}}), "no input named 'image'");
  EXPECT_FAILS(trainer.fit({{"x", batch.at("x")}, {"labels", examples(3).at("labels")}}), "has 3 rows");
  EXPECT_FAILS(trainer.setLearningRate(-1), "the learning rate");
  batch.at("x").p(0, NAN);
  EXPECT_FAILS(trainer.step(batch), "the loss is");
  batch.at("labels").p(0, 2);
  EXPECT_FAILS(trainer.step(batch), "out of range");
  EXPECT_EQ(trainer.steps(), 0);
  EXPECT_ARRAY_EQ(trainer.variable("body.mean"), before);
}

TEST(Trainer, RefusesAGradientThatIsNotFinite) {
  Graph graph;
  graph.add<ops::sqrt>({graph.addVariable(filled({2}, 0), "w")}, {}, "loss");
  Trainer trainer(graph);
  EXPECT_FAILS(trainer.step({}), "the gradient of 'w' has a norm of inf");
  EXPECT_ARRAY_EQ(trainer.variable("w"), filled({2}, 0));
}

TEST(Losses, AreMeansOverTheBatch) {
  const auto lossOf = [](Loss kind, const NDArray& target) {
    Graph graph;
    graph.addOutput(addLoss(graph, kind, graph.addConstant(array({2, 2}, {0, 0, 1, -1})), graph.addConstant(target)));
    return Model(graph).run(NamedArrays()).at("loss").e<double>(0);
  };
  const double second = std::log1p(std::exp(2));
  EXPECT_NEAR(lossOf(Loss::CrossEntropy, array<int32_t>({2}, {0, 1})), (std::log(2) + second) / 2, 1e-6);
  EXPECT_NEAR(lossOf(Loss::CrossEntropy, array<int64_t>({2}, {-100, 1})), second, 1e-6);
  const NDArray target = array({2, 2}, {1, 0, 0, 1});
  EXPECT_NEAR(lossOf(Loss::SoftCrossEntropy, target), (std::log(2) + second) / 2, 1e-6);
  EXPECT_NEAR(lossOf(Loss::BinaryCrossEntropy, target), (std::log(2) + std::log1p(std::exp(1))) / 2, 1e-6);
  EXPECT_EQ(lossOf(Loss::MeanSquaredError, target), 1.5);
  EXPECT_EQ(lossOf(Loss::MeanAbsoluteError, target), 1);
  EXPECT_FAILS(lossOf(Loss::MeanSquaredError, array({2}, {1, 0})), "cannot be reshaped");
}

}  // namespace
}  // namespace sd::test
