#include "helpers/cpu/simd/sequence_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/sequence_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

namespace {

// Calls visit(gate, read, write) for each vector of units: gate(g) is a gate's whole sum, and the others reach a row.
template <typename Visit>
HWY_INLINE void forUnits(const float* x, const float* recalled, int64_t units, const Visit& visit) {
  forVectors(kFloats, units, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto read = [&](const float* row) HWY_ATTR { return loadLanes(kFloats, row + i, lanes); };
    visit([&](int64_t gate) HWY_ATTR { return hn::Add(read(x + gate * units), read(recalled + gate * units)); }, read,
          [&](Floats value, float* row) HWY_ATTR { storeLanes(value, kFloats, row + i, lanes); });
  });
}

HWY_FLATTEN void rnnStep(const float* x, const float* recalled, int64_t units, float* h) {
  forUnits(x, recalled, units, [&](auto gate, auto /*read*/, auto write) HWY_ATTR { write(tanh(gate(0)), h); });
}

HWY_FLATTEN void gruReset(const float* x, const float* recalled, int64_t units, const float* h, float* kept) {
  forUnits(x, recalled, units,
           [&](auto gate, auto read, auto write) HWY_ATTR { write(hn::Mul(sigmoid(gate(1)), read(h)), kept); });
}

HWY_FLATTEN void gruStep(const float* x, const float* recalled, int64_t units, bool resets, float* h) {
  forUnits(x, recalled, units, [&](auto gate, auto read, auto write) HWY_ATTR {
    const Floats candidate =
        tanh(resets ? hn::MulAdd(sigmoid(gate(1)), read(recalled + 2 * units), read(x + 2 * units)) : gate(2));
    write(hn::MulAdd(sigmoid(gate(0)), hn::Sub(read(h), candidate), candidate), h);
  });
}

HWY_FLATTEN void lstmStep(const float* x, const float* recalled, int64_t units, float* h, float* c) {
  forUnits(x, recalled, units, [&](auto gate, auto read, auto write) HWY_ATTR {
    const Floats cell = hn::MulAdd(sigmoid(gate(2)), read(c), hn::Mul(sigmoid(gate(0)), tanh(gate(3))));
    write(cell, c);
    write(hn::Mul(sigmoid(gate(1)), tanh(cell)), h);
  });
}

HWY_FLATTEN void rotate(const float* from, const float* cosines, const float* sines, int64_t pairs, bool interleaved,
                        float* to) {
  const auto turn = [](Floats& a, Floats& b, Floats cosine, Floats sine) HWY_ATTR {
    const Floats first = hn::NegMulAdd(b, sine, hn::Mul(a, cosine));
    b = hn::MulAdd(a, sine, hn::Mul(b, cosine));
    a = first;
  };
  if (!interleaved) {
    return forVectors(kFloats, pairs, [&](int64_t i, auto lanes) HWY_ATTR {
      Floats a = loadLanes(kFloats, from + i, lanes);
      Floats b = loadLanes(kFloats, from + pairs + i, lanes);
      turn(a, b, loadLanes(kFloats, cosines + i, lanes), loadLanes(kFloats, sines + i, lanes));
      storeLanes(a, kFloats, to + i, lanes);
      storeLanes(b, kFloats, to + pairs + i, lanes);
    });
  }
  int64_t i = 0;
  for (; i + kLanes <= pairs; i += kLanes) {
    Floats a;
    Floats b;
    hn::LoadInterleaved2(kFloats, from + 2 * i, a, b);
    turn(a, b, load(cosines + i), load(sines + i));
    hn::StoreInterleaved2(a, b, kFloats, to + 2 * i);
  }
  for (; i < pairs; ++i) {
    const float a = from[2 * i];
    to[2 * i] = a * cosines[i] - from[2 * i + 1] * sines[i];
    to[2 * i + 1] = a * sines[i] + from[2 * i + 1] * cosines[i];
  }
}

int64_t findBeyond(const float* row, int64_t begin, int64_t end, float bound, bool smallest) {
  for (int64_t i = begin; i < end; i += kLanes) {
    const Floats x = loadFirst(row + i, end - i);
    const auto within = smallest ? hn::Ge(x, splat(bound)) : hn::Le(x, splat(bound));
    if (const int64_t lane = hn::FindFirstTrue(kFloats, hn::Not(within)); lane >= 0) return HWY_MIN(i + lane, end);
  }
  return end;
}

}  // namespace

SequenceRoutines chooseSequence() { return {rnnStep, gruReset, gruStep, lstmStep, rotate, findBeyond}; }

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

SequenceRoutines sequenceRoutines(Isa isa) { return SD_FOR_ISA(isa, chooseSequence)(); }

}  // namespace sd::cpu
#endif
