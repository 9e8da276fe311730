// Loops from which BlockRoutines are built.
#if defined(SD_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_BLOCK_INL_H
#undef SD_BLOCK_INL_H
#else
#define SD_BLOCK_INL_H
#endif

#include <hwy/highway.h>

#include "blas/simd/vector_math-inl.h"
#include "helpers/cpu/simd/block.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

/// Stands for a whole vector where a count of lanes is expected, and spares the mask.
struct AllLanes {};

template <typename D>
HWY_INLINE hn::Vec<D> loadLanes(D d, const hn::TFromD<D>* from, AllLanes /*count*/) {
  return hn::LoadU(d, from);
}
template <typename D>
HWY_INLINE hn::Vec<D> loadLanes(D d, const hn::TFromD<D>* from, int64_t count) {
  return hn::LoadN(d, from, count);
}
template <typename D>
HWY_INLINE void storeLanes(hn::Vec<D> value, D d, hn::TFromD<D>* to, AllLanes /*count*/) {
  hn::StoreU(value, d, to);
}
template <typename D>
HWY_INLINE void storeLanes(hn::Vec<D> value, D d, hn::TFromD<D>* to, int64_t count) {
  hn::StoreN(value, d, to, count);
}

/// Calls visit(first, count) for each vector of `length` elements; count is AllLanes for all but a last, short one.
template <typename D, typename Visit>
HWY_INLINE void forVectors(D d, int64_t length, const Visit& visit) {
  constexpr int64_t kStep = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kStep <= length; i += kStep) visit(i, AllLanes());
  if (kStep > 1 && i < length) visit(i, length - i);
}

/// Calls visit(arrays) with the start of each row in the first N arrays.
template <size_t N, typename Visit>
HWY_INLINE void forRows(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, const Visit& visit) {
  // Element by element: the caller has just stored the addresses singly, and a wider load would wait for them.
  std::byte* row[N];
  SD_UNROLL
  for (size_t i = 0; i < N; ++i) row[i] = *static_cast<std::byte* const volatile*>(&arrays[i]);
  for (;;) {
    visit(row);
    if (--rows == 0) return;
    SD_UNROLL
    for (size_t i = 0; i < N; ++i) row[i] += layout.rowSteps[i];
  }
}

/// An input row that is either contiguous or one repeated element. One loop serves both, by reading the repeated
/// element from a vector in memory, so that routines need no copy for each mix of the two.
template <typename D>
class RowReader {
 public:
  using T = hn::TFromD<D>;

  HWY_INLINE RowReader(const std::byte* row, int64_t step, T* spare)
      : first_(reinterpret_cast<const T*>(row)), moves_(step == 0 ? 0 : -1) {
    if (step != 0) return;
    hn::StoreU(hn::Set(D(), *first_), D(), spare);
    first_ = spare;
  }

  template <typename Count>
  HWY_INLINE hn::Vec<D> operator()(int64_t i, Count count) const {
    return loadLanes(D(), first_ + (i & moves_), count);
  }

 private:
  const T* first_;
  int64_t moves_;
};

/// Fills a block with function(a vector of each input), which must have as many lanes as those of `Lanes` have. Inputs
/// lists the inputs' element types.
template <typename Lanes, typename... Inputs, typename Function>
HWY_INLINE void mapBlock(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns,
                         const Function& function) {
  using D = hn::ScalableTag<Lanes>;
  const auto mapRow = [&](std::byte* to, const RowReader<hn::Rebind<Inputs, D>>... readers) HWY_ATTR {
    forVectors(D(), columns, [&](int64_t i, auto count) HWY_ATTR {
      const auto result = function(readers(i, count)...);
      const hn::DFromV<std::remove_const_t<decltype(result)>> d;
      storeLanes(result, d, reinterpret_cast<hn::TFromD<decltype(d)>*>(to) + i, count);
    });
  };
  HWY_ALIGN std::byte spare[sizeof...(Inputs)][HWY_MAX_BYTES];
  [&]<size_t... I>(std::index_sequence<I...>) HWY_ATTR {
    forRows<1 + sizeof...(I)>(layout, arrays, rows, [&](std::byte* const* row) HWY_ATTR {
      mapRow(row[0], {row[I + 1], layout.columnSteps[I + 1], reinterpret_cast<Inputs*>(spare[I])}...);
    });
  }(std::index_sequence_for<Inputs...>());
}

template <typename Function, typename Lanes, typename... Inputs>
HWY_FLATTEN void mapBlockWith(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  mapBlock<Lanes, Inputs...>(layout, arrays, rows, columns, Function());
}

/// mapBlock() as a BlockRoutine, for a function that captures nothing.
template <typename Lanes, typename... Inputs, typename Function>
BlockRoutine* mapping(Function /*function*/) {
  return mapBlockWith<Function, Lanes, Inputs...>;
}

/// A mask as one bool per lane.
template <typename T, typename Mask>
HWY_INLINE auto asBools(Mask mask) {
  const hn::ScalableTag<hwy::MakeUnsigned<T>> d;
  const auto ones = hn::IfThenElseZero(hn::RebindMask(d, mask), hn::Set(d, 1));
  if constexpr (sizeof(T) == 1) {
    return ones;
  } else {
    return hn::TruncateTo(hn::Rebind<uint8_t, decltype(d)>(), ones);
  }
}

/// These pass on a NaN in either operand. x86's max and min return their second operand if either is NaN.
template <typename V>
HWY_INLINE V larger(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(a), a, HWY_TARGET <= HWY_SSE4 ? hn::Max(a, b) : hn::IfThenElse(hn::Lt(b, a), a, b));
}
template <typename V>
HWY_INLINE V smaller(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(a), a, HWY_TARGET <= HWY_SSE4 ? hn::Min(a, b) : hn::IfThenElse(hn::Gt(b, a), a, b));
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
