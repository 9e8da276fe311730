#include "helpers/cpu/simd/reduction_routines.h"

#include <cmath>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/reduction_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {
using enum Fold;

// Bytes stand for bools, which may hold any value if they are borrowed.
template <typename T>
constexpr bool kIsBool = std::is_same_v<T, uint8_t>;

// The first piece that has the deciding value ends the search.
template <Fold kFold>
HWY_INLINE bool foldBools(const uint8_t* from, int64_t length) {
  constexpr int64_t kPiece = 2048;
  for (int64_t i = 0; i < length; i += kPiece) {
    if ((foldRow<kFold>(from + i, HWY_MIN(kPiece, length - i)) != 0) == (kFold == Max)) return kFold == Max;
  }
  return kFold != Max;
}

template <Fold kFold, typename T>
HWY_FLATTEN void reduceRows(const void* source, int64_t rows, int64_t length, double scale, void* target) {
  const T* from = static_cast<const T*>(source);
  T* to = static_cast<T*>(target);
  for (int64_t row = 0; row < rows; ++row, from += length) {
    if constexpr (kIsBool<T>) {
      to[row] = foldBools<kFold>(from, length);
    } else {
      to[row] = static_cast<T>(scale) * foldRow<kFold>(from, length);
    }
  }
}

template <Fold kFold, typename T>
HWY_FLATTEN void reduceColumns(const void* from, int64_t columns, int64_t length, int64_t stride, double scale,
                               void* to) {
  const hn::ScalableTag<T> d;
  const auto emit = [&](auto total, int64_t column, auto count) HWY_ATTR {
    const auto factor = hn::Set(d, static_cast<T>(scale));
    storeLanes(kIsBool<T> ? hn::Min(total, factor) : hn::Mul(total, factor), d, static_cast<T*>(to) + column, count);
  };
  foldColumns<kFold>(static_cast<const T*>(from), columns, emit, Taps{length, stride});
}

template <Fold kFold, typename T>
constexpr ReductionRoutines kRoutines{reduceRows<kFold, T>, reduceColumns<kFold, T>};

template <typename T>
ReductionRoutines chooseFor(Fold fold) {
  if (fold == Max) return kRoutines<Max, T>;
  if (fold == Min) return kRoutines<Min, T>;
  if constexpr (std::is_floating_point_v<T>) {
    constexpr ReductionRoutines kOthers[] = {kRoutines<Sum, T>, kRoutines<AbsoluteSum, T>, kRoutines<SquareSum, T>,
                                             kRoutines<Product, T>};
    return kOthers[static_cast<int>(fold)];
  } else if constexpr (!kIsBool<T>) {
    if (fold == Sum) return kRoutines<Sum, std::make_unsigned_t<T>>;
  }
  return {};
}

}  // namespace

ReductionRoutines chooseReduction(Fold fold, DataType type) {
  switch (type) {
    case DataType::FLOAT32: return chooseFor<float>(fold);
    case DataType::DOUBLE: return chooseFor<double>(fold);
    case DataType::INT32: return chooseFor<int32_t>(fold);
    case DataType::INT64: return chooseFor<int64_t>(fold);
    case DataType::BOOL: return chooseFor<uint8_t>(fold);
    default: return {};
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

ReductionRoutines reductionRoutines(Isa isa, Fold fold, DataType type) {
  return SD_FOR_ISA(isa, chooseReduction)(fold, type);
}

void takeRoots(void* sums, int64_t count, DataType type) {
  const auto take = [count](auto* values) {
    for (int64_t i = 0; i < count; ++i) values[i] = std::sqrt(values[i]);
  };
  type == DataType::DOUBLE ? take(static_cast<double*>(sums)) : take(static_cast<float*>(sums));
}

}  // namespace sd::cpu
#endif
