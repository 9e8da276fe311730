#include "helpers/cpu/simd/level_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/level_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

template <typename V>
HWY_INLINE V lookUp(const uint8_t* table, V x) {
  const hn::DFromV<V> d;
  if constexpr (hn::MaxLanes(d) == 1) {
    return hn::Set(d, table[hn::GetLane(x)]);
  } else if constexpr (hn::MaxLanes(d) == 64) {
    const auto indices = hn::IndicesFromVec(d, hn::And(x, hn::Set(d, 127)));
    const auto half = [&](const uint8_t* entries) HWY_ATTR {
      return hn::TwoTablesLookupLanes(d, hn::LoadU(d, entries), hn::LoadU(d, entries + 64), indices);
    };
    return hn::IfThenElse(hn::TestBit(x, hn::Set(d, 128)), half(table + 128), half(table));
  } else {
    // Each round takes 16 entries. Other lanes get an index with its top bit set, which gives zero.
    V found = hn::Zero(d);
    for (int first = 0; first < 256; first += 16, x = hn::Sub(x, hn::Set(d, 16))) {
      const V indices = hn::And(hn::SaturatedAdd(x, hn::Set(d, 0x70)), hn::Set(d, 0x8F));
      found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(d, table + first), indices));
    }
    return found;
  }
}

HWY_FLATTEN void mapLevels(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const auto* table = reinterpret_cast<const uint8_t*>(arrays[2]);
  mapBlock<uint8_t, uint8_t>(layout, arrays, rows, columns, [table](auto x) HWY_ATTR { return lookUp(table, x); });
}

template <bool kMultiplies>
HWY_FLATTEN void combineLevels(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const auto grids = *reinterpret_cast<const std::array<ByteGrid, 3>*>(arrays[3]);
  mapBlock<float, uint8_t, uint8_t>(layout, arrays, rows, columns, [&grids](auto x, auto y) HWY_ATTR {
    const hn::ScalableTag<float> d;
    const hn::Rebind<int32_t, decltype(d)> words;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const auto valueOf = [&](auto levels, const ByteGrid& grid) HWY_ATTR {
      const Floats level = hn::ConvertTo(d, hn::PromoteTo(words, hn::Xor(levels, hn::Set(bytes, grid.flip))));
      // Adding zero keeps the compiler from fusing this product, unrounded, with the sum.
      return hn::MulAdd(hn::Sub(level, hn::Set(d, grid.zero)), hn::Set(d, grid.scale), hn::Zero(d));
    };
    const Floats a = valueOf(x, grids[0]);
    const Floats b = valueOf(y, grids[1]);
    const Floats steps = hn::Div(kMultiplies ? hn::Mul(a, b) : hn::Add(a, b), hn::Set(d, grids[2].scale));
    const Floats level = hn::Add(hn::Round(steps), hn::Set(d, grids[2].zero));
    return hn::Xor(hn::DemoteTo(bytes, hn::ConvertTo(words, level)), hn::Set(bytes, grids[2].flip));
  });
}

}  // namespace

BlockRoutine* chooseLevelTable() { return mapLevels; }
BlockRoutine* chooseLevelPair(bool multiplies) { return multiplies ? combineLevels<true> : combineLevels<false>; }

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* levelTableRoutine(Isa isa) { return SD_FOR_ISA(isa, chooseLevelTable)(); }
BlockRoutine* levelPairRoutine(Isa isa, bool multiplies) { return SD_FOR_ISA(isa, chooseLevelPair)(multiplies); }

}  // namespace sd::cpu
#endif
