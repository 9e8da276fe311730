#include "helpers/cpu/simd/pooling_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/byte_pooling_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_FLATTEN void poolBytes(const PoolPlan& given, const std::byte* input, std::byte* output, int64_t begin,
                           int64_t end) {
  const hn::ScalableTag<T> d;
  const PoolPlan plan = given;  // a copy that the stores cannot alias
  for (int64_t row = begin; row < end; ++row) {
    const int64_t y = row % plan.height.positions;
    const int64_t z = row / plan.height.positions % plan.depth.positions;
    const int64_t image = row / plan.height.positions / plan.depth.positions;
    const PoolSpan slices = plan.depth.spans[z];
    const PoolSpan rows = plan.height.spans[y];
    const T* from = reinterpret_cast<const T*>(input) + image * plan.inputSteps.batch + slices.offset + rows.offset;
    T* to = reinterpret_cast<T*>(output) + image * plan.outputSteps.batch + z * plan.depth.outputStep +
            y * plan.height.outputStep;
    for (int64_t x = 0; x < plan.width.positions; ++x, to += plan.width.outputStep) {
      const PoolSpan columns = plan.width.spans[x];
      forVectors(d, plan.pixel, [&](int64_t channel, auto count) HWY_ATTR {
        auto most = hn::Set(d, hwy::LimitsMin<T>());
        for (int64_t i = 0; i < slices.count; ++i) {
          for (int64_t j = 0; j < rows.count; ++j) {
            const T* cell = from + i * plan.depth.tapStep + j * plan.height.tapStep + columns.offset + channel;
            for (int64_t k = 0; k < columns.count; ++k, cell += plan.width.tapStep) {
              most = hn::Max(most, loadLanes(d, cell, count));
            }
          }
        }
        storeLanes(most, d, to + channel, count);
      });
    }
  }
}

}  // namespace

BytePoolRoutine* chooseBytePool(bool isSigned) { return isSigned ? poolBytes<int8_t> : poolBytes<uint8_t>; }

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BytePoolRoutine* bytePoolRoutine(Isa isa, bool isSigned) { return SD_FOR_ISA(isa, chooseBytePool)(isSigned); }

}  // namespace sd::cpu
#endif
