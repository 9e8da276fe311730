#include "ops/declarable/signal.h"

#include <complex>
#include <numbers>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

constexpr int64_t kLongestTransform = 1 << 28;

TensorTypes inferDft(const OpCall& call) {
  const DftProblem p = DftProblem::from(call);
  TensorType result = call.input(0);
  result.shape[p.axis] = p.outputLength();
  result.shape.back() = p.outputParts();
  return {result};
}

void referenceDft(const OpCall& call, const ReferenceArrays& arrays) {
  const DftProblem p = DftProblem::from(call);
  const std::vector<double> x = valuesOf<double>(arrays.inputs[0]);
  std::vector<double> y;
  const auto n = static_cast<double>(p.length);
  for (int64_t i = 0; i < p.outer * p.outputLength() * p.inner; ++i) {
    const int64_t k = i / p.inner % p.outputLength();
    std::complex<double> sum;
    for (int64_t j = 0; j < p.length; ++j) {
      const int64_t given = p.mirrors(j) ? p.length - j : j;
      if (given >= p.inputLength) continue;
      const double* v =
          &x[((i / p.inner / p.outputLength() * p.inputLength + given) * p.inner + i % p.inner) * p.inputParts];
      const double angle = (p.inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(j * k % p.length) / n;
      sum += std::complex(v[0], p.inputParts == 1 ? 0 : p.mirrors(j) ? -v[1] : v[1]) * std::polar(1.0, angle);
    }
    if (p.inverse) sum /= n;
    y.push_back(sum.real());
    if (p.outputParts() == 2) y.push_back(sum.imag());
  }
  storeValues(y, arrays.outputs[0]);
}

TensorDesc framed(const OpCall& call) {
  TensorDesc view = call.input(0);
  const int axis = normalizeAxis(call.args.i(0, 1), view.rank());
  const int64_t length = inRange(inputOrArgument(call, 1, 0), 1, view.shape[axis], "the frames' length");
  const int64_t step = inRange(inputOrArgument(call, 2, 0), 1, kMaxElements, "the frames' step");
  const int64_t count = (view.shape[axis] - length) / step + 1;
  view.shape[axis] = length;
  view.shape.insertAt(axis, count);
  view.strides.insertAt(axis, count > 1 ? view.strides[axis] * step : 0);
  return view;
}

}  // namespace

DftProblem DftProblem::from(const OpCall& call) {
  const TensorDesc& x = floatInput(call, 0);
  DftProblem p{call.args.b(0, false), call.args.b(1, false),
               normalizeAxis(inputOrArgument(call, 2, call.args.i(0, -2)), x.rank())};
  if (p.axis == x.rank() - 1) throw badArgument("the last axis holds the parts of a number, and cannot be transformed");
  p.inputParts = inRange(x.shape.back(), 1, p.oneSided && !p.inverse ? 1 : 2, "the length of the last axis");
  p.inputLength = x.shape[p.axis];
  const int64_t whole = p.oneSided && p.inverse ? 2 * (p.inputLength - 1) : p.inputLength;
  p.length = inRange(inputOrArgument(call, 1, whole), 1, kLongestTransform, "the transform's length");
  p.outer = elementCount({x.shape.begin(), x.shape.begin() + p.axis});
  p.inner = elementCount({x.shape.begin() + p.axis + 1, x.shape.end() - 1});
  return p;
}

const OpDef dft::kDef{
    .name = "dft",
    .summary = "x, length?, axis?: the discrete Fourier transform. I: axis = -2. B: inverse, oneSided",
    .maxInputs = 3,
    .shapeInputs = 0b110,
    .infer = inferDft,
    .reference = referenceDft,
};

const OpDef frames::kDef{
    .name = "frames",
    .summary = "x, length, step: overlapping runs along an axis. I: axis = 1",
    .minInputs = 3,
    .maxInputs = 3,
    .shapeInputs = 0b110,
    .infer = [](const OpCall& call) { return TensorTypes{framed(call)}; },
    .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{framed(call).strides}); },
};

}  // namespace sd::ops
