#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/common/window_rules.h"
#include "ops/declarable/pooling.h"

namespace sd::ops {
namespace {

OpCall poolOf(const OpCall& call) {
  static constexpr const OpDef* kOps[] = {&maxpool1d::kDef, &maxpool2d::kDef, &maxpool3dnew::kDef};
  return {*kOps[inRange(call.input(0).rank(), 3, 5, "the rank") - 3], call.args, call.inputs};
}

TensorTypes inferPositions(const OpCall& call) {
  if (PoolProblem::from(poolOf(call)).channelsLast) throw unsupported("positions need the channels first");
  return {{DataType::INT64, inferOutputs(poolOf(call))[0].shape}};
}

void referencePositions(const OpCall& call, const ReferenceArrays& arrays) {
  const Window window = PoolProblem::from(poolOf(call)).window;
  const int64_t cells = window[0].input * window[1].input * window[2].input;
  const int64_t windows = window[0].output * window[1].output * window[2].output;
  const std::vector<double> x = valuesOf<double>(arrays.inputs[0]);
  std::vector<int64_t> best(arrays.outputs[0].lengthOf(), -1);
  for (int64_t plane = 0; plane < std::ssize(best) / windows; ++plane) {
    forEachTap(window, false, [&](int64_t position, int64_t /*tap*/, int64_t source) {
      int64_t& at = best[plane * windows + position];
      if (at < 0 || (!std::isnan(x[at]) && !(x[plane * cells + source] <= x[at]))) at = plane * cells + source;
    });
  }
  for (int64_t& at : best) {
    if (at < 0 || !call.args.b(0, false)) continue;
    int64_t reversed = 0;
    for (int axis = 2; axis >= 0; at /= window[axis--].input) {
      reversed = reversed * window[axis].input + at % window[axis].input;
    }
    at = at * cells + reversed;
  }
  storeValues(best, arrays.outputs[0]);
}

struct Fold {
  Window window;
  Shape image;
  int64_t taps = 1;

  explicit Fold(const OpCall& call) : image(call.integers(1)) {
    const TensorDesc& x = numberInput(call, 0);
    const Shape block = call.integers(2);
    const int64_t rank = inRange(std::ssize(image), 1, 3, "the number of spatial axes");
    checkShape(image);
    checkShape(block);
    const SmallVector<int64_t>& given = call.args.iArgs;
    if (block.size() != image.size() || (!given.empty() && std::ssize(given) != 4 * rank)) {
      throw badShape("block {} and arguments {} do not suit an image of {}", block, given, image);
    }
    Shape positions;
    for (int64_t i = 0; i < rank; ++i) {
      WindowAxis& axis = window[3 - rank + i];
      axis = {block[i], call.args.i(i, 1), call.args.i(rank + i, 1), call.args.i(2 * rank + i, 0),
              call.args.i(3 * rank + i, 0)};
      resolveAxis(axis, image[i], PaddingMode::Explicit);
      positions.push_back(axis.output);
    }
    checkShape(positions);
    taps = elementCount(block);
    if (x.rank() != 3 || x.shape[1] % taps != 0 || x.shape[2] != elementCount(positions)) {
      throw badShape("{} is not [batch, channels x {} cells, {} blocks]", x, taps, elementCount(positions));
    }
    image.insertAt(0, x.shape[1] / taps);
    image.insertAt(0, x.shape[0]);
  }
};

void referenceFold(const OpCall& call, const ReferenceArrays& arrays) {
  const Fold fold(call);
  const int64_t planes = fold.image[0] * fold.image[1];
  const int64_t blocks = call.input(0).shape[2];
  const std::vector<double> x = valuesOf<double>(arrays.inputs[0]);
  std::vector<double> y(arrays.outputs[0].lengthOf());
  forEachTap(fold.window, false, [&](int64_t position, int64_t tap, int64_t source) {
    for (int64_t p = 0; p < planes; ++p)
      y[y.size() / planes * p + source] += x[(p * fold.taps + tap) * blocks + position];
  });
  storeValues(y, arrays.outputs[0]);
}

}  // namespace

const OpDef maxpool_positions::kDef{
    .name = "maxpool_positions",
    .summary = "x: where each window's maximum lies. I: as for the max pool of x's rank. B: columnMajor",
    .infer = inferPositions,
    .reference = referencePositions,
};

const OpDef fold_blocks::kDef{
    .name = "fold_blocks",
    .summary = "x, image shape, block shape: sliding blocks summed into an image. I: strides, dilations, paddings",
    .minInputs = 3,
    .maxInputs = 3,
    .shapeInputs = 0b110,
    .infer = [](const OpCall& call) { return TensorTypes{{call.input(0).dtype, Fold(call).image}}; },
    .reference = referenceFold,
};

}  // namespace sd::ops
