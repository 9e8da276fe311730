#include "helpers/cpu/backward/routines.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "blas/simd/targets.h"
#include "ops/declarable/training.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/backward/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/backward/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats inUse(Floats value, AllLanes /*lanes*/) { return value; }
HWY_INLINE Floats inUse(Floats value, int64_t lanes) { return hn::IfThenElseZero(hn::FirstN(kFloats, lanes), value); }

HWY_INLINE Floats between(Floats v, Floats low, Floats high, Floats value) {
  return hn::IfThenElseZero(hn::And(hn::Gt(v, low), hn::Lt(v, high)), value);
}

// The slope of v sigmoid(u), where u rises at `rise`.
HWY_INLINE Floats gatedSlope(Floats v, Floats u, Floats rise) {
  const Floats gate = sigmoid(u);
  return hn::MulAdd(hn::Mul(hn::NegMulAdd(gate, gate, gate), v), rise, gate);
}

HWY_INLINE Floats geluSlope(Floats v) {
  const Floats size = atMost(hn::Abs(v), splat(kNormalTailEnd));
  const Floats density = exp2InRange(hn::Mul(hn::Mul(size, size), splat(-kLog2E / 2)));
  const Floats below = hn::NegMulAdd(hn::Mul(size, splat(0.398942280F)), density, normalTail(size));
  return hn::IfNegativeThenElse(v, below, hn::Sub(splat(1), below));
}

HWY_FLATTEN void activation(const Activation& function, const float* dy, const float* values, int64_t count,
                            float* dx) {
  const Floats alpha = splat(function.alpha);
  const Floats beta = splat(function.beta);
  const Floats one = splat(1);
  const auto map = [&](const auto& gradient) HWY_ATTR {
    forVectors(kFloats, count,
               [&](int64_t i, auto n) HWY_ATTR { put(gradient(get(dy + i, n), get(values + i, n)), dx + i, n); });
  };
  const auto bySlope = [&](const auto& slope)
                           HWY_ATTR { map([&](Floats g, Floats v) HWY_ATTR { return hn::Mul(g, slope(v)); }); };
  using enum Activation::Kind;
  switch (function.kind) {
    case None: return map([](Floats g, Floats) HWY_ATTR { return g; });
    case Clamp: return map([&](Floats g, Floats v) HWY_ATTR { return between(v, alpha, beta, g); });
    case LeakyRelu: return bySlope([&](Floats v) HWY_ATTR { return hn::IfThenElse(hn::Gt(v, splat(0)), one, alpha); });
    case Sigmoid: return bySlope([](Floats y) HWY_ATTR { return hn::NegMulAdd(y, y, y); });
    case Tanh: return bySlope([&](Floats y) HWY_ATTR { return hn::NegMulAdd(y, y, one); });
    case Swish: return bySlope([&](Floats v) HWY_ATTR { return gatedSlope(v, v, one); });
    case HardSigmoid:
      return bySlope([&](Floats v) HWY_ATTR { return between(hn::MulAdd(v, alpha, beta), splat(0), one, alpha); });
    case HardSwish:
      return bySlope([&](Floats v) HWY_ATTR {
        const Floats gate = hardSigmoid(v, alpha, beta);
        return hn::Add(gate, between(gate, splat(0), one, hn::Mul(v, alpha)));
      });
    case Gelu: return bySlope([](Floats v) HWY_ATTR { return geluSlope(v); });
    case GeluTanh:
      return bySlope([](Floats v) HWY_ATTR {
        constexpr float kScale = 2 * 0.797884561F;
        const Floats square = hn::Mul(v, v);
        return gatedSlope(v, hn::Mul(v, polynomial(square, kScale, kScale * 0.044715F)),
                          polynomial(square, kScale, 3 * kScale * 0.044715F));
      });
  }
}

template <typename Term>
HWY_INLINE float sumOver(int64_t length, const Term& term) {
  Floats sum = splat(0);
  forVectors(kFloats, length, [&](int64_t i, auto n) HWY_ATTR { sum = hn::Add(sum, term(i, n)); });
  return hn::ReduceSum(kFloats, sum);
}

// Zero times NaN counts as zero.
HWY_INLINE Floats times(Floats gradient, Floats factor) {
  return hn::IfThenZeroElse(hn::Eq(gradient, splat(0)), hn::Mul(gradient, factor));
}

HWY_FLATTEN void softmaxRow(const float* dy, const float* y, int64_t length, bool logarithm, float* dx) {
  const Floats sum = splat(sumOver(length, [&](int64_t i, auto n) HWY_ATTR {
    return logarithm ? get(dy + i, n) : times(get(dy + i, n), get(y + i, n));
  }));
  forVectors(kFloats, length, [&](int64_t i, auto n) HWY_ATTR {
    const Floats g = get(dy + i, n);
    put(logarithm ? hn::NegMulAdd(sum, exp(get(y + i, n)), g) : times(hn::Sub(g, sum), get(y + i, n)), dx + i, n);
  });
}

HWY_FLATTEN void normRow(const float* dy, const float* x, int64_t length, float epsilon, bool centres, float* dx) {
  const float share = 1 / static_cast<float>(length);
  const Floats mean =
      splat(centres ? share * sumOver(length, [&](int64_t i, auto n) HWY_ATTR { return get(x + i, n); }) : 0);
  Floats squares = splat(0);
  Floats products = splat(0);
  const float sum = sumOver(length, [&](int64_t i, auto n) HWY_ATTR {
    const Floats centred = inUse(hn::Sub(get(x + i, n), mean), n);
    squares = hn::MulAdd(centred, centred, squares);
    products = hn::MulAdd(centred, get(dy + i, n), products);
    return get(dy + i, n);
  });
  const float variance = share * hn::ReduceSum(kFloats, squares) + epsilon;
  const float scale = variance == 0 ? 0 : 1 / std::sqrt(variance);
  const Floats slope = splat(-share * hn::ReduceSum(kFloats, products) * scale * scale);
  const Floats offset = splat(centres ? -share * sum : 0);
  forVectors(kFloats, length, [&](int64_t i, auto n) HWY_ATTR {
    put(hn::Mul(hn::MulAdd(hn::Sub(get(x + i, n), mean), slope, hn::Add(get(dy + i, n), offset)), splat(scale)), dx + i,
        n);
  });
}

// Calls visit(first row, end row, column, lanes). A few rows at a time keep a column's constants and sums in
// registers, while memory is still read nearly in order.
template <typename Visit>
HWY_INLINE void forStrips(int64_t rows, int64_t columns, const Visit& visit) {
  constexpr int64_t kRows = 8;
  for (int64_t row = 0; row < rows; row += kRows) {
    forVectors(kFloats, columns, [&](int64_t c, auto n) HWY_ATTR { visit(row, HWY_MIN(rows, row + kRows), c, n); });
  }
}

// One vector of channels of a batch norm.
struct Channels {
  template <typename Lanes>
  HWY_INLINE Channels(const ChannelRows& rows, int64_t c, Lanes n)
      : mean(get(rows.mean + c, n)), scale(get(rows.scale + c, n)), shift(get(rows.shift + c, n)) {}

  HWY_INLINE Floats result(Floats centred) const { return hn::MulAdd(centred, scale, shift); }
  HWY_INLINE Floats passed(Floats dy, Floats centred, float ceiling) const {
    return ceiling > 0 ? between(result(centred), splat(0), splat(ceiling), dy) : dy;
  }

  Floats mean;
  Floats scale;
  Floats shift;
};

// Sums each weight, and its product with x - mean.
template <typename Weight>
HWY_INLINE void sumChannels(const ChannelRows rows, float* sums, const Weight& weightOf) {
  std::fill_n(sums, 2 * rows.channels, 0.0F);
  forStrips(rows.rows, rows.channels, [&](int64_t row, int64_t end, int64_t c, auto n) HWY_ATTR {
    const Channels channels(rows, c, n);
    Floats plain = splat(0);
    Floats weighted = splat(0);
    for (int64_t i = row * rows.channels + c; row < end; ++row, i += rows.channels) {
      const Floats centred = hn::Sub(get(rows.x + i, n), channels.mean);
      const Floats weight = weightOf(channels, centred, i, n);
      plain = hn::Add(plain, weight);
      weighted = hn::MulAdd(weight, centred, weighted);
    }
    put(hn::Add(plain, get(sums + c, n)), sums + c, n);
    put(hn::Add(weighted, get(sums + rows.channels + c, n)), sums + rows.channels + c, n);
  });
}

HWY_FLATTEN void channelMoments(const ChannelRows& rows, float* sums) {
  sumChannels(rows, sums, [](const Channels&, Floats centred, int64_t, auto) HWY_ATTR { return centred; });
}

HWY_FLATTEN void channelGradientSums(const ChannelRows& rows, const float* dy, float* sums) {
  sumChannels(rows, sums,
              [dy, ceiling = rows.ceiling](const Channels& channels, Floats centred, int64_t i, auto n)
                  HWY_ATTR { return channels.passed(get(dy + i, n), centred, ceiling); });
}

HWY_FLATTEN void channelNorm(const ChannelRows& given, float* y) {
  const ChannelRows rows = given;  // a copy, which the stores cannot alias
  const Floats lowest = splat(rows.ceiling > 0 ? 0 : -INFINITY);
  const Floats highest = splat(rows.ceiling > 0 ? rows.ceiling : INFINITY);
  for (int64_t first = 0; first < rows.rows * rows.channels; first += rows.channels) {
    forVectors(kFloats, rows.channels, [&](int64_t c, auto n) HWY_ATTR {
      const Channels channels(rows, c, n);
      put(clamp(channels.result(hn::Sub(get(rows.x + first + c, n), channels.mean)), lowest, highest), y + first + c,
          n);
    });
  }
}

HWY_FLATTEN void channelGradient(const ChannelRows& given, const float* dy, const float* offset, const float* slope,
                                 float* dx) {
  const ChannelRows rows = given;
  for (int64_t first = 0; first < rows.rows * rows.channels; first += rows.channels) {
    forVectors(kFloats, rows.channels, [&](int64_t c, auto n) HWY_ATTR {
      const Channels channels(rows, c, n);
      const Floats centred = hn::Sub(get(rows.x + first + c, n), channels.mean);
      const Floats passed = channels.passed(get(dy + first + c, n), centred, rows.ceiling);
      put(hn::MulAdd(passed, channels.scale, hn::MulAdd(centred, get(slope + c, n), get(offset + c, n))),
          dx + first + c, n);
    });
  }
}

// One window's share for one vector of channels. `steps` lie between its taps.
template <typename Lanes>
HWY_INLINE void spreadWindow(bool isMax, bool overlaps, std::array<int64_t, 3> counts, std::array<int64_t, 3> steps,
                             Floats gradient, Floats result, const float* x, float* dx, Lanes n) {
  for (int64_t z = 0; z < counts[0]; ++z) {
    for (int64_t y = 0; y < counts[1]; ++y) {
      for (int64_t i = z * steps[0] + y * steps[1], left = counts[2]; left > 0; --left, i += steps[2]) {
        Floats share = gradient;
        if (isMax) {
          const Floats cell = get(x + i, n);
          const auto wins = hn::Or(hn::Eq(cell, result), hn::IsNaN(cell));
          share = hn::IfThenElseZero(wins, gradient);
          gradient = hn::IfThenZeroElse(wins, gradient);
        }
        // A load would wait for the partial store before it.
        put(overlaps ? hn::Add(get(dx + i, n), share) : share, dx + i, n);
      }
    }
  }
}

HWY_FLATTEN void pool(const PoolWindows& windows, const float* dy, const float* x, const float* y, int64_t count,
                      float* dx) {
  const auto [depth, height, width] = windows.lengths;
  const auto [deep, high, wide] = windows.dilations;
  const int64_t pixel = windows.channels;
  const bool isMax = windows.isMax;
  const bool overlaps = windows.overlaps;
  const std::array steps{deep * height * width * pixel, high * width * pixel, wide * pixel};
  // Rows are cleared just before their first window, so that they are still in cache for it.
  int64_t cleared = 0;
  const auto clearUpTo = [&](int64_t pixels) {
    if (count == pixel && cleared < pixels)
      std::fill(dx + std::exchange(cleared, pixels) * pixel, dx + pixels * pixel, 0.0F);
    for (; cleared < pixels; ++cleared) std::fill_n(dx + cleared * pixel, count, 0.0F);
  };
  for (const PoolWindows::Span& slab : windows.spans[0]) {
    for (const PoolWindows::Span& band : windows.spans[1]) {
      if (slab.count > 0 && band.count > 0) {
        clearUpTo(((slab.first + (slab.count - 1) * deep) * height + band.first + (band.count - 1) * high + 1) * width);
      }
      for (const PoolWindows::Span& run : windows.spans[2]) {
        const int64_t corner = ((slab.first * height + band.first) * width + run.first) * pixel;
        const Floats share = splat(slab.share * band.share * run.share);
        forVectors(kFloats, count, [&](int64_t c, auto n) HWY_ATTR {
          spreadWindow(isMax, overlaps, {slab.count, band.count, run.count}, steps, hn::Mul(get(dy + c, n), share),
                       get(y + c, n), x + corner + c, dx + corner + c, n);
        });
        dy += pixel;
        y += pixel;
      }
    }
  }
  clearUpTo(depth * height * width);
}

HWY_FLATTEN void addProducts(const float* a, int64_t aStride, const float* b, int64_t bStride, int64_t rows,
                             int64_t columns, float* sums) {
  forStrips(rows, columns, [&](int64_t row, int64_t end, int64_t c, auto n) HWY_ATTR {
    Floats sum = splat(0);
    for (; row < end; ++row) sum = hn::MulAdd(get(a + row * aStride + c, n), get(b + row * bStride + c, n), sum);
    put(hn::Add(sum, get(sums + c, n)), sums + c, n);
  });
}

HWY_FLATTEN void addScaled(const float* from, float factor, int64_t count, float* to) {
  forVectors(kFloats, count, [&](int64_t i, auto n) HWY_ATTR {
    put(hn::MulAdd(get(from + i, n), splat(factor), get(to + i, n)), to + i, n);
  });
}

HWY_FLATTEN void drop(const float* x, float rate, float scale, int64_t count, float* draws) {
  forVectors(kFloats, count, [&](int64_t i, auto n) HWY_ATTR {
    put(hn::IfThenElseZero(hn::Ge(get(draws + i, n), splat(rate)), hn::Mul(get(x + i, n), splat(scale))), draws + i, n);
  });
}

HWY_FLATTEN void optimize(const ops::OptimizerFormula& f, const float* gradient, std::array<const float*, 3> from,
                          std::array<float*, 3> to, int64_t count) {
  const auto of = [](double value) HWY_ATTR { return splat(static_cast<float>(value)); };
  const Floats gradientScale = of(f.gradientScale);
  const Floats coupledDecay = of(f.coupledDecay);
  const Floats momentum = of(f.momentum);
  const Floats firstShare = of(f.firstShare);
  const Floats beta2 = of(f.beta2);
  const Floats secondShare = of(1 - f.beta2);
  const Floats kept = of(f.kept);
  const Floats fromGradient = of(f.rate * f.fromGradient);
  const Floats fromFirst = of(f.rate * f.fromFirst);
  const Floats rootScale = of(f.rootScale);
  const Floats epsilon = of(f.epsilon);
  forVectors(kFloats, count, [&](int64_t i, auto n) HWY_ATTR {
    const Floats w = get(from[0] + i, n);
    const Floats g = hn::MulAdd(get(gradient + i, n), gradientScale, hn::Mul(w, coupledDecay));
    Floats m = hn::Mul(g, firstShare);
    if (from[1] != nullptr) put(m = hn::MulAdd(get(from[1] + i, n), momentum, m), to[1] + i, n);
    Floats change = hn::MulAdd(g, fromGradient, hn::Mul(m, fromFirst));
    if (from[2] != nullptr) {
      const Floats v = hn::MulAdd(get(from[2] + i, n), beta2, hn::Mul(hn::Mul(g, secondShare), g));
      put(v, to[2] + i, n);
      change = hn::Div(change, hn::MulAdd(hn::Sqrt(v), rootScale, epsilon));
    }
    put(hn::MulSub(w, kept, change), to[0] + i, n);
  });
}

}  // namespace

const BackwardRoutines& backwardTable() {
  static constexpr BackwardRoutines kTable{
      activation,      softmaxRow, normRow,     channelMoments, channelNorm, channelGradientSums,
      channelGradient, pool,       addProducts, addScaled,      drop,        optimize};
  return kTable;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

const BackwardRoutines& backwardRoutines(Isa isa) { return SD_FOR_ISA(isa, backwardTable)(); }

}  // namespace sd::cpu
#endif
