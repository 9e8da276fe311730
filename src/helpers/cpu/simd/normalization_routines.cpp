#include <algorithm>
#include <cmath>

#include "helpers/cpu/simd/reduction_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/normalization_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/softmax-inl.h"
#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

// Each pass over a short row waits for a sum across lanes. Making the same pass over several rows in turn lets the
// processor overlap those waits, as long as the rows stay in the first cache.
constexpr int64_t kRowsAtOnce = 8;
constexpr int64_t kFloatsAtOnce = 4096;

template <typename Visit>
HWY_INLINE void forRowGroups(const float* from, float* to, int64_t rows, int64_t length, const Visit& visit) {
  const int64_t group = std::clamp<int64_t>(kFloatsAtOnce / length, 1, kRowsAtOnce);
  for (int64_t row = 0; row < rows; row += group)
    visit(from + row * length, to + row * length, std::min(group, rows - row));
}

HWY_FLATTEN void softmaxRows(const float* input, float* output, int64_t rows, int64_t length, bool logarithm) {
  forRowGroups(input, output, rows, length, [&](const float* from, float* to, int64_t count) HWY_ATTR {
    Floats largest[kRowsAtOnce];
    Floats sums[kRowsAtOnce];
    for (int64_t r = 0; r < count; ++r) largest[r] = rowMaximum(from + r * length, length);
    for (int64_t r = 0; r < count; ++r) {
      sums[r] = logarithm ? exponentiateRow<false>(from + r * length, nullptr, length, largest[r])
                          : exponentiateRow(from + r * length, to + r * length, length, largest[r]);
    }
    for (int64_t r = 0; r < count; ++r, from += length, to += length) {
      if (!logarithm) {
        scaleRow(to, length, hn::Div(splat(1), sums[r]));
        continue;
      }
      const Floats logSum = splat(std::log(hn::GetLane(sums[r])));
      forVectors(kFloats, length, [&](int64_t i, auto lanes) HWY_ATTR {
        storeLanes(hn::Sub(hn::Sub(loadLanes(kFloats, from + i, lanes), largest[r]), logSum), kFloats, to + i, lanes);
      });
    }
  });
}

HWY_FLATTEN void softmaxColumns(const float* from, float* to, int64_t columns, int64_t length, int64_t stride,
                                bool logarithm) {
  forVectors(kFloats, columns, [&](int64_t column, auto lanes) HWY_ATTR {
    const auto read = [&](const float* array, int64_t i)
                          HWY_ATTR { return loadLanes(kFloats, array + i * stride + column, lanes); };
    const auto write = [&](Floats value, int64_t i)
                           HWY_ATTR { storeLanes(value, kFloats, to + i * stride + column, lanes); };
    Floats largest = read(from, 0);
    for (int64_t i = 1; i < length; ++i) largest = hn::Max(largest, read(from, i));
    Floats sum = hn::Zero(kFloats);
    for (int64_t i = 0; i < length; ++i) {
      const Floats term = expBelow(read(from, i), largest);
      if (!logarithm) write(term, i);
      sum = hn::Add(sum, term);
    }
    if (logarithm) {
      float logSums[kLanes];
      store(sum, logSums);
      for (float& value : logSums) value = std::log(value);
      for (int64_t i = 0; i < length; ++i) write(hn::Sub(hn::Sub(read(from, i), largest), load(logSums)), i);
    } else {
      const Floats factor = hn::Div(splat(1), sum);
      for (int64_t i = 0; i < length; ++i) write(hn::Mul(read(to, i), factor), i);
    }
  });
}

// Calls total = add(total, x) for each vector x of a row, and sums the lanes. Lanes past the end add nothing.
template <typename Add>
HWY_INLINE float sumRow(const float* row, int64_t length, const Add& add) {
  Floats even = hn::Zero(kFloats);
  Floats odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    even = add(even, load(row + i));
    odd = add(odd, load(row + i + kLanes));
  }
  for (; i < length; i += kLanes) {
    even = hn::IfThenElse(hn::FirstN(kFloats, HWY_MIN(kLanes, length - i)), add(even, loadFirst(row + i, length - i)),
                          even);
  }
  return hn::ReduceSum(kFloats, hn::Add(even, odd));
}

// The mean is kept in two parts, the row's first value and the rest, so that a large offset costs no precision and a
// constant row centres to exact zeros.
HWY_FLATTEN void layerNormRows(const float* input, float* output, int64_t rows, int64_t length,
                               const NormParameters& parameters) {
  const float* gains = parameters.uniform ? nullptr : parameters.gain;
  const float* biases = parameters.uniform ? nullptr : parameters.bias;
  const Floats oneGain = splat(parameters.gain != nullptr ? *parameters.gain : 1);
  const Floats oneBias = splat(parameters.bias != nullptr ? *parameters.bias : 0);
  const bool centres = parameters.centres;
  const float share = 1 / static_cast<float>(length);
  forRowGroups(input, output, rows, length, [&](const float* from, float* to, int64_t count) HWY_ATTR {
    float rests[kRowsAtOnce];
    float factors[kRowsAtOnce];
    for (int64_t r = 0; r < count; ++r) {
      const Floats first = splat(from[r * length]);
      const auto add = [&](Floats total, Floats x) HWY_ATTR { return hn::Add(total, hn::Sub(x, first)); };
      rests[r] = centres ? share * sumRow(from + r * length, length, add) : 0;
    }
    const auto centring = [&](int64_t r) HWY_ATTR {
      return [first = splat(centres ? from[r * length] : 0), rest = splat(rests[r])](Floats x)
                 HWY_ATTR { return hn::Sub(hn::Sub(x, first), rest); };
    };
    for (int64_t r = 0; r < count; ++r) {
      const auto add = [centre = centring(r)](Floats total, Floats x)
                           HWY_ATTR { return hn::MulAdd(centre(x), centre(x), total); };
      const float variance = share * sumRow(from + r * length, length, add) + parameters.epsilon;
      factors[r] = variance == 0 ? 0 : 1 / std::sqrt(variance);
    }
    for (int64_t r = 0; r < count; ++r) {
      const auto centre = centring(r);
      const Floats factor = splat(factors[r]);
      const float* in = from + r * length;
      float* out = to + r * length;
      forVectors(kFloats, length, [=](int64_t i, auto lanes) HWY_ATTR {
        const Floats standard = hn::Mul(centre(loadLanes(kFloats, in + i, lanes)), factor);
        const Floats scale = gains != nullptr ? loadLanes(kFloats, gains + i, lanes) : oneGain;
        const Floats shift = biases != nullptr ? loadLanes(kFloats, biases + i, lanes) : oneBias;
        storeLanes(hn::MulAdd(standard, scale, shift), kFloats, out + i, lanes);
      });
    }
  });
}

HWY_FLATTEN void layerNormColumns(const float* from, float* to, int64_t columns, int64_t length, int64_t stride,
                                  const NormParameters& parameters) {
  // Long columns are summed in parts, which keeps the sums accurate.
  constexpr int64_t kPart = 128;
  forVectors(kFloats, columns, [&](int64_t column, auto lanes) HWY_ATTR {
    const auto read = [&](const float* row) HWY_ATTR { return loadLanes(kFloats, row + column, lanes); };
    const auto mean = [&](const auto& term) HWY_ATTR {
      Floats total = hn::Zero(kFloats);
      for (int64_t begin = 0; begin < length; begin += kPart) {
        Floats part = hn::Zero(kFloats);
        for (int64_t i = begin; i < HWY_MIN(begin + kPart, length); ++i)
          part = hn::Add(part, term(read(from + i * stride)));
        total = hn::Add(total, part);
      }
      return hn::Div(total, splat(static_cast<float>(length)));
    };
    const Floats first = read(from);
    const Floats rest = mean([&](Floats x) HWY_ATTR { return hn::Sub(x, first); });
    const auto centre = [&](Floats x) HWY_ATTR { return hn::Sub(hn::Sub(x, first), rest); };
    const Floats variance =
        hn::Add(mean([&](Floats x) HWY_ATTR { return hn::Mul(centre(x), centre(x)); }), splat(parameters.epsilon));
    const Floats gain = parameters.gain != nullptr ? read(parameters.gain) : splat(1);
    const Floats bias = parameters.bias != nullptr ? read(parameters.bias) : splat(0);
    const Floats factor = hn::IfThenZeroElse(hn::Eq(variance, splat(0)), hn::Div(gain, hn::Sqrt(variance)));
    for (int64_t i = 0; i < length; ++i) {
      storeLanes(hn::MulAdd(centre(read(from + i * stride)), factor, bias), kFloats, to + i * stride + column, lanes);
    }
  });
}

}  // namespace

NormalizationRoutines chooseNormalization() { return {softmaxRows, softmaxColumns, layerNormRows, layerNormColumns}; }

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

NormalizationRoutines normalizationRoutines(Isa isa) { return SD_FOR_ISA(isa, chooseNormalization)(); }

}  // namespace sd::cpu
#endif
