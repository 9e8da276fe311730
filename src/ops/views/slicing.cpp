#include <numeric>
#include <utility>

#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/views.h"

namespace sd::ops {
namespace {

// Finding one part takes time in proportion to their number.
constexpr int64_t kMaxParts = 1 << 14;

struct Slice {
  TensorDesc desc;
  int64_t offset = 0;

  void narrow(int axis, int64_t first, int64_t count, int64_t step = 1) {
    desc.shape[axis] = count;
    if (count > 0) offset += first * desc.strides[axis];
    if (count > 1) desc.strides[axis] *= step;
  }
  /// By Python's rules.
  void cut(int axis, int64_t start, int64_t end, int64_t step) {
    const int64_t length = desc.shape[axis];
    if (step == 0) throw badArgument("a step cannot be 0");
    if (length == 0) return;
    const int64_t direction = step > 0 ? 1 : -1;
    const auto position = [&](int64_t value, int64_t lowest) {
      return std::clamp(value < 0 ? value + length : value, lowest, step > 0 ? length : length - 1);
    };
    const int64_t first = position(start, 0);
    const int64_t distance = position(end, step > 0 ? 0 : -1) - first;
    narrow(axis, first, distance * direction > 0 ? (distance - direction) / step + 1 : 0, step);
  }
  std::optional<View> view() const { return View{desc.strides, offset}; }
};

Slice sliceBySizes(const OpCall& call) {
  Slice result{call.input(0)};
  const int rank = result.desc.rank();
  SmallVector<int64_t> bounds = inputOrArguments(call, 1);
  if (call.has(1)) {
    const SmallVector<int64_t> sizes = call.integers(2);
    if (sizes.size() != bounds.size()) throw badArgument("begins {} and sizes {} differ in length", bounds, sizes);
    bounds.append(sizes.begin(), sizes.end());
  }
  if (std::ssize(bounds) != 2 * rank) throw badArgument("{} is not a begin and a size for {} axes", bounds, rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t rest = result.desc.shape[axis] - inRange(bounds[axis], 0, result.desc.shape[axis], "a begin");
    const int64_t count = inRange(bounds[rank + axis], -1, rest, "a size");
    result.narrow(axis, bounds[axis], count == -1 ? rest : count);
  }
  return result;
}

// Gives every slice an axis and a step.
SliceAxesArgs withDefaults(SliceAxesArgs args) {
  const size_t count = args.starts.size();
  if (args.axes.empty()) args.axes = axisOrder(static_cast<int>(count));
  if (args.steps.empty()) args.steps.resize(count, 1);
  if (args.ends.size() != count || args.axes.size() != count || args.steps.size() != count) {
    throw badArgument("starts {}, ends {}, axes {} and steps {} differ in length", args.starts, args.ends, args.axes,
                      args.steps);
  }
  return args;
}

Slice sliceByEnds(const OpCall& call) {
  const SliceAxesArgs args = SliceAxesArgs::from(call);
  Slice result{call.input(0)};
  axisMaskOf(args.axes, result.desc.rank());
  for (size_t i = 0; i < args.axes.size(); ++i) {
    result.cut(normalizeAxis(args.axes[i], result.desc.rank()), args.starts[i], args.ends[i], args.steps[i]);
  }
  return result;
}

Slice sliceByMasks(const OpCall& call) {
  enum Mask : size_t { kBegin, kEllipsis, kEnd, kNewAxis, kShrink, kMasks };
  SmallVector<int64_t> bounds = inputOrArguments(call, 1, kMasks);
  const int64_t count = inRange(std::ssize(bounds) / (call.has(1) ? 1 : 3), 0, kMaxRank, "the number of entries");
  for (size_t i = 2; call.has(1) && i < 4; ++i) {
    const SmallVector<int64_t> more = i == 2 || call.has(i) ? call.integers(i) : SmallVector<int64_t>(count, 1);
    bounds.append(more.begin(), more.end());
  }
  if (std::ssize(bounds) != 3 * count) throw badArgument("{} is not as many begins as ends and strides", bounds);
  const auto is = [&](Mask mask, int64_t entry) { return ((call.args.i(mask, 0) >> entry) & 1) != 0; };
  Slice result{call.input(0)};
  int skipped = result.desc.rank();
  for (int64_t i = 0; i < count; ++i) skipped -= is(kEllipsis, i) || is(kNewAxis, i) ? 0 : 1;
  if (skipped < 0) throw badShape("{} has too few axes for {} slices", call.input(0), count);
  for (int i = 0, axis = 0; i < count; ++i) {
    const int64_t step = bounds[2 * count + i];
    if (is(kEllipsis, i)) {
      axis += std::exchange(skipped, 0);
    } else if (is(kNewAxis, i)) {
      result.desc.shape.insertAt(axis, 1);
      result.desc.strides.insertAt(axis++, 0);
    } else if (is(kShrink, i)) {
      result.narrow(axis, normalizeIndex(bounds[i], result.desc.shape[axis]), 1);
      result.desc.shape.eraseAt(axis);
      result.desc.strides.eraseAt(axis);
    } else {
      const int64_t far = step > 0 ? 2 * kMaxElements : -2 * kMaxElements;
      result.cut(axis++, is(kBegin, i) ? -far : bounds[i], is(kEnd, i) ? far : bounds[count + i], step);
    }
  }
  return result;
}

template <Slice (*kSlice)(const OpCall&)>
constexpr OpDef defineSlice(std::string_view name, std::string_view summary, int maxInputs) {
  return {.name = name,
          .summary = summary,
          .maxInputs = maxInputs,
          .shapeInputs = 0b11110,
          .infer = [](const OpCall& call) { return TensorTypes{kSlice(call).desc}; },
          .view = [](const OpCall& call, const TensorType&, int) { return kSlice(call).view(); },
          .outputOrder = orderOfFirstInput};
}

struct Parts {
  int axis;
  SmallVector<int64_t> sizes;
};

Parts equalParts(const OpCall& call) {
  const int64_t count = inRange(call.args.i(0), 1, kMaxParts, "the number of parts");
  const int axis = normalizeAxis(call.args.i(1, 0), call.input(0).rank());
  const int64_t length = call.input(0).shape[axis];
  Parts parts{axis, SmallVector<int64_t>(count, ceilDiv(length, count))};
  parts.sizes.back() = length - parts.sizes[0] * (count - 1);
  if (call.args.b(0, false) ? parts.sizes.back() < 0 : length % count != 0) {
    throw badShape("axis {} of {} cannot be cut into {} equal parts", axis, call.input(0), count);
  }
  return parts;
}

Parts givenParts(const OpCall& call) {
  Parts parts{normalizeAxis(call.args.i(0, 0), call.input(0).rank()), inputOrArguments(call, 1, 1)};
  inRange(std::ssize(parts.sizes), 1, kMaxParts, "the number of parts");
  const int64_t length = call.input(0).shape[parts.axis];
  int64_t* unknown = std::ranges::find(parts.sizes, -1);
  int64_t rest = length;
  for (const int64_t& part : parts.sizes) rest -= &part == unknown ? 0 : inRange(part, 0, length, "a part's size");
  if (unknown == parts.sizes.end() ? rest != 0 : rest < 0) {
    throw badShape("sizes {} do not add up to axis {} of {}", parts.sizes, parts.axis, call.input(0));
  }
  if (unknown != parts.sizes.end()) *unknown = rest;
  return parts;
}

template <Parts (*kParts)(const OpCall&)>
constexpr OpDef defineSplit(std::string_view name, std::string_view summary, int maxInputs) {
  const auto infer = [](const OpCall& call) {
    const auto [axis, sizes] = kParts(call);
    TensorTypes outputs(sizes.size(), call.input(0));
    for (size_t i = 0; i < sizes.size(); ++i) outputs[i].shape[axis] = sizes[i];
    return outputs;
  };
  const auto view = [](const OpCall& call, const TensorType&, int index) {
    const auto [axis, sizes] = kParts(call);
    Slice part{call.input(0)};
    part.narrow(axis, std::accumulate(sizes.begin(), sizes.begin() + index, int64_t{0}), sizes[index]);
    return part.view();
  };
  return {.name = name,
          .summary = summary,
          .maxInputs = maxInputs,
          .shapeInputs = 0b10,
          .infer = infer,
          .view = view,
          .outputOrder = orderOfFirstInput};
}

}  // namespace

SliceAxesArgs SliceAxesArgs::from(const OpCall& call) {
  if (call.has(kStarts)) {
    const auto optional = [&](size_t i) { return call.has(i) ? call.integers(i) : SmallVector<int64_t>(); };
    return withDefaults({call.integers(kStarts), call.integers(kEnds), optional(kAxes), optional(kSteps)});
  }
  const SmallVector<int64_t>& all = call.args.iArgs;
  if (all.size() % 4 != 0) throw badArgument("{} is not as many starts as ends, axes and steps", all);
  const auto quarter = [&](size_t i) {
    return SmallVector<int64_t>(all.begin() + all.size() / 4 * i, all.begin() + all.size() / 4 * (i + 1));
  };
  return {quarter(0), quarter(1), quarter(2), quarter(3)};
}

OpArgs SliceAxesArgs::encode() const {
  const SliceAxesArgs full = withDefaults(*this);
  OpArgs args;
  for (const auto* list : {&full.starts, &full.ends, &full.axes, &full.steps}) {
    args.iArgs.append(list->begin(), list->end());
  }
  return args;
}

const OpDef slice::kDef = defineSlice<sliceBySizes>("slice", "x, begins?, sizes?: a block of x. I: begins, sizes", 3);
const OpDef slice_axes::kDef = defineSlice<sliceByEnds>(
    "slice_axes", "x, starts?, ends?, axes?, steps?: Python's slices on some axes. I: starts, ends, axes, steps", 5);
const OpDef strided_slice::kDef = defineSlice<sliceByMasks>(
    "strided_slice", "x, begins?, ends?, strides?: TensorFlow's slices. I: five masks, then begins, ends and strides",
    4);
const OpDef split::kDef = defineSplit<equalParts>("split", "x: cut into equal parts. I: parts, axis = 0", 1);
const OpDef split_v::kDef =
    defineSplit<givenParts>("split_v", "x, sizes?: cut into parts of given sizes. I: axis = 0, sizes", 2);

}  // namespace sd::ops
