#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/sampling.h"
#include "ops/sampling/cubic.h"

namespace sd::ops {
namespace {

// Folds a position into [low, high], as between two mirrors.
double reflect(double position, double low, double high) {
  if (position >= low && position <= high) return position;
  return high == low ? low : low + std::abs(std::remainder(position - low, 2 * (high - low)));
}

TensorTypes inferSample(const OpCall& call) {
  GridSampleArgs::from(call.args);
  const TensorDesc& x = numberInput(call, 0);
  const TensorDesc& grid = floatInput(call, 1);
  if (x.rank() < 3 || grid.rank() < 2 || grid.shape[0] != x.shape[0] || grid.shape.back() != x.rank() - 2) {
    throw badShape("the grid must be [batch, ..., spatial rank] of {}, but is {}", x, grid);
  }
  inRange(x.rank() - 2, 1, 6, "the number of spatial axes");
  if (elementCount({x.shape.begin() + 2, x.shape.end()}) == 0) throw badShape("{} has no cells to sample", x);
  Shape shape(grid.shape.begin(), grid.shape.end() - 1);
  shape.insertAt(1, x.shape[1]);
  return {{x.dtype, shape}};
}

void referenceSample(const OpCall& call, const ReferenceArrays& arrays) {
  const GridSampleArgs args = GridSampleArgs::from(call.args);
  const Shape& shape = call.input(0).shape;
  const int64_t rank = std::ssize(shape) - 2;
  const int64_t channels = shape[1];
  const std::vector<double> x = valuesOf<double>(withAxesLast(arrays.inputs[0], 0b10));
  const std::vector<double> grid = valuesOf<double>(arrays.inputs[1]);
  const int64_t points = std::ssize(grid) / rank;
  std::vector<double> y(points * channels);
  for (int64_t point = 0; point < points; ++point) {
    const auto walk = [&](const auto& self, int64_t axis, int64_t cell, double weight) -> void {
      if (axis == rank) {
        for (int64_t c = 0; c < channels; ++c) y[point * channels + c] += weight * x[cell * channels + c];
        return;
      }
      int64_t cells[4];
      double weights[4];
      args.locate(grid[point * rank + rank - 1 - axis], shape[2 + axis], cells, weights);
      for (int t = 0; t < args.taps(); ++t) {
        if (cells[t] >= 0) self(self, axis + 1, cell * shape[2 + axis] + cells[t], weight * weights[t]);
      }
    };
    walk(walk, 0, point / (points / shape[0]), 1);
  }
  storeValues(y, withAxesLast(arrays.outputs[0], 0b10));
}

TensorTypes inferAffine(const OpCall& call) {
  const TensorDesc& theta = floatInput(call, 0);
  Shape shape = call.integers(1);
  const int64_t rank = std::ssize(shape) - 2;
  if (rank < 1 || theta.shape != Shape{shape[0], rank, rank + 1}) {
    throw badShape("theta must be [batch, n, n + 1] for an image of shape {}, but is {}", shape, theta);
  }
  shape.eraseAt(1);
  shape.push_back(rank);
  return {{theta.dtype, shape}};
}

void referenceAffine(const OpCall& call, const ReferenceArrays& arrays) {
  const Shape& shape = arrays.outputs[0].shape();
  const int64_t rank = shape.back();
  const std::vector<double> theta = valuesOf<double>(arrays.inputs[0]);
  std::vector<double> grid(arrays.outputs[0].lengthOf());
  for (int64_t i = 0; i < std::ssize(grid); ++i) {
    const double* row = &theta[(i / (std::ssize(grid) / shape[0]) * rank + i % rank) * (rank + 1)];
    grid[i] = row[rank];
    for (int64_t axis = rank, rest = i / rank; axis > 0; rest /= shape[axis--]) {
      const int64_t span = call.args.b(0, false) ? shape[axis] - 1 : shape[axis];
      const auto twice = static_cast<double>(2 * (rest % shape[axis]) + 1 - shape[axis]);
      grid[i] += row[rank - axis] * (span == 0 ? -1 : twice / static_cast<double>(span));
    }
  }
  storeValues(grid, arrays.outputs[0]);
}

}  // namespace

GridSampleArgs GridSampleArgs::from(const OpArgs& args) {
  return {args.iArgs.empty() ? Interpolation::Linear : enumArgument(args, 0, Interpolation::Cubic, "the mode"),
          enumArgument(args, 1, Outside::Reflection, "the padding mode"), args.b(0, false), args.b(1, false)};
}

OpArgs GridSampleArgs::encode() const {
  return {.iArgs = {static_cast<int64_t>(mode), static_cast<int64_t>(outside)}, .bArgs = {alignCorners, inCells}};
}

void GridSampleArgs::locate(double coordinate, int64_t length, int64_t* cells, double* weights) const {
  constexpr double kFarAway = 0x1p50;
  const auto last = static_cast<double>(length - 1);
  const double margin = alignCorners ? 0 : 0.5;
  double position = inCells ? coordinate : (coordinate + 1) * (last / 2 + margin) - margin;
  // Infinities and NaN count as far outside.
  position = position > -kFarAway ? std::min(position, kFarAway) : -kFarAway;
  const auto inside = [&](double cell) {
    return std::clamp(outside == Outside::Reflection ? reflect(cell, -margin, last + margin) : cell, 0.0, last);
  };
  if (outside != Outside::Zeros && mode != Interpolation::Cubic) position = inside(position);
  const double first = mode == Interpolation::Nearest ? std::nearbyint(position)
                                                      : std::floor(position) - (mode == Interpolation::Cubic ? 1 : 0);
  for (int t = 0; t < taps(); ++t) {
    const double cell = first + t;
    weights[t] = mode == Interpolation::Nearest  ? 1
                 : mode == Interpolation::Linear ? 1 - std::abs(position - cell)
                                                 : cubicWeight(position - cell, -0.75);
    cells[t] = static_cast<int64_t>(cell >= 0 && cell <= last ? cell : outside == Outside::Zeros ? -1 : inside(cell));
  }
}

const OpDef grid_sample::kDef{
    .name = "grid_sample",
    .summary = "x, grid: x at the grid's points. I: mode = linear, padding mode. B: alignCorners, inCells",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = inferSample,
    .reference = referenceSample,
    .outputOrder = orderOfFirstInput,
};

const OpDef affine_grid::kDef{
    .name = "affine_grid",
    .summary = "theta, size: the sampling grid of an affine map. B: alignCorners",
    .minInputs = 2,
    .maxInputs = 2,
    .shapeInputs = 0b10,
    .infer = inferAffine,
    .reference = referenceAffine,
};

}  // namespace sd::ops
