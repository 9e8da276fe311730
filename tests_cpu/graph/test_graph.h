#pragma once

#include "graph/model.h"
#include "ops/declarable/ops.h"
#include "support/arrays.h"

namespace sd::test {

using graph::kNoValue;
using graph::Model;
using graph::ModelOptions;
using graph::ValueId;
using Names = std::vector<std::string>;

/// A graph together with random values for its inputs.
class TestGraph : public graph::Graph {
 public:
  /// Of any shape, unless `fixed`.
  ValueId input(const Shape& shape, bool fixed = false) { return input(random(shape), fixed); }
  ValueId input(const NDArray& value, bool fixed = false);
  ValueId weights(const Shape& shape, double low = -1, double high = 1) {
    return addConstant(random(shape, DataType::FLOAT32, low, high));
  }
  ValueId scalar(float value) { return addConstant(NDArrayFactory::scalar(value)); }
  ValueId integers(std::initializer_list<int64_t> values) { return addConstant(NDArrayFactory::vector(values)); }
  /// An NCHW convolution with a square kernel and random weights.
  ValueId conv(ValueId x, int64_t inChannels, int64_t outChannels, int64_t kernel = 1, int64_t padding = 0);

  /// The ops of the optimised graph's steps, with `result` as an output. Checks its results against the plain graph's.
  Names checkedSteps(ValueId result, double tolerance = 1e-5);

  graph::NamedArrays feed;
};

/// Runs each node eagerly on its reference kernel, so that nothing of the planner is involved.
graph::NamedArrays runNodeByNode(const graph::Graph& graph, const graph::NamedArrays& inputs);

}  // namespace sd::test
