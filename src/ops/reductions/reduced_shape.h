#pragma once

#include "ops/declarable/reductions.h"

namespace sd::ops {

inline Shape reducedShape(const Shape& input, const ReduceProblem& problem) {
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    if (!problem.reduces(axis) || problem.keepDims) shape.push_back(problem.reduces(axis) ? 1 : input[axis]);
  }
  return shape;
}

/// Those of a result that is dense in the input's axis order.
inline Strides reducedStrides(const Shape& input, const ReduceProblem& problem, const AxisOrder& order) {
  Strides strides = denseStrides(reducedShape(input, {problem.axes, true}), order);
  for (int64_t axis = std::ssize(input); !problem.keepDims && axis-- > 0;) {
    if (problem.reduces(axis)) strides.eraseAt(axis);
  }
  return strides;
}

}  // namespace sd::ops
