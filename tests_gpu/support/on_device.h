#pragma once

#include "graph/test_graph.h"

namespace sd::test {

inline ModelOptions onDevice(Precision precision = Precision::F32) {
  return {.kernels = {.precision = precision}, .device = Device::Vulkan};
}

/// Checks the graph's results on the device against the reference kernels', and gives the kernel of each step.
inline Names checkedKernels(const TestGraph& graph, double tolerance = 1e-4, Precision precision = Precision::F32) {
  const Model model(graph, onDevice(precision));
  const graph::NamedArrays expected = runNodeByNode(graph, graph.feed);
  for (const auto& [name, result] : model.run(graph.feed))
    EXPECT_ARRAY_NEAR(result, expected.at(name), tolerance) << name;
  Names kernels;
  for (const graph::StepSummary& step : model.describe(graph.feed).steps) kernels.push_back(step.kernel);
  return kernels;
}

}  // namespace sd::test
