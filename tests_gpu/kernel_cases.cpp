// Runs the case lists of tests_cpu/helpers on the device.
#include <cstdlib>

#include "support/calls.h"
#include "support/on_device.h"

namespace sd::test {
namespace {

// A software device takes a tenth of a second to compile each case, and there are thousands. So unless
// SPINDLE_ALL_CASES is set, a test runs its first cases and then ever fewer.
std::optional<int> numberOfCase() {
  static const ::testing::TestInfo* test = nullptr;
  static int seen = 0;
  static int taken = 0;
  static int next = 0;
  if (const auto* current = ::testing::UnitTest::GetInstance()->current_test_info(); current != test) {
    test = current;
    seen = taken = next = 0;
  }
  if (seen++ < next && std::getenv("SPINDLE_ALL_CASES") == nullptr) return std::nullopt;
  next = seen + next / 3;
  return taken++;
}

// Vulkan allows a division 2.5 units in the last place, and exp() more; a result in f16 may then round the other way.
double toleranceOnDevice(const graph::StepSummary& step, double onCpu) {
  const bool onlyMoves = step.isCpuFallback || step.kernel == "vulkan/copy" || step.kernel == "vulkan/packing" ||
                         step.kernel == "vulkan/gather" || step.kernel == "vulkan/pad";
  if (onlyMoves) return onCpu;
  return std::max(onCpu, step.outputs[0].dtype == DataType::HALF ? 0x1p-10 : 1e-5);
}

// Ops that must not fall back where their arrays are f32 and the CPU has a fast kernel.
bool needsShader(const ops::OpDef& op) {
  static const Names kOps{"conv1d",    "conv2d",  "conv3dnew",  "deconv2d",   "matmul",   "maxpool2d",
                          "avgpool2d", "softmax", "layer_norm", "reduce_sum", "subtract", "batchnorm",
                          "packing",   "gather",  "pad",        "tile"};
  return std::ranges::count(kOps, op.name) > 0;
}

}  // namespace

// The cases take turns at the three layouts, and at having their later inputs constant.
void expectKernelsMatchReference(const ops::OpDef& op, const Arrays& inputs, const ops::OpArgs& args, double tolerance,
                                 std::string_view kernel) {
  const std::optional<int> number = numberOfCase();
  if (!number) return;
  const Arrays expected = evaluateAll(op, inputs, args, {.helper = "reference"});
  TestGraph graph;
  std::vector<ValueId> values;
  std::string trace = formatText("{}, I {}, case {}:", op.name, args.iArgs, *number);
  for (const NDArray& given : inputs) {
    const NDArray input = arranged(given, static_cast<Layout>((*number + 1) % 3));
    const bool isConstant = !values.empty() && *number % 2 == 0;
    values.push_back(isAbsent(given) ? kNoValue : isConstant ? graph.addConstant(input) : graph.input(input));
    trace += formatText(" {} strides {}", input.desc(), input.strides());
  }
  for (const ValueId output : graph.addNode(op, values, args, Names(expected.size()))) graph.addOutput(output);
  const Model model(graph, onDevice());
  for (const graph::StepSummary& step : model.describe(graph.feed).steps) {
    if (step.op != op.name) continue;
    tolerance = toleranceOnDevice(step, tolerance);
    trace += " by " + step.kernel;
    const auto isF32 = [](const TensorDesc& desc) { return desc.dtype == DataType::FLOAT32 && desc.length() > 0; };
    if (!kernel.empty() && needsShader(op) && std::ranges::all_of(step.inputs, isF32)) {
      EXPECT_FALSE(step.isCpuFallback) << trace << ": " << step.refusals[0];
    }
  }
  const graph::NamedArrays results = model.run(graph.feed);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_ARRAY_NEAR(results.at(model.outputNames()[i]), expected[i], tolerance) << trace;
  }
}

}  // namespace sd::test
