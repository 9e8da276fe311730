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

HWY_FLATTEN void lstmStep(const float* x, const float* recalled, int64_t units, const float* peepholes, float* h,
                          float* c) {
  forUnits(x, recalled, units, [&](auto gate, auto read, auto write) HWY_ATTR {
    const auto open = [&](int64_t g, Floats seen) HWY_ATTR {
      return sigmoid(peepholes == nullptr ? gate(g) : hn::MulAdd(read(peepholes + g * units), seen, gate(g)));
    };
    const Floats old = read(c);
    const Floats cell = hn::MulAdd(open(2, old), old, hn::Mul(open(0, old), tanh(gate(3))));
    write(cell, c);
    write(hn::Mul(open(1, cell), tanh(cell)), h);
  });
}

// Each column of the state is on its own, so a few vectors of them take all three passes while they are in cache.
template <int kVectors, typename Count>
HWY_INLINE void attendColumns(const LinearToken& t, int64_t first, Count lanes) {
  const auto forEach = [](const auto& visit) HWY_ATTR {
    SD_UNROLL
    for (int v = 0; v < kVectors; ++v) visit(v);
  };
  const auto read = [&](const float* row, int v)
                        HWY_ATTR { return loadLanes(kFloats, row + first + v * kLanes, lanes); };
  const auto write = [&](Floats x, float* row, int v)
                         HWY_ATTR { storeLanes(x, kFloats, row + first + v * kLanes, lanes); };
  Floats news[kVectors];
  forEach([&](int v) HWY_ATTR { news[v] = read(t.value, v); });
  if (t.beta != nullptr) {
    for (int64_t d = 0; d < t.depth; ++d) {
      forEach([&](int v) HWY_ATTR {
        news[v] = hn::NegMulAdd(read(t.state + d * t.width, v), splat(t.key[d] * t.scratch[d]), news[v]);
      });
    }
    forEach([&](int v) HWY_ATTR { news[v] = hn::Mul(news[v], splat(*t.beta)); });
  }
  for (int64_t head = 0; head < t.group; ++head) {
    Floats sums[kVectors];
    forEach([&](int v) HWY_ATTR { sums[v] = splat(0); });
    for (int64_t d = 0; d < t.depth; ++d) {
      const Floats kept = splat(t.scratch[d]);
      const Floats key = splat(t.key[d]);
      const Floats query = splat(t.queries[head * t.depth + d]);
      forEach([&](int v) HWY_ATTR {
        Floats state = read(t.state + d * t.width, v);
        if (head == 0) write(state = hn::MulAdd(key, news[v], hn::Mul(state, kept)), t.state + d * t.width, v);
        sums[v] = hn::MulAdd(query, state, sums[v]);
      });
    }
    forEach([&](int v) HWY_ATTR { write(hn::Mul(sums[v], splat(t.scale)), t.results + head * t.width, v); });
  }
}

HWY_FLATTEN void attendLinearly(const LinearToken& token) {
  const LinearToken t = token;
  forVectors(kFloats, t.depth, [&](int64_t i, auto lanes) HWY_ATTR {
    const Floats kept = t.decay == nullptr
                            ? splat(1)
                            : exp(t.decayStep == 0 ? splat(*t.decay) : loadLanes(kFloats, t.decay + i, lanes));
    storeLanes(kept, kFloats, t.scratch + i, lanes);
  });
  int64_t done = 0;
  for (; done + 4 * kLanes <= t.width; done += 4 * kLanes) attendColumns<4>(t, done, AllLanes());
  forVectors(kFloats, t.width - done, [&](int64_t i, auto lanes) HWY_ATTR { attendColumns<1>(t, done + i, lanes); });
}

// Row by row, so that memory is read in order.
HWY_FLATTEN void accumulate(const float* from, float* to, int64_t columns, int64_t length, int64_t step, bool exclusive,
                            bool multiplies) {
  constexpr int64_t kBlock = 256;
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  HWY_ALIGN double totals[kBlock];
  for (int64_t first = 0; first < columns; first += kBlock) {
    const int64_t count = HWY_MIN(kBlock, columns - first);
    for (int64_t c = 0; c < count; c += hn::MaxLanes(doubles))
      hn::Store(hn::Set(doubles, multiplies ? 1 : 0), doubles, totals + c);
    for (int64_t row = 0, at = first; row < length; ++row, at += step) {
      forVectors(floats, count, [&](int64_t c, auto lanes) HWY_ATTR {
        const auto before = hn::Load(doubles, totals + c);
        const auto term = hn::PromoteTo(doubles, loadLanes(floats, from + at + c, lanes));
        const auto after = multiplies ? hn::Mul(before, term) : hn::Add(before, term);
        hn::Store(after, doubles, totals + c);
#if HWY_TARGET == HWY_SCALAR
        // Highway's scalar conversion stops at the largest finite float.
        to[at + c] = static_cast<float>(hn::GetLane(exclusive ? before : after));
#else
        storeLanes(hn::DemoteTo(floats, exclusive ? before : after), floats, to + at + c, lanes);
#endif
      });
    }
  }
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

SequenceRoutines chooseSequence() {
  return {rnnStep, gruReset, gruStep, lstmStep, attendLinearly, accumulate, rotate, findBeyond};
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

SequenceRoutines sequenceRoutines(Isa isa) { return SD_FOR_ISA(isa, chooseSequence)(); }

}  // namespace sd::cpu
#endif
