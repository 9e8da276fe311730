#include <cmath>

#include "helpers/cpu/simd/elementwise_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/pairwise_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/power-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {
using enum Pairwise;

// Zeros and infinities have rules of their own.
template <typename V>
HWY_INLINE V angleOf(V rise, V run) {
  const hn::DFromV<V> d;
  const V slope = hn::Div(rise, run);
  const V turn =
      hn::IfThenElseZero(hn::Lt(run, hn::Zero(d)), hn::CopySignToAbs(constantLike(run, std::numbers::pi), rise));
  const auto isGood = hn::And(hn::Lt(hn::Abs(slope), constantLike(run, 1e18)), hn::IsFinite(run));
  return orExactly(isGood, hn::CopySign(hn::Add(hn::Atan(d, slope), turn), rise), rise, run, ::atan2);
}

template <typename T>
BlockRoutine* chooseForNumbers(Pairwise function) {
  using V = hn::Vec<hn::ScalableTag<T>>;
  if constexpr (std::is_integral_v<T>) {
    if (function == BitAnd) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::And(x, y); });
    if (function == BitOr) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Or(x, y); });
    if (function == BitXor) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Xor(x, y); });
  }
  switch (function) {
    case Add: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Add(x, y); });
    case Subtract: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Sub(x, y); });
    case Multiply: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Mul(x, y); });
    case Equal: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Eq(x, y)); });
    case NotEqual: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Not(hn::Eq(x, y))); });
    case Select:
      return mapping<T, uint8_t, T, T>([](auto condition, V x, V y) HWY_ATTR {
        const hn::ScalableTag<hwy::MakeUnsigned<T>> d;
        return hn::IfThenElse(hn::RebindMask(hn::DFromV<V>(), hn::Eq(hn::PromoteTo(d, condition), hn::Zero(d))), y, x);
      });
    default: return nullptr;
  }
}

// The functions that depend on how T is ordered. Signed integers share the others with the unsigned ones.
template <typename T, typename Wrapping = T>
BlockRoutine* chooseForOrdered(Pairwise function) {
  using V = hn::Vec<hn::ScalableTag<T>>;
  if constexpr (std::is_floating_point_v<T>) {
    switch (function) {
      case Divide: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Div(x, y); });
      case Maximum: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return larger(x, y); });
      case Minimum: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return smaller(x, y); });
      case Power: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return power(x, y); });
      case Atan2: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return angleOf(x, y); });
      case Prelu:
        return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::IfNegativeThenElse(x, hn::Mul(x, y), x); });
      case MultiplyAdd: return mapping<T, T, T, T>([](V x, V y, V z) HWY_ATTR { return hn::MulAdd(x, y, z); });
      default: break;
    }
  } else {
    if (function == Divide) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return wholeQuotientOf(x, y); });
    if (function == Maximum) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Max(x, y); });
    if (function == Minimum) return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Min(x, y); });
  }
  switch (function) {
    case Remainder: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return remainderOf(x, y); });
    case FlooredRemainder: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return flooredRemainderOf(x, y); });
    case Clamp:
      return mapping<T, T, T, T>([](V x, V low, V high) HWY_ATTR {
        x = hn::IfThenElse(hn::Lt(x, low), low, x);
        return hn::IfThenElse(hn::Gt(x, high), high, x);
      });
    case Less: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Lt(x, y)); });
    case LessEqual: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Le(x, y)); });
    case Greater: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Gt(x, y)); });
    case GreaterEqual: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return asBools<T>(hn::Ge(x, y)); });
    default: return chooseForNumbers<Wrapping>(function);
  }
}

// Pixels and masks. Their other functions go by way of i32.
BlockRoutine* chooseForBytes(Pairwise function) {
  using T = uint8_t;
  using V = hn::Vec<hn::ScalableTag<T>>;
  switch (function) {
    case Add: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Add(x, y); });
    case Subtract: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Sub(x, y); });
    case Maximum: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Max(x, y); });
    case Minimum: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Min(x, y); });
    default: return nullptr;
  }
}

// Borrowed bools may hold any byte.
BlockRoutine* chooseForBools(Pairwise function) {
  using T = uint8_t;
  using V = hn::Vec<hn::ScalableTag<T>>;
  static constexpr auto kTruth = [](V x) HWY_ATTR { return hn::Min(x, hn::Set(hn::DFromV<V>(), 1)); };
  switch (function) {
    case And: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return kTruth(hn::Min(x, y)); });
    case Or: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return kTruth(hn::Or(x, y)); });
    case Xor: return mapping<T, T, T>([](V x, V y) HWY_ATTR { return hn::Xor(kTruth(x), kTruth(y)); });
    case Select:
      return mapping<T, T, T, T>([](V condition, V x, V y) HWY_ATTR {
        return kTruth(hn::IfThenElse(hn::Eq(condition, hn::Zero(hn::DFromV<V>())), y, x));
      });
    default: return nullptr;
  }
}

}  // namespace

BlockRoutine* choosePairwise(Pairwise function, DataType type) {
  switch (type) {
    case DataType::FLOAT32: return chooseForOrdered<float>(function);
    case DataType::DOUBLE: return chooseForOrdered<double>(function);
    case DataType::INT32: return chooseForOrdered<int32_t, uint32_t>(function);
    case DataType::UINT32: return chooseForNumbers<uint32_t>(function);
    case DataType::INT64: return chooseForOrdered<int64_t, uint64_t>(function);
    case DataType::UINT64: return chooseForNumbers<uint64_t>(function);
    case DataType::UINT8: return chooseForBytes(function);
    case DataType::BOOL: return chooseForBools(function);
    default: return nullptr;
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* pairwiseRoutine(Isa isa, Pairwise function, DataType type) {
  return SD_FOR_ISA(isa, choosePairwise)(function, type);
}

}  // namespace sd::cpu
#endif
