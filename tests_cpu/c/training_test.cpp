#include <spindle_training.h>

#include "c/c_api.h"
#include "support/files.h"

namespace {

using Trainer = Owned<spindle_trainer, spindle_trainer_release>;
using TrainerOptions = Owned<spindle_trainer_options, spindle_trainer_options_release>;

// The loss is the mean of (w x - x)^2, from w = 0.
class CTraining : public testing::Test {
 protected:
  void SetUp() override {
    const spindle_value_info info{.name = "x", .dtype = SPINDLE_F32, .rank = -1};
    spindle_value factors[2];
    spindle_value product = SPINDLE_NO_VALUE;
    ASSERT_OK(spindle_graph_create(graph.out()));
    ASSERT_OK(spindle_graph_add_input(graph, &info, nullptr, &factors[0]));
    ASSERT_OK(spindle_graph_add_variable(graph, floats({0}, {}), "w", &weight));
    factors[1] = weight;
    ASSERT_OK(spindle_graph_add_node(graph, "multiply", factors, 2, nullptr, nullptr, &product, 1));
    ASSERT_OK(spindle_graph_add_loss(graph, SPINDLE_MEAN_SQUARED_ERROR, product, factors[0], nullptr, &loss));
  }

  Graph graph;
  spindle_value weight = SPINDLE_NO_VALUE;
  spindle_value loss = SPINDLE_NO_VALUE;
  const Array x = floats({1, -1, 1, -1}, {4});
  const spindle_named_array data{"x", x};
};

TEST_F(CTraining, AddsAndChecksGradients) {
  spindle_value gradient = SPINDLE_NO_VALUE;
  ASSERT_OK(spindle_graph_add_gradients(graph, loss, &weight, 1, &gradient));
  ASSERT_OK(spindle_graph_add_output(graph, gradient));
  Model model;
  Array result;
  ASSERT_OK(spindle_model_create(graph, nullptr, model.out()));
  ASSERT_OK(spindle_model_run(model, &data.array, 1, result.out(), 1, nullptr));
  EXPECT_EQ(valuesOf(result), Floats{-2});
  double error = 1;
  ASSERT_OK(spindle_graph_check_gradients(graph, &data, 1, &error));
  EXPECT_LT(error, 1e-6);
  EXPECT_STATUS(spindle_graph_add_loss(graph, 9, weight, weight, "other", &gradient), SPINDLE_BAD_ARGUMENT,
                "no loss number 9");
}

TEST_F(CTraining, FitsStopsAndResumes) {
  TrainerOptions options;
  ASSERT_OK(spindle_trainer_options_create(options.out()));
  for (const auto& [key, value] : {std::pair{"optimizer", "sgd"}, {"learning_rate", "0.25"}, {"momentum", "0"}}) {
    ASSERT_OK(spindle_trainer_options_set(options, key, value));
  }
  EXPECT_STATUS(spindle_trainer_options_set(options, "optimizer", "newton"), SPINDLE_BAD_ARGUMENT, "adamw");
  Trainer first;
  ASSERT_OK(spindle_trainer_create(graph, options, first.out()));
  const spindle_fit_options once{5, 2, true, [](const spindle_fit_progress* now, void*) { return now->epoch == 0; }};
  double value = 0;
  ASSERT_OK(spindle_trainer_fit(first, &data, 1, &once, &value));
  EXPECT_EQ(spindle_trainer_steps(first), 3);

  const sd::test::ScratchFolder folder;
  const std::string path = folder / "checkpoint.sdfb";
  ASSERT_OK(spindle_trainer_save_checkpoint(first, path.c_str()));
  Trainer second;
  ASSERT_OK(spindle_trainer_resume(path.c_str(), nullptr, second.out()));
  ASSERT_OK(spindle_trainer_step(second, &data, 1, &value));
  EXPECT_EQ(value, 1.0 / 64);
  Array trained;
  ASSERT_OK(spindle_trainer_variable(second, "w", trained.out()));
  EXPECT_EQ(valuesOf(trained), Floats{15.0F / 16});
  EXPECT_STATUS(spindle_trainer_step(second, nullptr, 1, &value), SPINDLE_BAD_ARGUMENT, "NULL");
}

}  // namespace
