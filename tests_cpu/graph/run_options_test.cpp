#include "graph/test_graph.h"

namespace sd::test {
namespace {

// Where the latest `probe` read and wrote, and what it does besides copying.
struct Probed {
  const std::byte* input = nullptr;
  const std::byte* output = nullptr;
  int calls = 0;
  CancellationToken* toCancel = nullptr;
} probed;

const ops::OpDef kProbe{
    .name = "probe",
    .infer = [](const ops::OpCall& call) { return ops::TensorTypes{call.input(0)}; },
    .reference =
        [](const ops::OpCall&, const ops::ReferenceArrays& arrays) {
          probed = {arrays.inputs[0].buffer(), arrays.outputs[0].buffer(), probed.calls + 1, probed.toCancel};
          if (probed.toCancel != nullptr) probed.toCancel->cancel();
          arrays.outputs[0].assign(arrays.inputs[0]);
        },
    .isRandom = true,
};

class RunOptions : public ::testing::Test {
 protected:
  RunOptions() { probed = {}; }

  TestGraph g;
  const ValueId x = g.input(array({2, 2}, {1, 2, 3, 4}));
};

TEST_F(RunOptions, CancellingStopsBeforeTheNextStep) {
  g.addOutput(g.add(kProbe, {g.add(kProbe, {x})}, {}, "y"));
  const Model model(g);
  CancellationToken token;
  probed.toCancel = &token;
  try {
    model.run(g.feed, {.cancellation = &token});
    ADD_FAILURE() << "the run went on";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::Cancelled);
  }
  EXPECT_FAILS(model.run(g.feed, {.deadline = std::chrono::steady_clock::now()}), "passed its deadline");
  EXPECT_EQ(probed.calls, 1);
  EXPECT_ARRAY_EQ(model.run(g.feed).at("y"), g.feed["x0"]);
}

TEST_F(RunOptions, KernelsWriteIntoTheCallersArraysAndReadResultsThatComeBack) {
  g.addOutput(g.add(kProbe, {x}, {}, "y"));
  for (int stages = 0; stages < 2; ++stages) {
    const Model model(g);
    NDArray target = poisoned(g.feed["x0"].desc());
    std::vector<NDArray*> targets(model.outputs().size());
    targets[0] = &target;
    EXPECT_EQ(model.run(g.feed, {.outputs = targets}).at("y").buffer(), target.buffer());
    EXPECT_EQ(probed.output, target.buffer());
    EXPECT_ARRAY_EQ(target, g.feed["x0"]);
    const NDArray result = model.run(g.feed).at("y");
    EXPECT_EQ(probed.output, result.buffer());
    model.run({{"x0", result}});
    EXPECT_EQ(probed.input, result.buffer());
    g.addOutput(g.add<ops::non_zero>({x}));
  }
}

TEST_F(RunOptions, OutputsMayHaveAnyStridesAndOverlapInputs) {
  g.addOutput(g.add<ops::matmul>({x, x}));
  g.addOutput(x);
  const Model model(g);
  NDArray& input = g.feed["x0"];
  NDArray strided = poisoned(input.desc(), 'f');
  model.run(g.feed, {.outputs = std::array{&input, &strided}});
  EXPECT_ARRAY_EQ(input, array({2, 2}, {7, 10, 15, 22}));
  EXPECT_ARRAY_EQ(strided, array({2, 2}, {1, 2, 3, 4}));
  NDArray small = array({2}, {0, 0});
  EXPECT_FAILS(model.run(g.feed, {.outputs = std::array{&strided, &small}}), "output 1 must be f32[2,2], not f32[2]");
  EXPECT_FAILS(model.run(g.feed, {.outputs = std::array{&small}}), "gives 2 outputs, not 1");
}

TEST_F(RunOptions, ARandomOpIsNeitherFoldedNorMerged) {
  const ValueId one = g.scalar(1);
  g.addOutput(g.add<ops::add>({g.add(kProbe, {one}), g.add(kProbe, {one})}));
  const Model model(g);
  model.run(g.feed);
  model.run(g.feed);
  EXPECT_EQ(probed.calls, 4);
}

TEST(ModelOutputs, AreInferredForFixedInputsAndElseAsDeclared) {
  for (const bool fixed : {true, false}) {
    TestGraph g;
    const ValueId x = g.input({3, 2}, fixed);
    g.addOutput(g.add<ops::neg>({x}), graph::ValueType{DataType::FLOAT32, std::vector<graph::Dim>{{"n"}, 2}});
    g.addOutput(g.add<ops::size>({x}));
    const Model model(g);
    EXPECT_EQ(toString(model.outputs()[0].type.value_or(graph::ValueType{})), fixed ? "f32[3,2]" : "f32[n,2]");
    EXPECT_EQ(model.outputs()[1].type.has_value(), fixed);
  }
}

}  // namespace
}  // namespace sd::test
