#include <filesystem>
#include <fstream>
#include <sstream>

#include "c_api.h"

namespace {

// y = relu(x + [1,-10]), with a free batch axis.
Graph buildGraph() {
  Graph graph;
  const int64_t shape[] = {-1, 2};
  const char* axisNames[] = {"batch", nullptr};
  const spindle_value_info input{"x", SPINDLE_F32, 2, shape, axisNames};
  spindle_value operands[2], sum = 0, y = 0;
  const char* name = "y";
  EXPECT_EQ(spindle_graph_create(graph.out()), SPINDLE_OK);
  EXPECT_EQ(spindle_graph_add_input(graph, &input, nullptr, &operands[0]), SPINDLE_OK);
  EXPECT_EQ(spindle_graph_add_constant(graph, floats({1, -10}, {2}), nullptr, &operands[1]), SPINDLE_OK);
  EXPECT_EQ(spindle_graph_add_node(graph, "add", operands, 2, nullptr, nullptr, &sum, 1), SPINDLE_OK);
  EXPECT_EQ(spindle_graph_add_node(graph, "relu", &sum, 1, nullptr, &name, &y, 1), SPINDLE_OK);
  EXPECT_EQ(spindle_graph_add_output(graph, y), SPINDLE_OK);
  return graph;
}

class CModel : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(spindle_model_create(buildGraph(), nullptr, model.out())); }

  Model model;
  const Array x = floats({1, 2, 3, 14}, {2, 2});
  const spindle_array* const inputs[1] = {x};
  const Floats expected{2, 0, 4, 4};
};

TEST_F(CModel, DescribesItsInputsAndOutputs) {
  ASSERT_EQ(spindle_model_input_count(model), 1);
  const spindle_value_info& input = *spindle_model_input(model, 0);
  EXPECT_STREQ(input.name, "x");
  EXPECT_EQ(input.dtype, SPINDLE_F32);
  EXPECT_EQ(Sizes(input.shape, input.shape + input.rank), (Sizes{-1, 2}));
  EXPECT_STREQ(input.axis_names[0], "batch");
  EXPECT_STREQ(spindle_model_output(model, 0)->name, "y");
  EXPECT_EQ(spindle_model_output(model, 1), nullptr);
}

TEST_F(CModel, RunsIntoNewOrGivenArrays) {
  Array made, given = floats({}, {2, 2}), wrong = floats({}, {3});
  ASSERT_OK(spindle_model_run(model, inputs, 1, made.out(), 1, nullptr));
  ASSERT_OK(spindle_model_run(model, inputs, 1, given.out(), 1, nullptr));
  EXPECT_EQ(valuesOf(made), expected);
  EXPECT_EQ(valuesOf(given), expected);
  EXPECT_STATUS(spindle_model_run(model, inputs, 1, wrong.out(), 1, nullptr), SPINDLE_BAD_SHAPE, "f32[2,2]");
  EXPECT_STATUS(spindle_model_run(model, inputs, 0, made.out(), 1, nullptr), SPINDLE_BAD_ARGUMENT, "takes 1 inputs");
  EXPECT_STATUS(spindle_model_run(nullptr, inputs, 1, made.out(), 1, nullptr), SPINDLE_BAD_ARGUMENT, "model is NULL");
}

TEST_F(CModel, SavesAndLoadsFromAFileOrFromBytes) {
  const std::string path = testing::TempDir() + "c_api_" + std::to_string(getpid()) + ".sdfb";
  ASSERT_OK(spindle_graph_save(buildGraph(), path.c_str()));
  Model fromFile, fromBytes;
  ASSERT_OK(spindle_model_load(path.c_str(), nullptr, fromFile.out()));
  {
    const std::string bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    Graph graph, cut;
    ASSERT_OK(spindle_graph_load_bytes(bytes.data(), bytes.size(), nullptr, graph.out()));
    ASSERT_OK(spindle_model_create(graph, nullptr, fromBytes.out()));
    EXPECT_STATUS(spindle_graph_load_bytes(bytes.data(), 40, nullptr, cut.out()), SPINDLE_BAD_FILE, "cut short");
  }
  std::filesystem::remove(path);
  for (const Model* loaded : {&fromFile, &fromBytes}) {
    Array y;
    ASSERT_OK(spindle_model_run(*loaded, inputs, 1, y.out(), 1, nullptr));
    EXPECT_EQ(valuesOf(y), expected);
  }
}

TEST_F(CModel, BranchesOnCapturedValues) {
  Graph graph, branches[2];
  ASSERT_OK(spindle_graph_create(graph.out()));
  const spindle_value_info anyFloats{"x", SPINDLE_F32, -1};
  spindle_value input = 0, condition = 0, captured = 0, result = 0;
  Array no;
  ASSERT_OK(spindle_array_create(SPINDLE_BOOL, nullptr, 0, 'c', no.out()));
  ASSERT_OK(spindle_graph_add_input(graph, &anyFloats, nullptr, &input));
  ASSERT_OK(spindle_graph_add_constant(graph, no, nullptr, &condition));
  for (const int i : {0, 1}) {
    ASSERT_OK(spindle_graph_create(branches[i].out()));
    ASSERT_OK(spindle_graph_capture(branches[i], input, &captured));
    ASSERT_OK(spindle_graph_add_node(branches[i], i == 0 ? "exp" : "neg", &captured, 1, nullptr, nullptr, &result, 1));
    ASSERT_OK(spindle_graph_add_output(branches[i], result));
  }
  const spindle_graph* subgraphs[] = {branches[0], branches[1]};
  EXPECT_STATUS(spindle_graph_add_node(graph, "branch", &condition, 1, nullptr, nullptr, &result, 1),
                SPINDLE_BAD_ARGUMENT, "subgraphs");
  ASSERT_OK(spindle_graph_add_control(graph, "branch", &condition, 1, nullptr, subgraphs, 2, nullptr, &result, 1));
  ASSERT_OK(spindle_graph_add_output(graph, result));
  Model branching, lone;
  Array y;
  EXPECT_STATUS(spindle_model_create(branches[0], nullptr, lone.out()), SPINDLE_BAD_ARGUMENT, "captur");
  ASSERT_OK(spindle_model_create(graph, nullptr, branching.out()));
  ASSERT_OK(spindle_model_run(branching, inputs, 1, y.out(), 1, nullptr));
  EXPECT_EQ(valuesOf(y), (Floats{-1, -2, -3, -14}));
}

TEST_F(CModel, StopsWhenCancelledOrOutOfTimeAndStaysUsable) {
  RunOptions options;
  Array y;
  ASSERT_OK(spindle_run_options_create(options.out()));
  ASSERT_OK(spindle_run_options_set_cancelled(options, true));
  EXPECT_EQ(spindle_model_run(model, inputs, 1, y.out(), 1, options), SPINDLE_CANCELLED);
  ASSERT_OK(spindle_run_options_set_cancelled(options, false));
  ASSERT_OK(spindle_run_options_set_timeout(options, 0));
  EXPECT_EQ(spindle_model_run(model, inputs, 1, y.out(), 1, options), SPINDLE_CANCELLED);
  ASSERT_OK(spindle_run_options_set_timeout(options, 1e300));
  ASSERT_OK(spindle_model_run(model, inputs, 1, y.out(), 1, options));
  EXPECT_EQ(valuesOf(y), expected);
}

TEST_F(CModel, ProfilesTheKernelsThatItsOptionsChoose) {
  Options options;
  ASSERT_OK(spindle_options_create(options.out()));
  EXPECT_STATUS(spindle_options_set(options, "thread", "1"), SPINDLE_BAD_ARGUMENT, "threads");
  EXPECT_STATUS(spindle_options_set(options, "threads", "two"), SPINDLE_BAD_ARGUMENT, "'two'");
  EXPECT_STATUS(spindle_options_set(options, "precision", "f8"), SPINDLE_BAD_ARGUMENT, "[f32,bf16,f16]");
  ASSERT_OK(spindle_options_set(options, "helper", "reference"));
  ASSERT_OK(spindle_options_set(options, "optimize", "false"));
  Model plain;
  Profile profile;
  ASSERT_OK(spindle_model_create(buildGraph(), options, plain.out()));
  ASSERT_OK(spindle_model_profile(plain, inputs, 1, 3, profile.out()));
  ASSERT_EQ(spindle_profile_step_count(profile), 2);
  spindle_step_info step{};
  ASSERT_OK(spindle_profile_step_at(profile, 1, &step));
  EXPECT_STREQ(step.op, "relu");
  EXPECT_STREQ(step.kernel, "reference");
  const char* trace = nullptr;
  ASSERT_OK(spindle_profile_report(profile, SPINDLE_REPORT_TRACE, &trace));
  EXPECT_NE(std::string(trace).find("traceEvents"), std::string::npos);
}

}  // namespace
