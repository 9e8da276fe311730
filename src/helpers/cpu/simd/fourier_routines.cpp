#include "helpers/cpu/simd/fourier_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/fourier_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

namespace {

constexpr hn::ScalableTag<double> kDoubles;

struct Complex {
  hn::Vec<decltype(kDoubles)> real;
  hn::Vec<decltype(kDoubles)> imaginary;
};

HWY_INLINE Complex plus(Complex a, Complex b) { return {hn::Add(a.real, b.real), hn::Add(a.imaginary, b.imaginary)}; }
HWY_INLINE Complex minus(Complex a, Complex b) { return {hn::Sub(a.real, b.real), hn::Sub(a.imaginary, b.imaginary)}; }
HWY_INLINE Complex times(Complex a, const double* root) {
  const auto real = hn::Set(kDoubles, root[0]);
  const auto imaginary = hn::Set(kDoubles, root[1]);
  return {hn::NegMulAdd(a.imaginary, imaginary, hn::Mul(a.real, real)),
          hn::MulAdd(a.real, imaginary, hn::Mul(a.imaginary, real))};
}

}  // namespace

HWY_FLATTEN void fourierPass(const FourierPass& given, Planes from, Planes to) {
  const FourierPass pass = given;
  const auto root = [&](int64_t k) { return pass.roots + 2 * k * pass.rootStep; };
  for (int64_t p = 0; p < pass.rest; ++p) {
    forVectors(kDoubles, pass.run, [&](int64_t i, auto lanes) HWY_ATTR {
      const auto read = [&](int64_t j) HWY_ATTR {
        const int64_t at = (p + j * pass.rest) * pass.run + i;
        return Complex{loadLanes(kDoubles, from.real + at, lanes), loadLanes(kDoubles, from.imaginary + at, lanes)};
      };
      const auto write = [&](int64_t k, Complex value) HWY_ATTR {
        const int64_t at = (p * pass.radix + k) * pass.run + i;
        if (k > 0) value = times(value, root(p * k));
        storeLanes(value.real, kDoubles, to.real + at, lanes);
        storeLanes(value.imaginary, kDoubles, to.imaginary + at, lanes);
      };
      if (pass.radix == 2) {
        write(0, plus(read(0), read(1)));
        write(1, minus(read(0), read(1)));
      } else if (pass.radix == 4) {
        const Complex even = plus(read(0), read(2));
        const Complex odd = plus(read(1), read(3));
        const Complex evenGap = minus(read(0), read(2));
        const Complex oddGap = minus(read(1), read(3));
        const Complex turned{oddGap.imaginary, hn::Neg(oddGap.real)};
        write(0, plus(even, odd));
        write(1, plus(evenGap, turned));
        write(2, minus(even, odd));
        write(3, minus(evenGap, turned));
      } else {
        for (int64_t k = 0; k < pass.radix; ++k) {
          Complex sum = read(0);
          for (int64_t j = 1, turn = k; j < pass.radix; ++j, turn += turn + k >= pass.radix ? k - pass.radix : k) {
            sum = plus(sum, times(read(j), root(turn * pass.rest)));
          }
          write(k, sum);
        }
      }
    });
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

FourierRoutine* fourierRoutine(Isa isa) { return SD_FOR_ISA(isa, fourierPass); }

}  // namespace sd::cpu
#endif
