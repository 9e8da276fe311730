#include "ops/common/window_rules.h"

#include "ops/common/rules.h"

namespace sd::ops {
namespace {

constexpr int64_t WindowAxis::* kLeadingFields[] = {&WindowAxis::kernel, &WindowAxis::stride, &WindowAxis::padBefore,
                                                    &WindowAxis::dilation};

void checkAxis(const WindowAxis& axis, PaddingMode mode) {
  inRange(axis.kernel, 1, kMaxWindowSize, "the kernel size");
  inRange(axis.stride, 1, kMaxWindowSize, "the stride");
  inRange(axis.dilation, 1, kMaxWindowSize, "the dilation");
  if (mode != PaddingMode::Explicit) return;
  inRange(axis.padBefore, 0, kMaxWindowSize, "the padding");
  inRange(axis.padAfter, 0, kMaxWindowSize, "the padding");
}

void sharePadding(WindowAxis& axis, int64_t total, PaddingMode mode) {
  const int64_t shared = mode == PaddingMode::Same ? total : std::max<int64_t>(total, 0);
  axis.padBefore = mode == PaddingMode::SameLower ? shared - shared / 2 : shared / 2;
  if (mode == PaddingMode::Causal) axis.padBefore = axis.extent() - 1;
  axis.padAfter = mode == PaddingMode::Causal ? 0 : shared - axis.padBefore;
}

}  // namespace

Window readWindow(const OpArgs& args, int rank, size_t padAfterAt) {
  Window window;
  size_t next = 0;
  for (const auto field : kLeadingFields) {
    for (int i = 3 - rank; i < 3; ++i) window[i].*field = args.i(next++);
  }
  for (int i = 3 - rank; i < 3; ++i) window[i].padAfter = args.i(padAfterAt++, window[i].padBefore);
  return window;
}

PaddingMode readPaddingMode(const OpArgs& args, int rank) {
  const auto last = static_cast<int64_t>(PaddingMode::SameLower);
  return static_cast<PaddingMode>(inRange(args.i(4 * rank, 0), 0, last, "the padding mode"));
}

OpArgs encodeWindow(const Window& window, int rank, PaddingMode mode) {
  OpArgs args;
  for (const auto field : kLeadingFields) {
    for (int i = 3 - rank; i < 3; ++i) args.iArgs.push_back(window[i].*field);
  }
  args.iArgs.push_back(static_cast<int64_t>(mode));
  return args;
}

void resolveAxis(WindowAxis& axis, int64_t input, PaddingMode mode, bool ceilMode) {
  checkAxis(axis, mode);
  axis.input = input;
  if (mode != PaddingMode::Explicit) {
    axis.output = ceilDiv(input, axis.stride);
    return sharePadding(axis, (axis.output - 1) * axis.stride + axis.extent() - input, mode);
  }
  const int64_t padded = input + axis.padBefore + axis.padAfter;
  const int64_t travel = padded - axis.extent() + (ceilMode ? axis.stride - 1 : 0);
  if (travel < 0) throw badShape("a window of {} cells does not fit a padded length of {}", axis.extent(), padded);
  axis.output = travel / axis.stride + 1;
  if (ceilMode && axis.source(axis.output - 1, 0) >= input) --axis.output;
}

void resolveTransposedAxis(WindowAxis& axis, int64_t input, PaddingMode mode, int64_t outputPadding) {
  checkAxis(axis, mode);
  inRange(outputPadding, 0, kMaxWindowSize, "the output padding");
  inRange(input, 0, kMaxElements / axis.stride, "the input's length");
  axis.input = input;
  const int64_t full = (input - 1) * axis.stride + axis.extent() + outputPadding;
  axis.output = mode == PaddingMode::Explicit ? full - axis.padBefore - axis.padAfter : input * axis.stride;
  if (mode != PaddingMode::Explicit) sharePadding(axis, full - axis.output, mode);
  if (axis.output < 0) throw badShape("the padding is longer than the output's {} cells", full);
}

const TensorDesc& imageInput(const OpCall& call, int rank) {
  const TensorDesc& image = call.input(0);
  if (image.rank() != rank + 2) throw badShape("the input must have rank {}, but is {}", rank + 2, image);
  return image;
}

Shape outputImageShape(int64_t batch, int64_t channels, const Window& window, int rank, bool channelsLast) {
  Shape shape{batch};
  for (int i = 3 - rank; i < 3; ++i) shape.push_back(window[i].output);
  shape.insertAt(channelsLast ? shape.size() : 1, channels);
  return shape;
}

NDArray channelsLastView(const NDArray& image, bool channelsLast) {
  return channelsLast ? image : image.permute(channelsLastOrder(image.rankOf()));
}

void forEachTap(const Window& window, bool transposed, FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  const auto walk = [&](const auto& self, size_t depth, int64_t position, int64_t tap, int64_t source) -> void {
    if (depth == window.size()) return visit(position, tap, source);
    const WindowAxis& axis = window[depth];
    const int64_t positions = transposed ? axis.input : axis.output;
    const int64_t sources = transposed ? axis.output : axis.input;
    for (int64_t p = 0; p < positions; ++p) {
      const auto [first, end] = axis.tapsWithin(p, 0, sources);
      for (int64_t t = first; t < end; ++t) {
        // A pool's taps are bounded by no array, so their count may wrap; pools don't use it.
        const auto flatTap = static_cast<int64_t>(static_cast<uint64_t>(tap) * axis.kernel + t);
        self(self, depth + 1, position * positions + p, flatTap, source * sources + axis.source(p, t));
      }
    }
  };
  walk(walk, 0, 0, 0, 0);
}

}  // namespace sd::ops
