#pragma once

#include <array>
#include <cstdint>

#include "array/shape.h"

namespace sd {

/// Walks N arrays of one shape together, as few and long rows as their strides allow, in the first one's memory order.
template <size_t N>
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, N>;
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  StridedLoop(const Shape& shape, const std::array<Strides, N>& strides) {
    for (const int64_t axis : TensorDesc{{DataType::UINT8, shape}, strides[0]}.memoryOrder()) {
      if (shape[axis] == 1) continue;
      Axis next{shape[axis], {}};
      bool continues = !outer_.empty();
      for (size_t i = 0; i < N; ++i) {
        next.strides[i] = strides[i][axis];
        continues = continues && outer_.back().strides[i] == next.strides[i] * next.size;
      }
      if (continues) {
        next.size *= outer_.back().size;
        outer_.pop_back();
      }
      outer_.push_back(next);
    }
    if (outer_.empty()) return;
    row_ = outer_.back();
    outer_.pop_back();
    for (const Axis& axis : outer_) rows_ *= axis.size;
  }

  /// The innermost axis.
  const Axis& row() const { return row_; }
  /// The other axes, outermost first.
  const SmallVector<Axis, 4>& outerAxes() const { return outer_; }
  int64_t rows() const { return rows_; }

  /// Calls visit(offsets), in elements, for the start of each row in [begin, end).
  template <typename Visit>
  void forRows(int64_t begin, int64_t end, const Visit& visit) const {
    if (begin >= end) return;
    Offsets offsets{};
    Shape index(outer_.size());
    int64_t rest = begin;
    for (size_t a = outer_.size(); rest > 0 && a-- > 0; rest /= outer_[a].size) {
      index[a] = rest % outer_[a].size;
      advance(offsets, outer_[a], index[a]);
    }
    for (int64_t row = begin; row < end; ++row) {
      visit(offsets);
      for (size_t a = outer_.size(); a-- > 0;) {
        advance(offsets, outer_[a], 1);
        if (++index[a] < outer_[a].size) break;
        advance(offsets, outer_[a], -index[a]);
        index[a] = 0;
      }
    }
  }

 private:
  static void advance(Offsets& offsets, const Axis& axis, int64_t steps) {
    for (size_t i = 0; i < N; ++i) offsets[i] += steps * axis.strides[i];
  }

  SmallVector<Axis, 4> outer_;
  Axis row_{1, {}};
  int64_t rows_ = 1;
};

}  // namespace sd
