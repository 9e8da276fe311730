#include <cmath>

#include "array/memory_use.h"
#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/sampling.h"
#include "ops/sampling/cubic.h"

namespace sd::ops {
namespace {

using enum ResizeArgs::Input;
using Coordinates = ResizeArgs::Coordinates;

// The scale is a fraction, so that a cell which lies halfway between two others is found there exactly.
struct Axis {
  int64_t input = 0;
  int64_t output = 0;
  double over = 1;
  double under = 1;
  double roiStart = 0;
  double roiEnd = 1;
  /// The scale was given in f32, so 17 / 1.7 misses 10 unless it is rounded likewise.
  bool isRounded = false;

  double scale() const { return over / under; }

  double source(Coordinates coordinates, int64_t position) const {
    const auto p = static_cast<double>(position);
    const auto in = static_cast<double>(input);
    const auto out = static_cast<double>(output);
    const double centred = ((2 * p + 1) * under - over) / (2 * over);
    switch (coordinates) {
      case Coordinates::HalfPixel: return centred;
      case Coordinates::Symmetric: return centred + (in * over - out * under) / (2 * over);
      case Coordinates::Pytorch: return output == 1 ? 0 : centred;
      case Coordinates::AlignCorners: return output == 1 ? 0 : p * (in - 1) / (out - 1);
      case Coordinates::Asymmetric: return p * under / over;
      case Coordinates::TfNearest: return (2 * p + 1) * under / (2 * over);
      case Coordinates::CropAndResize: break;
    }
    return (in - 1) * std::lerp(roiStart, roiEnd, output == 1 ? 0.5 : p / (out - 1));
  }
};

bool gives(const OpCall& call, size_t input) { return call.has(input) && call.input(input).length() > 0; }

std::vector<double> listOf(const OpCall& call, size_t input, size_t count) {
  if (call.input(input).length() != static_cast<int64_t>(count)) {
    throw badShape("input {} must have {} elements, but is {}", input, count, call.input(input));
  }
  return valuesOf<double>(call.value(input));
}

int64_t checkedLength(double length) {
  if (length >= 0 && length <= static_cast<double>(kMaxElements)) return static_cast<int64_t>(length);
  throw badArgument("an axis cannot be resized to a length of {}", length);
}

void applySizes(const std::vector<double>& sizes, ResizeArgs::Aspect aspect, const SmallVector<Axis*>& listed) {
  Axis common = {};
  for (size_t i = 0; i < listed.size(); ++i) {
    Axis& axis = *listed[i];
    axis.output = checkedLength(sizes[i]);
    if (axis.input == 0 && axis.output > 0) throw badShape("an empty axis cannot be resized to {}", axis.output);
    axis.over = sizes[i];
    axis.under = static_cast<double>(std::max<int64_t>(axis.input, 1));
    if (i == 0 || (axis.scale() < common.scale()) == (aspect == ResizeArgs::Aspect::NotLarger)) common = axis;
  }
  if (aspect == ResizeArgs::Aspect::Stretch) return;
  for (Axis* axis : listed) {
    axis->over = common.over;
    axis->under = common.under;
    axis->output = checkedLength(static_cast<double>(axis->input) * common.over / common.under + 0.5);
  }
}

SmallVector<Axis> resolve(const OpCall& call, const ResizeArgs& args) {
  const TensorDesc& x = args.mode == Interpolation::Nearest ? call.input(kX) : numberInput(call, kX);
  SmallVector<Axis> axes;
  for (const int64_t length : x.shape) axes.push_back({length, length});
  axisMaskOf(args.axes, x.rank());
  SmallVector<Axis*> listed;
  for (const int64_t axis : args.axes.empty() ? axisOrder(x.rank()) : args.axes) {
    listed.push_back(&axes[normalizeAxis(axis, x.rank())]);
  }
  if (gives(call, kScales) == gives(call, kSizes)) throw badArgument("it needs either scales or sizes");
  if (gives(call, kSizes)) {
    applySizes(listOf(call, kSizes, listed.size()), args.aspect, listed);
  } else {
    const std::vector<double> scales = listOf(call, kScales, listed.size());
    for (size_t i = 0; i < listed.size(); ++i) {
      if (!(scales[i] > 0)) throw badArgument("the scales {} must be positive", scales);
      listed[i]->over = scales[i];
      listed[i]->isRounded = listed[i]->input < 1 << 22;
      // Rounded to f32 like the scale, or 10 times 0.7 would be 6.
      const double length = scales[i] * static_cast<double>(listed[i]->input);
      listed[i]->output = checkedLength(length < 0x1p24 ? static_cast<float>(length) : length);
    }
  }
  if (args.coordinates != Coordinates::CropAndResize) return axes;
  const std::vector<double> roi = listOf(call, kRoi, 2 * listed.size());
  for (size_t i = 0; i < listed.size(); ++i) {
    listed[i]->roiStart = roi[i];
    listed[i]->roiEnd = roi[listed.size() + i];
  }
  return axes;
}

double nearestCell(double source, ResizeArgs::Rounding rounding, double scale) {
  using enum ResizeArgs::Rounding;
  if (rounding == HalfDown) return std::ceil(source - 0.5);
  if (rounding == HalfUp) return std::floor(source + 0.5);
  return rounding == Up || (rounding == Outward && scale < 1) ? std::ceil(source) : std::floor(source);
}

// `narrowing` is below 1 where antialiasing widens the filter.
void interpolate(const ResizeArgs& args, int64_t input, double source, double narrowing, int64_t position,
                 ResizeTaps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(source)) + 1 - taps.taps / 2;
  double sum = 0;
  for (int64_t t = 0; t < taps.taps; ++t) {
    const int64_t cell = first + t;
    const double distance = std::abs(static_cast<double>(cell) - source) * narrowing;
    double weight =
        args.mode == Interpolation::Linear ? std::max(1 - distance, 0.0) : cubicWeight(distance, args.cubicCoefficient);
    if (args.excludeOutside && (cell < 0 || cell >= input)) weight = 0;
    taps.cells[t * taps.length + position] = std::clamp<int64_t>(cell, 0, input - 1);
    sum += taps.weights[t * taps.length + position] = weight;
  }
  for (int64_t t = 0; sum != 0 && t < taps.taps; ++t) taps.weights[t * taps.length + position] /= sum;
}

template <typename T>
std::vector<T> resizeAxis(const std::vector<T>& x, const Shape& shape, int axis, const ResizeTaps& taps) {
  const int64_t outer = elementCount({shape.begin(), shape.begin() + axis});
  const int64_t inner = elementCount({shape.begin() + axis + 1, shape.end()});
  std::vector<T> y(outer * taps.length * inner);
  for (int64_t row = 0; row < outer * taps.length; ++row) {
    for (int64_t i = row % taps.length; i < std::ssize(taps.cells); i += taps.length) {
      const T* from = &x[(row / taps.length * shape[axis] + taps.cells[i]) * inner];
      for (int64_t c = 0; c < inner; ++c) y[row * inner + c] += static_cast<T>(taps.weights[i]) * from[c];
    }
  }
  return y;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const ResizeArgs args = ResizeArgs::from(call.args);
  const NDArray& result = arrays.outputs[0];
  visitWideType(args.mode == Interpolation::Nearest ? result.dataType() : DataType::DOUBLE, [&]<typename T>(T) {
    std::vector<T> values = valuesOf<T>(arrays.inputs[kX]);
    Shape shape = call.input(kX).shape;
    std::vector<NDArray> outside;
    // Shrinking comes first, so that no step is larger than both ends.
    for (const bool grows : {false, true}) {
      for (int axis = 0; axis < result.rankOf(); ++axis) {
        if ((result.shape()[axis] > call.input(kX).shape[axis]) != grows) continue;
        const std::optional<ResizeTaps> taps = ResizeTaps::of(call, axis);
        if (!taps) continue;
        values = resizeAxis(values, shape, axis, *taps);
        shape[axis] = taps->length;
        for (const int64_t position : taps->outside) outside.push_back(result.slice(axis, position, position + 1));
      }
    }
    if constexpr (std::is_floating_point_v<T>) {
      for (T& value : values) value = isFloating(result.dataType()) ? value : std::nearbyint(value);
    }
    storeValues(values, result);
    for (NDArray& slab : outside) slab.assign(args.outsideValue);
  });
}

}  // namespace

ResizeArgs ResizeArgs::from(const OpArgs& args) {
  return {enumArgument(args, 0, Interpolation::Cubic, "the mode"),
          enumArgument(args, 1, Coordinates::CropAndResize, "the kind of coordinates"),
          enumArgument(args, 2, Rounding::Outward, "the rounding"),
          enumArgument(args, 3, Aspect::NotSmaller, "the aspect policy"),
          {args.iArgs.begin() + std::min<size_t>(4, args.iArgs.size()), args.iArgs.end()},
          args.t(0, -0.75),
          args.t(1, 0),
          args.b(0, false),
          args.b(1, false)};
}

OpArgs ResizeArgs::encode() const {
  OpArgs args{.iArgs = {static_cast<int64_t>(mode), static_cast<int64_t>(coordinates), static_cast<int64_t>(rounding),
                        static_cast<int64_t>(aspect)},
              .tArgs = {cubicCoefficient, outsideValue},
              .bArgs = {antialias, excludeOutside}};
  args.iArgs.append(axes.begin(), axes.end());
  return args;
}

std::optional<ResizeTaps> ResizeTaps::of(const OpCall& call, int index) {
  const ResizeArgs args = ResizeArgs::from(call.args);
  const Axis axis = resolve(call, args)[index];
  if (axis.input == axis.output && axis.over == axis.under && axis.roiStart == 0 && axis.roiEnd == 1) return {};
  const double narrowing = args.antialias ? std::min(axis.scale(), 1.0) : 1;
  ResizeTaps result{.length = axis.output};
  if (args.mode != Interpolation::Nearest) {
    result.taps = 2 * static_cast<int64_t>(std::ceil((args.mode == Interpolation::Linear ? 1 : 2) / narrowing));
  }
  constexpr double kTapBytes = sizeof(result.cells[0]) + sizeof(result.weights[0]);
  checkRoomFor(static_cast<int64_t>(std::min(kTapBytes * result.taps * result.length, 0x1p62)));
  result.cells.resize(result.taps * result.length);
  result.weights.resize(result.cells.size(), 1);
  const auto last = static_cast<double>(axis.input - 1);
  for (int64_t p = 0; p < axis.output; ++p) {
    const double source = axis.source(args.coordinates, p);
    if (args.coordinates == Coordinates::CropAndResize && (std::isnan(source) || source < 0 || source > last)) {
      result.outside.push_back(p);
    } else if (args.mode == Interpolation::Nearest) {
      const double meant = axis.isRounded ? static_cast<float>(source) : source;
      result.cells[p] = static_cast<int64_t>(std::clamp(nearestCell(meant, args.rounding, axis.scale()), 0.0, last));
    } else {
      interpolate(args, axis.input, source, narrowing, p, result);
    }
  }
  return result;
}

const OpDef resize::kDef{
    .name = "resize",
    .summary = "x, roi?, scales?, sizes?: x resampled. I: mode, coordinates, rounding, aspect policy, axes",
    .maxInputs = 4,
    .shapeInputs = 0b1110,
    .helpersTakeEmptyInputs = true,
    .infer =
        [](const OpCall& call) {
          TensorType result{call.input(kX).dtype};
          for (const Axis& axis : resolve(call, ResizeArgs::from(call.args))) result.shape.push_back(axis.output);
          return TensorTypes{result};
        },
    .reference = reference,
    .outputOrder = orderOfFirstInput,
};

}  // namespace sd::ops
