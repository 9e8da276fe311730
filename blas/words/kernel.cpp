#include "blas/words/kernel.h"

#include <array>
#include <utility>

#define SD_USE_VNNI
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/words/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/words/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::words::HWY_NAMESPACE {
namespace {

constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
constexpr int kMaxRows = kRegisters == 32 ? 8 : 5;
constexpr bool kHasDots = HWY_TARGET == HWY_AVX3_DL;

constexpr int rowsFor(Factors factors, int vectors) {
  return factors == Factors::BytesByColumn ? 4 : HWY_MIN(kMaxRows, (kRegisters - 3 - vectors) / vectors);
}

// Without dot products, a word is multiplied in two steps, and each takes a part of it.
template <Factors kFactors>
struct Multiplier {
#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
  static constexpr int kSteps = 1;
  static HWY_INLINE Words left(Words a, int /*step*/) { return a; }
  static HWY_INLINE Words right(Words b, int /*step*/) { return b; }
  static HWY_INLINE Words add(Words sum, Words a, Words b) { return int8::dot(sum, a, b); }
#else
  static constexpr int kSteps = 2;
  static HWY_INLINE Words left(Words a, int step) { return int8::widenUnsigned(a, step); }
  static HWY_INLINE Words right(Words b, int step) { return int8::widenSigned(b, step); }
  static HWY_INLINE Words add(Words sum, Words a, Words b) { return int8::dotPairs(sum, a, b); }
#endif
};

template <>
struct Multiplier<Factors::Halves> {
  static constexpr int kSteps = kHasDots ? 1 : 2;
  static HWY_INLINE Words left(Words a, int step) {
    if (kHasDots) return a;
    return step == 0 ? hn::ShiftLeft<16>(a) : hn::And(a, hn::Set(kWords, -65536));
  }
  static HWY_INLINE Words right(Words b, int step) { return left(b, step); }
  static HWY_INLINE Words add(Words sum, Words a, Words b) {
#if HWY_TARGET == HWY_AVX3_DL
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    return hn::BitCast(kWords, hn::MulAdd(hn::BitCast(kFloats, a), hn::BitCast(kFloats, b), hn::BitCast(kFloats, sum)));
#endif
  }
};

// Runs tiles of kRows over [row, end), and returns how far it has prefetched. The whole depth is summed in registers.
template <Factors kFactors, int kRows, int kVectors>
uintptr_t multiplyTiles(const Product& product, const int32_t* panel, const Terms& terms, int64_t row, int64_t end,
                        uintptr_t prefetch, int64_t prefetchStep) {
  using M = Multiplier<kFactors>;
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int kPrefetches = kFactors == Factors::BytesByColumn ? 0 : (kWidth * kWordBytes + 127) / 128;
  const int64_t* const offsetsEnd = product.depthOffsets + product.words;
  // Elsewhere the sums take long enough to hide a trip through memory, and the code would only be slow to compile.
  const bool inRegisters = kHasDots && kRows > 2 && finishesInRegisters(product, *terms.scaling);
  HWY_ALIGN float results[kRows * kWidth];
  for (; row < end; row += kRows) {
    const uint8_t* a[kRows];
    Words sums[kRows][kVectors];
    SD_EACH_ROW {
      a[r] = reinterpret_cast<const uint8_t*>(product.a) +
             (product.rowOffsets != nullptr ? product.rowOffsets[row + r] : (row + r) * product.aStride);
      asm("" : "+r"(a[r]));  // or the compiler keeps one base, and adds each row's offset anew in every step
      SD_EACH_VECTOR sums[r][v] = kFactors == Factors::Halves ? hn::Zero(kWords) : hn::Load(kWords, terms.start + i);
    }
    if (kFactors == Factors::Bytes && product.rowTerms != nullptr) {
      SD_EACH_ROW {
        const Words term = hn::Set(kWords, product.rowTerms[row + r]);
        SD_EACH_VECTOR sums[r][v] = hn::MulAdd(term, hn::Load(kWords, terms.rowFactor + i), sums[r][v]);
      }
    }
    const int32_t* b = panel + kWidth;
    const int64_t* offset = product.depthOffsets;
    do {
      SD_UNROLL for (int i = 0; i < kPrefetches; ++i, prefetch += prefetchStep) {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      }
      SD_UNROLL for (int step = 0; step < M::kSteps; ++step) {
        Words weights[kVectors];
        SD_EACH_VECTOR weights[v] = M::right(hn::LoadU(kWords, b + i), step);
        SD_EACH_ROW {
          const uint8_t* from = a[r] + *offset;
          SD_EACH_VECTOR {
            const Words x = kFactors == Factors::BytesByColumn
                                ? hn::LoadU(kWords, reinterpret_cast<const int32_t*>(from) + i)
                                : int8::broadcastWord(from);
            sums[r][v] = M::add(sums[r][v], M::left(x, step), weights[v]);
          }
        }
        if (M::kSteps > 1) asm volatile("" ::: "memory");  // so that the next step loads again, and nothing spills
      }
      b += kWidth;
    } while (++offset != offsetsEnd);
    Floats x[kRows][kVectors];
    SD_EACH_ROW SD_EACH_VECTOR x[r][v] = hn::BitCast(kFloats, sums[r][v]);
    if (inRegisters) {
      Finisher<kVectors, kFactors == Factors::Halves ? Forms::Floats : Forms::Bytes>(product, terms).finishTile(x, row);
    } else {
      SD_EACH_ROW SD_EACH_VECTOR store(x[r][v], results + r * kWidth + i);
      Finisher<kVectors, Forms::Any>::finishRows(product, terms, results, row, kRows);
    }
  }
  return prefetch;
}

template <Factors kFactors, size_t... kIndex>
constexpr auto tileKernels(std::index_sequence<kIndex...> /*indices*/) {
  constexpr auto vectorsOf = [](size_t index) { return static_cast<int>(index / kMaxRows + 1); };
  return std::array{multiplyTiles<kFactors, HWY_MIN(int{kIndex % kMaxRows + 1}, rowsFor(kFactors, vectorsOf(kIndex))),
                                  vectorsOf(kIndex)>...};
}

void multiply(const Product& product, const int32_t* panel, const Terms& terms, Prefetch prefetch) {
  using Indices = std::make_index_sequence<size_t{kTileVectors} * kMaxRows>;
  static constexpr std::array kKernels{tileKernels<Factors::Bytes>(Indices()), tileKernels<Factors::Halves>(Indices()),
                                       tileKernels<Factors::BytesByColumn>(Indices())};
  const Factors factors = terms.scaling->factors;
  const auto vectors = static_cast<int>((terms.columns + kLanes - 1) / kLanes);
  const auto* kernels = &kKernels[static_cast<size_t>(factors)][(vectors - 1) * kMaxRows];
  // The rows are shared evenly among the tiles, since a short last tile would leave the multipliers waiting.
  const int64_t tiles = (product.rows - 1) / rowsFor(factors, vectors) + 1;
  const int64_t shortRows = product.rows / tiles;
  const int64_t tallEnd = (product.rows - shortRows * tiles) * (shortRows + 1);
  const int64_t steps = tiles * product.words * ((vectors * kLanes * kWordBytes + 127) / 128);
  const int64_t step = prefetch.bytes == 0 ? 0 : HWY_MIN(64, (prefetch.bytes + steps - 1) / steps);
  auto next = reinterpret_cast<uintptr_t>(step == 0 ? panel : prefetch.start);
  if (tallEnd > 0) next = kernels[shortRows](product, panel, terms, 0, tallEnd, next, step);
  kernels[shortRows - 1](product, panel, terms, tallEnd, product.rows, next, step);
}

void finish(const Product& product, const Terms& terms, float* sums, int64_t first, int64_t rows) {
  static constexpr std::array kFinishes{Finisher<1, Forms::Any>::finishRows, Finisher<2, Forms::Any>::finishRows,
                                        Finisher<HWY_MIN(3, kTileVectors), Forms::Any>::finishRows,
                                        Finisher<kTileVectors, Forms::Any>::finishRows};
  kFinishes[(terms.columns - 1) / kLanes](product, terms, sums, first, rows);
}

}  // namespace

const Kernel& routines() {
  static constexpr Kernel kKernel{kLanes, kTileVectors, prepare, multiply, finish};
  return kKernel;
}

}  // namespace sd::blas::words::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas::words {

bool multipliesHalves([[maybe_unused]] Isa isa) {
#if HWY_ARCH_X86
  return isa == Isa::Avx512Vnni && __builtin_cpu_supports("avx512bf16") != 0;
#else
  return false;
#endif
}

const Kernel& kernelFor(Isa isa) { return SD_FOR_ISA(isa, routines)(); }

}  // namespace sd::blas::words
#endif
