#include "helpers/cpu/simd/packing_routines.h"

#include <algorithm>
#include <cstring>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/packing_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// The types on the two sides. Scalars are shuffled in the narrower one, as integers.
template <typename From, typename To>
struct Move {
  using Lane = hwy::UnsignedFromSize<HWY_MIN(sizeof(From), sizeof(To))>;

#if HWY_TARGET != HWY_SCALAR
  template <typename D>
  static HWY_INLINE hn::Vec<D> load(D d, const From* from) {
    if constexpr (sizeof(From) == sizeof(Lane)) {
      return hn::LoadU(d, reinterpret_cast<const Lane*>(from));
    } else {
      const hn::Half<D> half;
      const auto part = [&](size_t first) HWY_ATTR {
        const auto floats = hn::LoadU(hn::Rebind<From, decltype(half)>(), from + first);
        return hn::BitCast(half, hn::DemoteTo(hn::Rebind<To, decltype(half)>(), floats));
      };
      return hn::Combine(d, part(hn::MaxLanes(half)), part(0));
    }
  }

  template <typename D>
  static HWY_INLINE void store(hn::Vec<D> lanes, D d, To* to) {
    if constexpr (sizeof(To) == sizeof(Lane)) {
      hn::StoreU(lanes, d, reinterpret_cast<Lane*>(to));
    } else {
      const hn::Repartition<To, D> floats;
      const auto halves = hn::BitCast(hn::Rebind<From, D>(), lanes);
      hn::StoreU(hn::PromoteLowerTo(floats, halves), floats, to);
      hn::StoreU(hn::PromoteUpperTo(floats, halves), floats, to + hn::MaxLanes(floats));
    }
  }
#endif

  template <size_t kCount>
  static HWY_INLINE void few(const From* from, To* to) {
    if constexpr (std::is_same_v<From, To>) {
      std::memcpy(to, from, kCount * sizeof(To));
    } else {
      const hn::CappedTag<From, HWY_MIN(kCount, 4)> in;
      const hn::Rebind<To, decltype(in)> out;
      for (size_t i = 0; i < kCount; i += hn::MaxLanes(in)) {
        if constexpr (sizeof(To) > sizeof(From)) hn::StoreU(hn::PromoteTo(out, hn::LoadU(in, from + i)), out, to + i);
        if constexpr (sizeof(To) < sizeof(From)) hn::StoreU(hn::DemoteTo(out, hn::LoadU(in, from + i)), out, to + i);
      }
    }
  }
};

#if HWY_TARGET != HWY_SCALAR
// Like shuffleWithinBlocks(), for whole blocks of kBlockBytes.
template <size_t kBlockBytes, typename D, size_t N>
HWY_INLINE void shuffleBlocks(D d, hn::Vec<D> (&rows)[N]) {
  hn::Vec<D> shuffled[N];
  SD_UNROLL
  for (size_t i = 0; i < N / 2; ++i) {
    if constexpr (2 * kBlockBytes == d.MaxBytes()) {
      shuffled[2 * i] = hn::ConcatLowerLower(d, rows[i + N / 2], rows[i]);
      shuffled[2 * i + 1] = hn::ConcatUpperUpper(d, rows[i + N / 2], rows[i]);
    } else {
      static_assert(4 * kBlockBytes == d.MaxBytes());
      const hn::Repartition<uint64_t, D> halves;
      static constexpr int64_t kLower[] = {0, 1, 8, 9, 2, 3, 10, 11};
      static constexpr int64_t kUpper[] = {4, 5, 12, 13, 6, 7, 14, 15};
      const auto first = hn::BitCast(halves, rows[i]);
      const auto second = hn::BitCast(halves, rows[i + N / 2]);
      shuffled[2 * i] =
          hn::BitCast(d, hn::TwoTablesLookupLanes(halves, first, second, hn::SetTableIndices(halves, kLower)));
      shuffled[2 * i + 1] =
          hn::BitCast(d, hn::TwoTablesLookupLanes(halves, first, second, hn::SetTableIndices(halves, kUpper)));
    }
  }
  SD_UNROLL
  for (size_t i = 0; i < N; ++i) rows[i] = shuffled[i];
}
#endif

// Between kWays planes in pack kPack and one in pack kWays * kPack, in the direction that kJoins gives.
template <typename From, typename To, int64_t kPack, int64_t kWays, bool kJoins>
struct Repack {
  using Mover = Move<From, To>;
  using Lane = typename Mover::Lane;
  static constexpr size_t kUnitBytes = kPack * sizeof(Lane);

#if HWY_TARGET != HWY_SCALAR
  // Transposes a vector of each plane, first within 128-bit blocks and then among them, or the other way back. Perfect
  // shuffles rotate the bits of an index, so those that undo a transposition are the same ones, in another number.
  // Only kCount of the resulting vectors are stored, from kFirst on.
  template <size_t kFirst, size_t kCount, typename D>
  struct Tile {
    HWY_INLINE void operator()(const From* from, To* to, int64_t planeStride, int64_t planes) const {
      constexpr D d;
      constexpr size_t kLanes = hn::MaxLanes(d);
      constexpr size_t kBlockBytes = HWY_MAX(kUnitBytes, 16);
      constexpr size_t kBlocks = d.MaxBytes() / kBlockBytes;
      constexpr size_t kSide = HWY_MIN(kBlocks, kWays);
      hn::Vec<D> rows[kWays];
      const auto withinBlocks = [&](size_t rotation) HWY_ATTR __attribute__((always_inline)) {
        if constexpr (kUnitBytes < 16) {
          SD_UNROLL
          for (size_t done = 1; done < rotation; done *= 2)
            simd::HWY_NAMESPACE::shuffleWithinBlocks<kUnitBytes>(d, rows);
        }
      };
      if constexpr (kJoins) {
        SD_UNROLL
        for (int64_t i = 0; i < kWays; ++i) rows[i] = i < planes ? Mover::load(d, from + i * planeStride) : hn::Zero(d);
        withinBlocks(kWays);
      }
      SD_UNROLL
      for (size_t square = 0; square < kWays / kSide; ++square) {
        const auto joined = [&](size_t i) { return (i * (kWays / kSide) + square) * kLanes; };
        hn::Vec<D> side[kSide];
        SD_UNROLL
        for (size_t i = 0; i < kSide; ++i)
          side[i] = kJoins ? rows[square * kSide + i] : Mover::load(d, from + joined(i));
        if constexpr (kBlocks > 1) {
          SD_UNROLL
          for (size_t done = 1; done < (kJoins ? kSide : kBlocks); done *= 2) shuffleBlocks<kBlockBytes>(d, side);
        }
        SD_UNROLL
        for (size_t i = 0; i < kSide; ++i) rows[square * kSide + i] = side[i];
      }
      if constexpr (!kJoins) withinBlocks(16 / kUnitBytes);
      // In the order of the addresses.
      SD_UNROLL
      for (size_t i = kFirst; i < kFirst + kCount; ++i) {
        if constexpr (kJoins) Mover::store(rows[i % (kWays / kSide) * kSide + i / (kWays / kSide)], d, to + i * kLanes);
        if constexpr (!kJoins) Mover::store(rows[i], d, to + i * planeStride);
      }
    }
  };
#endif

  // Calls step(from, to, planeStride, planes) for every kStep pixels. A plane's last step may overlap the others.
  // Several steps take turns on each stretch of pixels.
  template <int64_t kStep, typename... Step>
  static HWY_INLINE void forSteps(const PackingBlock& given, const Step&... steps) {
    const PackingBlock block = given;
    const int64_t planeStride = block.planePixels * kPack;
    const int64_t stretch = sizeof...(Step) > 1 ? 8 * kStep : block.pixels;
    for (int64_t group = 0; group < block.groups; ++group) {
      const From* from = reinterpret_cast<const From*>(block.from) + group * kWays * planeStride;
      To* to = reinterpret_cast<To*>(block.to) + group * kWays * planeStride;
      const int64_t planes = block.planes - group * kWays;
      for (int64_t begin = 0; begin < block.pixels; begin += stretch) {
        const auto pass = [&](const auto& step) HWY_ATTR __attribute__((always_inline)) {
          for (int64_t next = begin; next < std::min(begin + stretch, block.pixels); next += kStep) {
            const int64_t first = std::min(next, block.pixels - kStep) * kPack;
            step(from + first * (kJoins ? 1 : kWays), to + first * (kJoins ? kWays : 1), planeStride, planes);
          }
        };
        (pass(steps), ...);
      }
    }
  }

  // With vectors of kBytes if the pixels fill them, else with the narrowest, else pixel by pixel.
  template <size_t kBytes = HWY_MAX_BYTES>
  static void run(const PackingBlock& block) {
    constexpr size_t kNarrowBytes = HWY_MAX(kUnitBytes, 16);
    if constexpr (HWY_TARGET != HWY_SCALAR && kBytes >= kNarrowBytes) {
      constexpr int64_t kStep = kBytes / kUnitBytes;
      if (block.pixels < kStep) return run<(kBytes > kNarrowBytes ? kNarrowBytes : 0)>(block);
#if HWY_TARGET != HWY_SCALAR
      using D = hn::FixedTag<Lane, kBytes / sizeof(Lane)>;
      if constexpr (!kJoins && kWays == 16 && kBytes == HWY_MAX_BYTES) {
        // Planes a multiple of 4 KiB apart share a set of L1, which has fewer than 16 ways. Writing them in two passes
        // is nearly twice as fast, though some shuffles are done twice.
        if (block.planePixels * sizeof(To) % 4096 == 0) return forSteps<kStep>(block, Tile<0, 8, D>(), Tile<8, 8, D>());
      }
      forSteps<kStep>(block, Tile<0, kWays, D>());
#endif
    } else {
      forSteps<1>(block, [](const From* from, To* to, int64_t planeStride, int64_t planes) HWY_ATTR {
        for (int64_t i = 0; i < kWays; ++i) {
          if constexpr (!kJoins) {
            Mover::template few<kPack>(from + i * kPack, to + i * planeStride);
          } else if (i < planes) {
            Mover::template few<kPack>(from + i * planeStride, to + i * kPack);
          } else {
            std::memset(static_cast<void*>(to + i * kPack), 0, kPack * sizeof(To));
          }
        }
      });
    }
  }
};

template <typename From, typename To, bool kJoins>
PackingRoutine* chooseForPacks(int64_t narrow, int64_t wide) {
  if (narrow == 8) return Repack<From, To, 8, 2, kJoins>::run;
  if (narrow == 4 && wide == 8) return Repack<From, To, 4, 2, kJoins>::run;
  if (narrow == 4) return Repack<From, To, 4, 4, kJoins>::run;
  if (wide == 4) return Repack<From, To, 1, 4, kJoins>::run;
  if (wide == 8) return Repack<From, To, 1, 8, kJoins>::run;
  return Repack<From, To, 1, 16, kJoins>::run;
}

template <typename From, typename To = From>
PackingRoutine* chooseForTypes(int64_t fromPack, int64_t toPack) {
  return fromPack < toPack ? chooseForPacks<From, To, true>(fromPack, toPack)
                           : chooseForPacks<From, To, false>(toPack, fromPack);
}

}  // namespace

PackingRoutine* choosePacking(DataType from, DataType to, int64_t fromPack, int64_t toPack) {
  // Without the instruction, Highway's conversions of f16 don't keep infinities and NaN.
#if HWY_TARGET <= HWY_AVX2 || HWY_TARGET_IS_NEON
  if (from == DataType::FLOAT32 && to == DataType::HALF) return chooseForTypes<float, hwy::float16_t>(fromPack, toPack);
  if (from == DataType::HALF && to == DataType::FLOAT32) return chooseForTypes<hwy::float16_t, float>(fromPack, toPack);
#endif
  switch (from == to ? sizeOf(from) : 0) {
    case 1: return chooseForTypes<uint8_t>(fromPack, toPack);
    case 2: return chooseForTypes<uint16_t>(fromPack, toPack);
    case 4: return chooseForTypes<uint32_t>(fromPack, toPack);
    default: return nullptr;
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

PackingRoutine* packingRoutine(Isa isa, DataType from, DataType to, int64_t fromPack, int64_t toPack) {
  return SD_FOR_ISA(isa, choosePacking)(from, to, fromPack, toPack);
}

}  // namespace sd::cpu
#endif
