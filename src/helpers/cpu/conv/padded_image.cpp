#include "helpers/cpu/conv/padded_image.h"

#include <algorithm>

#include "execution/thread_pool.h"

namespace sd::cpu {
namespace {

int64_t paddedSize(const ops::WindowAxis& axis) { return (axis.output - 1) * axis.stride + axis.extent(); }

}  // namespace

bool PaddedImage::isNeeded(const ops::Window& window) {
  return std::ranges::any_of(window, [](const ops::WindowAxis& axis) {
    return axis.padBefore > 0 || paddedSize(axis) - axis.padBefore > axis.input;
  });
}

PaddedImage::PaddedImage(const ConvLayout& layout)
    : window_(layout.problem.window), input_(layout.input), batch_(layout.problem.batch) {
  const int64_t channels = layout.problem.groups * layout.problem.inChannels;
  run_ = input_.channel == 1 ? channels : 1;
  planes_ = channels / run_;
  for (int axis = 0; axis < 3; ++axis) size_[axis] = paddedSize(window_[axis]);
  checkShape({batch_, channels, size_[0], size_[1], size_[2]});
  // Pixels a large power of two apart would put a window's taps in the same few cache sets.
  int64_t step = run_ % 64 == 0 ? run_ + 16 : run_;
  for (int axis = 2; axis >= 0; step *= size_[axis--]) strides_.spatial[axis] = step;
  strides_.channel = planes_ == 1 ? 1 : step;
  strides_.batch = step * planes_;
}

void PaddedImage::fillRow(const float* from, float* to) const {
  const ops::WindowAxis& axis = window_[2];
  const int64_t step = strides_.spatial[2];
  const int64_t begin = from == nullptr ? 0 : std::clamp<int64_t>(axis.padBefore, 0, size_[2]);
  const int64_t end = from == nullptr ? 0 : std::clamp<int64_t>(axis.padBefore + axis.input, begin, size_[2]);
  std::fill(to, to + begin * step, 0.0F);
  const bool oneRun = step == run_ && input_.spatial[2] == run_;
  const int64_t pixels = oneRun ? end - begin : 1;
  for (int64_t x = begin; x < end; x += pixels) {
    std::copy_n(from + (x - axis.padBefore) * input_.spatial[2], pixels * run_, to + x * step);
  }
  std::fill(to + end * step, to + size_[2] * step, 0.0F);
}

void PaddedImage::fill(const float* input, float* padded, int threads) const {
  constexpr int64_t kFloatsPerTask = 8192;
  const int64_t rows = batch_ * size_[0] * size_[1];
  // Planes are innermost here, so that a thread pads the rows that it goes on to convolve.
  parallelRanges(rows, ceilDiv(kFloatsPerTask * rows, elements()), threads, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t image = row / (size_[0] * size_[1]);
      const int64_t slice = row / size_[1] % size_[0];
      const int64_t z = slice - window_[0].padBefore;
      const int64_t y = row % size_[1] - window_[1].padBefore;
      const bool inside = z >= 0 && z < window_[0].input && y >= 0 && y < window_[1].input;
      const int64_t from = image * input_.batch + z * input_.spatial[0] + y * input_.spatial[1];
      float* to = padded + image * strides_.batch + slice * strides_.spatial[0] + row % size_[1] * strides_.spatial[1];
      for (int64_t plane = 0; plane < planes_; ++plane) {
        fillRow(inside ? input + from + plane * input_.channel : nullptr, to + plane * strides_.channel);
      }
    }
  });
}

}  // namespace sd::cpu
