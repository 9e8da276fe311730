#include "helpers/cpu/conv/padded_image.h"

#include <algorithm>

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
  step_ = run_ % 64 == 0 ? run_ + 16 : run_;
}

ops::ImageStrides PaddedImage::strides(int64_t capacity) const {
  ops::ImageStrides strides;
  strides.batch = step_;
  for (int axis = 2; axis >= 0; strides.batch *= size_[axis--]) strides.spatial[axis] = strides.batch;
  strides.channel = planes_ == 1 ? 1 : capacity * step_;
  return strides;
}

void PaddedImage::fillRow(const float* from, blas::Range columns, float* to) const {
  const ops::WindowAxis& axis = window_[2];
  const auto at = [&](int64_t x) { return to + (x - columns.begin) * step_; };
  const int64_t begin = from == nullptr ? columns.begin : std::clamp(axis.padBefore, columns.begin, columns.end);
  const int64_t end = from == nullptr ? begin : std::clamp(axis.padBefore + axis.input, begin, columns.end);
  std::fill(to, at(begin), 0.0F);
  const bool oneRun = step_ == run_ && input_.spatial[2] == run_;
  const int64_t pixels = oneRun ? end - begin : 1;
  for (int64_t x = begin; x < end; x += pixels) {
    std::copy_n(from + (x - axis.padBefore) * input_.spatial[2], pixels * run_, at(x));
  }
  std::fill(at(end), at(columns.end), 0.0F);
}

void PaddedImage::fill(const float* input, blas::Range pixels, int64_t capacity, float* to) const {
  for (int64_t row = pixels.begin / size_[2]; row * size_[2] < pixels.end; ++row) {
    const blas::Range columns{std::max<int64_t>(pixels.begin - row * size_[2], 0),
                              std::min(pixels.end - row * size_[2], size_[2])};
    const int64_t z = row / size_[1] % size_[0] - window_[0].padBefore;
    const int64_t y = row % size_[1] - window_[1].padBefore;
    const bool inside = z >= 0 && z < window_[0].input && y >= 0 && y < window_[1].input;
    const int64_t from = row / (size_[0] * size_[1]) * input_.batch + z * input_.spatial[0] + y * input_.spatial[1];
    for (int64_t plane = 0; plane < planes_; ++plane) {
      fillRow(inside ? input + from + plane * input_.channel : nullptr, columns, to + plane * capacity * step_);
    }
    to += columns.size() * step_;
  }
}

}  // namespace sd::cpu
