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
#define SD_EACH_ROW SD_UNROLL for (int r = 0; r < kRows; ++r)

/// The arrays that a finish is compiled for.
enum class Forms {
  Any,
  /// Integer sums, and bytes for the result and any addend.
  Bytes,
  /// Float sums, and f32 or bf16 for those.
  Floats,
};

HWY_INLINE bool holdsBytes(const Rows& rows) { return rows.type == DataType::UINT8 || rows.type == DataType::INT8; }

/// Whether Finisher::finishTile() can do it all.
HWY_INLINE bool finishesInRegisters(const Product& product, const Scaling& s) {
  const bool isWhole = s.factors != Factors::Halves;
  return !scalesLate(s.activation) && product.rowScales == nullptr && holdsBytes(product.c) == isWhole &&
         (product.addend.data == nullptr || holdsBytes(product.addend) == isWhole) && (isWhole || s.step == 0);
}

// The branches here go the same way for a whole layer. Compiled for each mix of them, the code would be 50 times
// larger.
template <int kVectors, Forms kForms>
class Finisher {
 public:
  // Copies, which the stores cannot alias.
  HWY_INLINE Finisher(const Product& product, const Terms& terms)
      : terms_(terms),
        scaling_(*terms.scaling),
        c_(product.c),
        addend_(product.addend),
        rowScales_(product.rowScales),
        columns_(terms.columns) {}

  /// `x` holds the bits of the sums of rows `first` and on.
  template <int kRows>
  HWY_INLINE void finishTile(Floats (&x)[kRows][kVectors], int64_t first) const {
    scale(x, first);
    if (scaling_.activation) {
      SD_EACH_VECTOR SD_EACH_ROW x[r][v] = clamp(x[r][v], load(terms_.low + i), load(terms_.high + i));
    }
    storeRows(x, first);
  }

  /// The same from memory, which is overwritten.
  static HWY_NOINLINE HWY_FLATTEN void finishRows(const Product& product, const Terms& terms, float* sums,
                                                  int64_t first, int64_t count) {
    const Finisher self(product, terms);
    const Activation& activation = terms.scaling->activation;
    Floats x[1][kVectors];
    const auto forRows = [&](const auto& visit) HWY_ATTR __attribute__((always_inline)) {
      for (int64_t r = 0; r < count; ++r) {
        SD_EACH_VECTOR x[0][v] = load(sums + r * kWidth + i);
        visit(r);
      }
    };
    if (product.c.type == DataType::INT32) return forRows([&](int64_t r) HWY_ATTR { self.storeRows(x, first + r); });
    if (!scalesLate(activation)) return forRows([&](int64_t r) HWY_ATTR { self.finishTile(x, first + r); });
    forRows([&](int64_t r) HWY_ATTR {
      self.scale(x, first + r);
      SD_EACH_VECTOR store(x[0][v], sums + r * kWidth + i);
    });
    terms.activate(activation, sums, 0, sums, 0, 1, count * kWidth);
    forRows([&](int64_t r) HWY_ATTR {
      if (holdsBytes(self.c_)) {
        SD_EACH_VECTOR x[0][v] = hn::Mul(x[0][v], load(terms.lateScale + i));
      }
      self.storeRows(x, first + r);
    });
  }

 private:
  static constexpr int64_t kWidth = kVectors * kLanes;

  HWY_INLINE int64_t lanesOf(int v) const { return v + 1 < kVectors ? kLanes : columns_ - v * kLanes; }
  static HWY_INLINE bool isBytes(const Rows& rows) {
    return kForms == Forms::Any ? holdsBytes(rows) : kForms == Forms::Bytes;
  }

  template <int kRows>
  HWY_INLINE void scale(Floats (&x)[kRows][kVectors], int64_t first) const {
    if (kForms == Forms::Any ? scaling_.factors != Factors::Halves : kForms == Forms::Bytes) {
      SD_EACH_ROW SD_EACH_VECTOR x[r][v] = hn::ConvertTo(kFloats, hn::BitCast(kWords, x[r][v]));
    }
    if (kForms == Forms::Any && rowScales_ != nullptr) {
      SD_EACH_ROW SD_EACH_VECTOR x[r][v] = hn::Mul(x[r][v], splat(rowScales_[first + r]));
    }
    SD_EACH_VECTOR SD_EACH_ROW x[r][v] = hn::MulAdd(x[r][v], load(terms_.scale + i), load(terms_.shift + i));
    if (kForms != Forms::Floats && scaling_.step != 0) {
      const Floats lowest = splat(scaling_.lowestStep);
      const Floats highest = splat(scaling_.lowestStep + 255);
      SD_EACH_VECTOR SD_EACH_ROW {
        x[r][v] = hn::MulAdd(hn::Round(clamp(x[r][v], lowest, highest)), load(terms_.stepScale + i),
                             load(terms_.stepShift + i));
      }
    }
    if (addend_.data == nullptr) return;
    const auto add = [&](int64_t bytes, const auto& read) HWY_ATTR __attribute__((always_inline)) {
      const std::byte* from = addend_.data + first * addend_.stride;
      SD_EACH_ROW {
        SD_EACH_VECTOR x[r][v] = hn::MulAdd(read(from + i * bytes, lanesOf(v)), load(terms_.addendScale + i), x[r][v]);
        from += addend_.stride;
      }
    };
    if (isBytes(addend_)) {
      add(1, [flip = flipOf(addend_.type)](const std::byte* at, int64_t n)
                 HWY_ATTR { return hn::ConvertTo(kFloats, loadLevels(at, flip, n)); });
    } else if (addend_.type == DataType::BFLOAT16) {
      add(2,
          [](const std::byte* at, int64_t n) HWY_ATTR { return hn::PromoteTo(kFloats, loadUpTo(kHalfLanes, at, n)); });
    } else {
      add(4, [](const std::byte* at, int64_t n) HWY_ATTR { return loadUpTo(kFloats, at, n); });
    }
  }

  template <int kRows>
  HWY_INLINE void storeRows(Floats (&x)[kRows][kVectors], int64_t first) const {
    std::byte* to = c_.data + first * c_.stride;
    if (isBytes(c_)) {
      const int32_t zero = scaling_.yZero;
      SD_EACH_ROW {
        SD_EACH_VECTOR x[r][v] = atMost(x[r][v], splat(256));
        storeLevels(x[r], zero, flipOf(c_.type), to + r * c_.stride, columns_);
      }
    } else if (c_.type == DataType::BFLOAT16) {
      SD_EACH_ROW SD_EACH_VECTOR storeUpTo(toHalves(x[r][v]), kHalfLanes, to + r * c_.stride + 2 * i, lanesOf(v));
    } else {
      SD_EACH_ROW SD_EACH_VECTOR storeUpTo(x[r][v], kFloats, to + r * c_.stride + 4 * i, lanesOf(v));
    }
  }

  const Terms& terms_;
  const Scaling& scaling_;
  Rows c_;
  Rows addend_;
  const float* rowScales_;
  int64_t columns_;
};

}  // namespace sd::blas::words::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
