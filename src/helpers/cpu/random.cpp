#include "ops/declarable/random.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/random.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "execution/thread_pool.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

HWY_FLATTEN void drawFloats(const ops::RandomArgs& args, uint64_t counter, int64_t count, float* to) {
  const hn::ScalableTag<uint64_t> words;
  const hn::Rebind<float, decltype(words)> floats;
  const auto steps = hn::Mul(hn::Iota(words, 0), hn::Set(words, ops::kRandomStep));
  const auto offset = hn::Set(floats, static_cast<float>(args.offset));
  const auto scale = hn::Set(floats, static_cast<float>(args.scale));
  forVectors(floats, count, [&](int64_t i, auto lanes) HWY_ATTR {
    auto bits = hn::Add(steps, hn::Set(words, counter + static_cast<uint64_t>(i) * ops::kRandomStep));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<30>(bits)), hn::Set(words, ops::kRandomFactors[0]));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<27>(bits)), hn::Set(words, ops::kRandomFactors[1]));
    bits = hn::Xor(bits, hn::ShiftRight<31>(bits));
    const auto fraction = [&](auto word) HWY_ATTR {
      const auto top = hn::TruncateTo(hn::RebindToUnsigned<decltype(floats)>(), hn::ShiftRight<40>(word));
      return hn::Mul(hn::ConvertTo(floats, hn::BitCast(hn::RebindToSigned<decltype(floats)>(), top)),
                     hn::Set(floats, 0x1p-24F));
    };
    auto value = fraction(bits);
    if (args.kind == ops::RandomArgs::Kind::Bernoulli) {
      value = hn::IfThenElseZero(hn::Lt(value, hn::Set(floats, static_cast<float>(args.chance))), hn::Set(floats, 1));
    } else if (args.kind == ops::RandomArgs::Kind::TruncatedNormal) {
      // sqrt(2) erfinv(p) / p as a polynomial in -log(1 - p p), fitted to 4e-8 over this range.
      const auto centred = hn::MulAdd(value, hn::Set(floats, 2), hn::Set(floats, 0x1p-24F - 1));
      const auto p = hn::Mul(centred, hn::Set(floats, static_cast<float>(ops::RandomArgs::kTruncatedShare)));
      const auto w = hn::Neg(hn::Log(floats, hn::NegMulAdd(p, p, hn::Set(floats, 1))));
      value = hn::Set(floats, -6.40373114e-6F);
      for (const float term :
           {9.09804530e-5F, -2.16370673e-4F, -3.27610387e-3F, 1.63238198e-2F, 0.328118147F, 1.25331411F}) {
        value = hn::MulAdd(value, w, hn::Set(floats, term));
      }
      value = hn::Clamp(hn::Mul(value, p), hn::Set(floats, -2), hn::Set(floats, 2));
    } else if (args.kind == ops::RandomArgs::Kind::Normal) {
      const auto radius = hn::Sqrt(hn::Mul(hn::Set(floats, -2), hn::Log(floats, hn::Sub(hn::Set(floats, 1), value))));
      value =
          hn::Mul(radius, hn::Cos(floats, hn::Mul(fraction(hn::ShiftLeft<32>(bits)), hn::Set(floats, 6.28318531F))));
    }
    storeLanes(hn::MulAdd(value, scale, offset), floats, to + i, lanes);
  });
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {
namespace {

Binding bindRandom(BindContext& context) {
  if (context.output().dtype != DataType::FLOAT32) return Declined{"the type is not f32"};
  requireCOrder(context);
  return Kernel{
      "cpu/random", [args = ops::RandomArgs::from(context.call()), count = context.output().length(),
                     hasKey = context.call().has(ops::kRandomKeyInput), draw = SD_FOR_ISA(context.isa(), drawFloats),
                     threads = context.threads()](const RunContext& run) {
        const uint64_t key = hasKey ? *run.input<uint64_t>(ops::kRandomKeyInput) : args.key();
        parallelRanges(count, kCostlyGrain, threads, [&](int64_t begin, int64_t end, int /*slot*/) {
          draw(args, key + static_cast<uint64_t>(begin) * ops::kRandomStep, end - begin, run.output<float>() + begin);
        });
      }};
}

}  // namespace

void addRandomKernels(KernelTable& table) {
  table.insert({{&ops::randomuniform::kDef, bindRandom}, {&ops::random_normal::kDef, bindRandom}});
  table.insert({{&ops::random_truncated_normal::kDef, bindRandom}, {&ops::random_bernoulli::kDef, bindRandom}});
}

}  // namespace sd::cpu
#endif
