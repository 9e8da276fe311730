#include "helpers/cpu/simd/wide_pooling_routines.h"

#include <algorithm>
#include <cmath>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/wide_pooling_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

using ops::PoolKind;
constexpr hn::ScalableTag<double> kDoubles;
using Doubles = hn::Vec<decltype(kDoubles)>;

HWY_INLINE Doubles power(Doubles x, int64_t exponent) {
  Doubles result = hn::Set(kDoubles, 1);
  for (; exponent > 1; exponent /= 2, x = hn::Mul(x, x)) {
    if (exponent % 2 != 0) result = hn::Mul(result, x);
  }
  return hn::Mul(result, x);
}

// Highway's logarithm is defined for positive finite numbers only; the others are their own roots.
HWY_INLINE Doubles root(Doubles x, int64_t exponent) {
  if (exponent <= 2) return exponent == 1 ? x : hn::Sqrt(x);
  const auto ordinary = hn::And(hn::IsFinite(x), hn::Gt(x, hn::Zero(kDoubles)));
  const Doubles logarithm = hn::Log(kDoubles, hn::IfThenElse(ordinary, x, hn::Set(kDoubles, 1)));
  return hn::IfThenElse(ordinary, hn::Exp(kDoubles, hn::Mul(logarithm, hn::Set(kDoubles, 1.0 / exponent))), x);
}

// Folds the rows under an output row into a padded line, then along that line, and keeps every stride-th window.
template <PoolKind kKind>
HWY_FLATTEN void poolRows(const WidePool& pool, const double* from, double* to, int64_t begin, int64_t end,
                          double* line) {
  constexpr double kNeutral = kKind == PoolKind::Max ? -std::numeric_limits<double>::infinity() : 0;
  const auto fold = [](Doubles a, Doubles b) HWY_ATTR { return kKind == PoolKind::Max ? larger(a, b) : hn::Add(a, b); };
  const ops::PoolProblem p = pool.problem;  // a copy that the stores cannot alias
  const ops::WindowAxis& depth = p.window[0];
  const ops::WindowAxis& height = p.window[1];
  const ops::WindowAxis& width = p.window[2];
  const int64_t pixel = pool.pixel;
  const int64_t inputRow = width.input * pixel;
  const int64_t outputRow = width.output * pixel;
  double* cells = line + pool.padding();
  double* windows = line + pool.paddedLength();
  std::fill(line, windows, kNeutral);
  for (int64_t row = begin; row < end; ++row) {
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const double* image = from + row / height.output / depth.output * depth.input * height.input * inputRow;
    const auto planes = depth.tapsWithin(z, 0, depth.input);
    const auto rows = height.tapsWithin(y, 0, height.input);
    forVectors(kDoubles, inputRow, [&](int64_t i, auto count) HWY_ATTR {
      Doubles total = hn::Set(kDoubles, kNeutral);
      for (int64_t a = planes[0]; a < planes[1]; ++a) {
        for (int64_t b = rows[0]; b < rows[1]; ++b) {
          const Doubles x = loadLanes(
              kDoubles, image + (depth.source(z, a) * height.input + height.source(y, b)) * inputRow + i, count);
          total = fold(total, kKind == PoolKind::Norm ? power(hn::Abs(x), p.exponent) : x);
        }
      }
      storeLanes(total, kDoubles, cells + i, count);
    });
    forVectors(kDoubles, pool.windows(), [&](int64_t i, auto count) HWY_ATTR {
      Doubles total = hn::Set(kDoubles, kNeutral);
      for (int64_t tap = 0; tap < width.kernel; ++tap) {
        total = fold(total, loadLanes(kDoubles, cells + width.source(0, tap) * pixel + i, count));
      }
      storeLanes(total, kDoubles, windows + i, count);
    });
    double* result = to + row * outputRow;
    const int64_t rowDivisor = kKind == PoolKind::Average ? p.divisorAlong(depth, z) * p.divisorAlong(height, y) : 1;
    for (int64_t x = 0; x < width.output; ++x) {
      const bool inside = width.source(x, 0) >= 0 && width.source(x, width.kernel - 1) < width.input;
      const int64_t divisor =
          kKind == PoolKind::Average ? rowDivisor * (inside ? width.kernel : p.divisorAlong(width, x)) : 1;
      for (int64_t c = 0; c < pixel; ++c) result[x * pixel + c] = windows[x * width.stride * pixel + c] / divisor;
    }
    if constexpr (kKind == PoolKind::Norm) {
      forVectors(kDoubles, outputRow, [&](int64_t i, auto count) HWY_ATTR {
        storeLanes(root(loadLanes(kDoubles, result + i, count), p.exponent), kDoubles, result + i, count);
      });
    }
  }
}

}  // namespace

WidePool::Routine* chooseWidePool(PoolKind kind) {
  if (kind == PoolKind::Max) return poolRows<PoolKind::Max>;
  return kind == PoolKind::Average ? poolRows<PoolKind::Average> : poolRows<PoolKind::Norm>;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

WidePool::Routine* WidePool::routine(Isa isa) const { return SD_FOR_ISA(isa, chooseWidePool)(problem.kind); }

}  // namespace sd::cpu
#endif
