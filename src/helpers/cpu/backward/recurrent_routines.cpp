#include "helpers/cpu/backward/recurrent_routines.h"

#include "blas/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/backward/recurrent_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/backward/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats throughSigmoid(Floats gradient, Floats y) { return hn::Mul(gradient, hn::NegMulAdd(y, y, y)); }
HWY_INLINE Floats throughTanh(Floats gradient, Floats y) { return hn::Mul(gradient, hn::NegMulAdd(y, y, splat(1))); }

// One vector of units.
template <typename Lanes>
struct Units {
  const RecurrentRow& row;
  int64_t first;
  Lanes lanes;

  HWY_INLINE Floats read(const float* from, int64_t gate = 0) const {
    return get(from + gate * row.units + first, lanes);
  }
  HWY_INLINE Floats write(Floats value, float* to, int64_t gate = 0) const {
    put(value, to + gate * row.units + first, lanes);
    return value;
  }
  HWY_INLINE Floats gate(int64_t g) const { return read(row.gates, g); }
  HWY_INLINE Floats sum(int64_t g) const { return hn::Add(read(row.x, g), gate(g)); }
  HWY_INLINE Floats openGate(int64_t g) const { return write(sigmoid(sum(g)), row.gates, g); }
  HWY_INLINE void setGradient(int64_t g, Floats value) const { write(write(value, row.dx, g), row.gates, g); }
};

template <typename Visit>
HWY_INLINE void forUnits(const RecurrentRow row, const Visit& visit) {
  forVectors(kFloats, row.units, [&](int64_t i, auto n) HWY_ATTR { visit(Units<decltype(n)>{row, i, n}); });
}

HWY_FLATTEN void reset(const RecurrentRow& row) {
  forUnits(row, [](const auto& u) HWY_ATTR { u.write(hn::Mul(u.read(u.row.h), u.openGate(1)), u.row.inner); });
}

HWY_FLATTEN void forward(const RecurrentRow& row, int64_t gates, bool resetsFirst, float* next) {
  forUnits(row, [&](const auto& u) HWY_ATTR {
    if (gates == 1) {
      u.write(u.write(tanh(u.sum(0)), u.row.gates), next);
    } else if (gates == 3) {
      const Floats sum =
          resetsFirst ? u.sum(2) : hn::MulAdd(u.write(u.gate(2), u.row.inner), u.openGate(1), u.read(u.row.x, 2));
      const Floats candidate = u.write(tanh(sum), u.row.gates, 2);
      u.write(hn::MulAdd(u.openGate(0), hn::Sub(u.read(u.row.h), candidate), candidate), next);
    } else {
      const Floats taken = hn::Mul(u.openGate(0), u.write(tanh(u.sum(3)), u.row.gates, 3));
      u.write(hn::Mul(u.openGate(1), tanh(u.write(hn::MulAdd(u.openGate(2), u.read(u.row.c), taken), u.row.inner))),
              next);
    }
  });
}

HWY_FLATTEN void backward(const RecurrentRow& row, int64_t gates, bool resetsFirst) {
  forUnits(row, [&](const auto& u) HWY_ATTR {
    const Floats gradient = hn::Add(u.read(u.row.dy), u.read(u.row.dh));
    const Floats first = u.gate(0);
    u.write(gates == 3 ? hn::Mul(gradient, first) : splat(0), u.row.dh);
    if (gates == 1) return u.setGradient(0, throughTanh(gradient, first));
    const Floats second = u.gate(1);
    const Floats third = u.gate(2);
    if (gates == 3) {
      const Floats ofCandidate = throughTanh(hn::NegMulAdd(gradient, first, gradient), third);
      u.setGradient(0, throughSigmoid(hn::Mul(gradient, hn::Sub(u.read(u.row.h), third)), first));
      u.setGradient(2, ofCandidate);
      if (resetsFirst) return;
      u.setGradient(1, throughSigmoid(hn::Mul(ofCandidate, u.read(u.row.inner)), second));
      u.write(hn::Mul(ofCandidate, second), u.row.gates, 2);
      return;
    }
    const Floats candidate = u.gate(3);
    const Floats shown = tanh(u.read(u.row.inner));
    const Floats cell = hn::Add(u.read(u.row.dc), throughTanh(hn::Mul(gradient, second), shown));
    u.setGradient(0, throughSigmoid(hn::Mul(cell, candidate), first));
    u.setGradient(1, throughSigmoid(hn::Mul(gradient, shown), second));
    u.setGradient(2, throughSigmoid(hn::Mul(cell, u.read(u.row.c)), third));
    u.setGradient(3, throughTanh(hn::Mul(cell, first), candidate));
    u.write(hn::Mul(cell, third), u.row.dc);
  });
}

HWY_FLATTEN void resetBackward(const RecurrentRow& row, const float* dKept) {
  forUnits(row, [&](const auto& u) HWY_ATTR {
    u.write(hn::MulAdd(u.read(dKept), u.gate(1), u.read(u.row.dh)), u.row.dh);
    u.setGradient(1, throughSigmoid(hn::Mul(u.read(dKept), u.read(u.row.h)), u.gate(1)));
  });
}

}  // namespace

const RecurrentRoutines& recurrentTable() {
  static constexpr RecurrentRoutines kTable{reset, forward, backward, resetBackward};
  return kTable;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

const RecurrentRoutines& recurrentRoutines(Isa isa) { return SD_FOR_ISA(isa, recurrentTable)(); }

}  // namespace sd::cpu
#endif
