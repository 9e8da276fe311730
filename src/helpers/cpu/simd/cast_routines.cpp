#include "helpers/cpu/simd/elementwise_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/cast_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {
using enum DataType;

// Without the instruction, Highway's conversions of f16 don't keep infinities and NaN.
constexpr bool kHasHalves = HWY_TARGET <= HWY_AVX2 || HWY_TARGET_IS_NEON;

// Follows convertElement().
template <typename To, typename V>
HWY_INLINE auto convert(V x) {
  using From = hn::TFromV<V>;
  const hn::Rebind<To, hn::DFromV<V>> d;
  const hn::Rebind<int32_t, hn::DFromV<V>> words;
  if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    const V number = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (sizeof(To) == 8) return hn::PromoteTo(d, number);
    if constexpr (sizeof(To) == 4) return hn::ConvertTo(d, number);
    if constexpr (sizeof(To) < 4) return hn::DemoteTo(d, hn::ConvertTo(words, number));
  } else if constexpr (std::is_same_v<From, double> && std::is_integral_v<To>) {
    const V number = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (sizeof(To) == 8) return hn::ConvertTo(d, number);
    if constexpr (sizeof(To) == 4) return hn::DemoteTo(d, number);
  } else if constexpr (std::is_same_v<From, int64_t> && std::is_same_v<To, double>) {
    return hn::ConvertTo(d, x);
  } else if constexpr (std::is_integral_v<From> && sizeof(From) <= 4 && std::is_same_v<To, float>) {
    if constexpr (sizeof(From) == 4) return hn::ConvertTo(d, x);
    if constexpr (sizeof(From) < 4) return hn::ConvertTo(d, hn::PromoteTo(words, x));
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(d, x);
  } else if constexpr (std::is_integral_v<To>) {
    return hn::TruncateTo(d, x);
  } else {
    return hn::DemoteTo(d, x);
  }
}

template <typename From, typename To>
BlockRoutine* converting() {
  using Lanes = std::conditional_t<(sizeof(From) > sizeof(To)), From, To>;
  return mapping<Lanes, From>([](auto x) HWY_ATTR { return convert<To>(x); });
}

template <typename From>
BlockRoutine* toBools() {
  return mapping<From, From>(
      [](auto x) HWY_ATTR { return asBools<From>(hn::Not(hn::Eq(x, hn::Zero(hn::DFromV<decltype(x)>())))); });
}

// Borrowed bools may hold any byte.
template <typename To>
BlockRoutine* fromBools() {
  return mapping<To, uint8_t>([](auto x)
                                  HWY_ATTR { return convert<To>(hn::Min(x, hn::Set(hn::DFromV<decltype(x)>(), 1))); });
}

template <typename T>
HWY_FLATTEN void quantize(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const auto level = [](Floats x, Floats scale, Floats zero)
                         HWY_ATTR { return convert<T>(hn::Add(hn::Round(hn::Div(x, scale)), zero)); };
  if (layout.columnSteps[2] != 0 || layout.columnSteps[3] != 0) {
    return mapBlock<float, float, float, T>(layout, arrays, rows, columns,
                                            [&](Floats x, Floats scale, auto zero)
                                                HWY_ATTR { return level(x, scale, convert<float>(zero)); });
  }
  // Most rows have one scale and one zero point.
  forRows<4>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
    const Floats scale = splat(*reinterpret_cast<const float*>(row[2]));
    const Floats zero = splat(*reinterpret_cast<const T*>(row[3]));
    mapBlock<float, float>(layout, {row[0], row[1]}, 1, columns,
                           [&](Floats x) HWY_ATTR { return level(x, scale, zero); });
  });
}

template <typename T>
BlockRoutine* dequantizing() {
  return mapping<float, T, float, T>([](auto x, Floats scale, auto zero) HWY_ATTR {
    return hn::Mul(hn::Sub(convert<float>(x), convert<float>(zero)), scale);
  });
}

BlockRoutine* toFloats(DataType from) {
  switch (from) {
    case HALF: return kHasHalves ? converting<hwy::float16_t, float>() : nullptr;
    case BFLOAT16: return converting<hwy::bfloat16_t, float>();
    // The scalar conversion stops at the largest finite float.
    case DOUBLE: return HWY_TARGET != HWY_SCALAR ? converting<double, float>() : nullptr;
    case BOOL: return fromBools<float>();
    case UINT8: return converting<uint8_t, float>();
    case INT8: return converting<int8_t, float>();
    case INT16: return converting<int16_t, float>();
    case INT32: return converting<int32_t, float>();
    case INT64: return converting<int64_t, float>();
    default: return nullptr;
  }
}

BlockRoutine* fromFloats(DataType to) {
  switch (to) {
    case HALF: return kHasHalves ? converting<float, hwy::float16_t>() : nullptr;
    case BFLOAT16: return converting<float, hwy::bfloat16_t>();
    case DOUBLE: return converting<float, double>();
    case BOOL: return toBools<float>();
    case UINT8: return converting<float, uint8_t>();
    case INT8: return converting<float, int8_t>();
    case INT16: return converting<float, int16_t>();
    case INT32: return converting<float, int32_t>();
    case INT64: return converting<float, int64_t>();
    default: return nullptr;
  }
}

template <typename Wide>
BlockRoutine* fromShortIntegers(DataType from) {
  switch (from) {
    case UINT8: return converting<uint8_t, Wide>();
    case INT8: return converting<int8_t, Wide>();
    case UINT16: return converting<uint16_t, Wide>();
    case INT16: return converting<int16_t, Wide>();
    default: return nullptr;
  }
}

}  // namespace

BlockRoutine* chooseQuantizing(DataType from, DataType to) {
  if (from == FLOAT32) return to == UINT8 ? quantize<uint8_t> : to == INT8 ? quantize<int8_t> : nullptr;
  if (to == FLOAT32) return from == UINT8 ? dequantizing<uint8_t>() : from == INT8 ? dequantizing<int8_t>() : nullptr;
  return nullptr;
}

BlockRoutine* chooseCast(DataType from, DataType to) {
  if (to == FLOAT32) return toFloats(from);
  if (from == FLOAT32) return fromFloats(to);
  // Those that token ids and masks go through.
  if (from == INT32 && to == INT64) return converting<int32_t, int64_t>();
  if (from == INT64 && to == INT32) return converting<uint64_t, uint32_t>();
  if (from == INT64 && to == BOOL) return toBools<uint64_t>();
  if (from == BOOL && to == INT64) return fromBools<uint64_t>();
  if (from == BOOL && to == INT32) return fromBools<uint32_t>();
  if (from == INT32 && to == BOOL) return toBools<uint32_t>();
  if (from == UINT8 && to == BOOL) return toBools<uint8_t>();
  if (from == DOUBLE && to == BOOL) return toBools<double>();
  if (from == DOUBLE && to == INT32) return converting<double, int32_t>();
  if (from == DOUBLE && to == INT64) return converting<double, int64_t>();
  if (from == INT32 && to == DOUBLE) return converting<int32_t, double>();
  if (from == DOUBLE && to == HALF) return kHasHalves ? converting<double, hwy::float16_t>() : nullptr;
  if (from == INT32 && to == HALF && kHasHalves) {
    // Every integer that a half can come near is exact as a float.
    return mapping<int32_t, int32_t>([](auto x) HWY_ATTR { return convert<hwy::float16_t>(convert<float>(x)); });
  }
  if (from == INT64 && to == DOUBLE) return converting<int64_t, double>();
  if (from == INT32 && (to == UINT8 || to == INT8)) return converting<uint32_t, uint8_t>();
  if (from == INT32 && (to == UINT16 || to == INT16)) return converting<uint32_t, uint16_t>();
  return to == INT32 ? fromShortIntegers<int32_t>(from) : to == INT64 ? fromShortIntegers<int64_t>(from) : nullptr;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* quantizingRoutine(Isa isa, DataType from, DataType to) {
  return SD_FOR_ISA(isa, chooseQuantizing)(from, to);
}
BlockRoutine* castRoutine(Isa isa, DataType from, DataType to) { return SD_FOR_ISA(isa, chooseCast)(from, to); }

}  // namespace sd::cpu
#endif
