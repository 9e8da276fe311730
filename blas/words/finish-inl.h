// From a tile's sums to its results.
#if defined(SD_WORDS_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_WORDS_FINISH_INL_H
#undef SD_WORDS_FINISH_INL_H
#else
#define SD_WORDS_FINISH_INL_H
#endif

#include <hwy/highway.h>

#include "blas/words/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::words::HWY_NAMESPACE {

/// A clamp commutes with the result's scale, so that is folded into the earlier ones.
HWY_INLINE bool scalesLate(const Activation& activation) {
  return activation && activation.kind != Activation::Kind::Clamp;
}

HWY_INLINE void prepareSums(const Scaling& s, const int32_t* sums, int64_t column, int64_t count, int32_t* start,
                            int32_t* rowFactor) {
  const Words totals = hn::LoadU(kWords, sums);
  const uint8_t flip = s.wFlip ^ 0x80;
  const Words levels =
      s.wZero.step == 0 ? hn::Set(kWords, *s.wZero.data ^ flip) : loadLevels(s.wZero.data + column, flip, count);
  const Words zeros = hn::Sub(levels, hn::Set(kWords, 128));
  const Words centred = hn::NegMulAdd(zeros, hn::Set(kWords, static_cast<int32_t>(s.depth)), totals);
  const Words bias = s.sumBias != nullptr ? loadUpTo(kWords, s.sumBias + column, count) : hn::Zero(kWords);
  hn::Store(hn::NegMulAdd(centred, hn::Set(kWords, s.xZero), bias), kWords, start);
  hn::Store(hn::Neg(s.rowsHaveZeros ? totals : zeros), kWords, rowFactor);
}

inline void prepare(const Scaling& s, const int32_t* panel, int64_t first, int64_t columns, Terms& terms) {
  terms.scaling = &s;
  terms.columns = columns;
  terms.activate = scalesLate(s.activation) ? activateKernel(s.isa) : nullptr;
  for (int64_t i = 0; i < columns; i += kLanes) {
    const int64_t count = columns - i;
    const auto values = [&](PerColumn<float> x)
                            HWY_ATTR { return x.step == 0 ? splat(*x.data) : loadFirst(x.data + first + i, count); };
    if (s.factors != Factors::Halves) prepareSums(s, panel + i, first + i, count, terms.start + i, terms.rowFactor + i);
    const bool late = scalesLate(s.activation);
    const Floats inverse = hn::Div(splat(1), values(s.yScale));
    const Floats unit = late ? splat(1) : inverse;
    const Floats divisor = s.step != 0 ? splat(s.step) : (late ? splat(1) : values(s.yScale));
    const Floats bias = s.bias != nullptr ? hn::Div(loadFirst(s.bias + first + i, count), divisor) : hn::Zero(kFloats);
    const Floats addendScale = hn::Mul(hn::Mul(values(s.addendScale), splat(s.beta)), unit);
    const Floats addendShift = hn::Mul(addendScale, splat(static_cast<float>(-s.addendZero)));
    store(hn::Div(hn::Mul(values(s.wScale), splat(s.xScale)), divisor), terms.scale + i);
    store(s.step != 0 || s.addendZero == 0 ? bias : hn::Add(bias, addendShift), terms.shift + i);
    store(hn::Mul(unit, splat(s.step)), terms.stepScale + i);
    store(addendShift, terms.stepShift + i);
    store(addendScale, terms.addendScale + i);
    store(inverse, terms.lateScale + i);
    const Floats low = hn::Mul(splat(s.activation.alpha), unit);
    const Floats high = hn::Mul(splat(s.activation.beta), unit);
    store(hn::Min(low, high), terms.low + i);
    store(hn::Max(low, high), terms.high + i);
  }
}

#define SD_EACH_VECTOR SD_UNROLL for (int v = 0, i = 0; v < kVectors; ++v, i += kLanes)

// The branches here go the same way for a whole layer. Compiled for each mix of them, the code would be 50 times
// larger.
template <int kVectors>
class Finisher {
 public:
  /// `sums` holds `count` rows, which are rows `first` and on of the product, and is overwritten.
  static HWY_NOINLINE void finish(const Product& product, const Terms& terms, float* sums, int64_t first,
                                  int64_t count) {
    const Finisher self(product, terms);
    const Activation& activation = terms.scaling->activation;
    Floats x[kVectors];
    if (product.c.type == DataType::INT32) {
      for (int64_t r = 0; r < count; ++r) {
        SD_EACH_VECTOR x[v] = load(sums + r * kWidth + i);
        self.storeRow(x, first + r);
      }
    } else if (scalesLate(activation)) {
      for (int64_t r = 0; r < count; ++r) {
        self.scaleRow(sums + r * kWidth, first + r, x);
        SD_EACH_VECTOR store(x[v], sums + r * kWidth + i);
      }
      terms.activate(activation, sums, 0, sums, 0, 1, count * kWidth);
      for (int64_t r = 0; r < count; ++r) {
        SD_EACH_VECTOR x[v] = hn::Mul(load(sums + r * kWidth + i), load(terms.lateScale + i));
        self.storeRow(x, first + r);
      }
    } else {
      const bool clamps = static_cast<bool>(activation);
      for (int64_t r = 0; r < count; ++r) {
        self.scaleRow(sums + r * kWidth, first + r, x);
        if (clamps) {
          SD_EACH_VECTOR x[v] = clamp(x[v], load(terms.low + i), load(terms.high + i));
        }
        self.storeRow(x, first + r);
      }
    }
  }

 private:
  static constexpr int64_t kWidth = kVectors * kLanes;

  // Copies, which the stores cannot alias.
  HWY_INLINE Finisher(const Product& product, const Terms& terms)
      : terms_(terms),
        c_(product.c),
        addend_(product.addend),
        rowScales_(product.rowScales),
        columns_(terms.columns),
        yZero_(terms.scaling->yZero),
        lowestStep_(terms.scaling->lowestStep),
        isWhole_(terms.scaling->factors != Factors::Halves),
        rounds_(terms.scaling->step != 0) {}

  HWY_INLINE int64_t lanesOf(int v) const { return v + 1 < kVectors ? kLanes : columns_ - v * kLanes; }

  HWY_INLINE void scaleRow(const float* sums, int64_t row, Floats (&x)[kVectors]) const {
    SD_EACH_VECTOR x[v] = load(sums + i);
    if (isWhole_) {
      SD_EACH_VECTOR x[v] = hn::ConvertTo(kFloats, hn::BitCast(kWords, x[v]));
    }
    if (rowScales_ != nullptr) {
      SD_EACH_VECTOR x[v] = hn::Mul(x[v], splat(rowScales_[row]));
    }
    SD_EACH_VECTOR x[v] = hn::MulAdd(x[v], load(terms_.scale + i), load(terms_.shift + i));
    if (rounds_) {
      SD_EACH_VECTOR {
        const Floats steps = hn::Round(clamp(x[v], splat(lowestStep_), splat(lowestStep_ + 255)));
        x[v] = hn::MulAdd(steps, load(terms_.stepScale + i), load(terms_.stepShift + i));
      }
    }
    if (addend_.data == nullptr) return;
    const std::byte* from = addend_.data + row * addend_.stride;
    const auto add = [&](int64_t bytes, const auto& read) HWY_ATTR __attribute__((always_inline)) {
      SD_EACH_VECTOR x[v] = hn::MulAdd(read(from + i * bytes, lanesOf(v)), load(terms_.addendScale + i), x[v]);
    };
    if (addend_.type == DataType::FLOAT32) {
      add(4, [](const std::byte* at, int64_t n) HWY_ATTR { return loadUpTo(kFloats, at, n); });
    } else if (addend_.type == DataType::BFLOAT16) {
      add(2,
          [](const std::byte* at, int64_t n) HWY_ATTR { return hn::PromoteTo(kFloats, loadUpTo(kHalfLanes, at, n)); });
    } else {
      add(1, [flip = flipOf(addend_.type)](const std::byte* at, int64_t n)
                 HWY_ATTR { return hn::ConvertTo(kFloats, loadLevels(at, flip, n)); });
    }
  }

  HWY_INLINE void storeRow(Floats (&x)[kVectors], int64_t row) const {
    std::byte* to = c_.data + row * c_.stride;
    if (c_.type == DataType::UINT8 || c_.type == DataType::INT8) {
      SD_EACH_VECTOR x[v] = atMost(x[v], splat(256));
      storeLevels(x, yZero_, flipOf(c_.type), to, columns_);
    } else if (c_.type == DataType::BFLOAT16) {
      SD_EACH_VECTOR storeUpTo(toHalves(x[v]), kHalfLanes, to + 2 * i, lanesOf(v));
    } else {
      SD_EACH_VECTOR storeUpTo(x[v], kFloats, to + 4 * i, lanesOf(v));
    }
  }

  const Terms& terms_;
  Rows c_;
  Rows addend_;
  const float* rowScales_;
  int64_t columns_;
  int32_t yZero_;
  float lowestStep_;
  bool isWhole_;
  bool rounds_;
};

}  // namespace sd::blas::words::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
