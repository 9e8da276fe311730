#include <bit>
#include <complex>
#include <numbers>

#include "execution/thread_pool.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/fourier_routines.h"
#include "helpers/cpu/widened.h"
#include "ops/declarable/signal.h"

namespace sd::cpu {
namespace {

using Complex = std::complex<double>;

Complex turn(int64_t numerator, int64_t denominator) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

// Empty if a prime factor is too large.
std::optional<Shape> radicesOf(int64_t length) {
  Shape radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

// The forward transform of any length, in f64, of several signals that are interleaved so that they fill vectors.
// A length with a large prime factor becomes a convolution with a chirp (Bluestein).
class Transform {
 public:
  Transform(int64_t length, Isa isa)
      : length_(length),
        padded_(radicesOf(length) ? length
                                  : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)))),
        radices_(radicesOf(padded_).value_or(Shape())),
        pass_(fourierRoutine(isa)) {
    for (int64_t k = 0; k < padded_; ++k) roots_.push_back(turn(k, padded_));
    if (padded_ == length_) return;
    std::vector<double> memory(4 * padded_);
    Planes filter{memory.data(), &memory[padded_]};
    Planes spare{&memory[2 * padded_], &memory[3 * padded_]};
    for (int64_t k = 0; k < length_; ++k) {
      chirp_.push_back(turn(k * k % (2 * length_), 2 * length_));
      for (const int64_t i : {k, (padded_ - k) % padded_}) {
        filter.real[i] = chirp_[k].real() / static_cast<double>(padded_);
        filter.imaginary[i] = -chirp_[k].imag() / static_cast<double>(padded_);
      }
    }
    runPasses(filter, spare, 1);
    for (int64_t k = 0; k < padded_; ++k) filter_.emplace_back(filter.real[k], filter.imaginary[k]);
  }

  // The values per signal that each plane must hold. Those past the length must be zero.
  int64_t room() const { return padded_; }
  int64_t tableBytes() const { return std::ssize(roots_) * 16 + std::ssize(chirp_) * 16 + std::ssize(filter_) * 16; }

  // May exchange the two buffers.
  void run(Planes& data, Planes& spare, int64_t signals) const {
    if (padded_ == length_) return runPasses(data, spare, signals);
    multiply(data, chirp_, signals);
    runPasses(data, spare, signals);
    multiply(data, filter_, signals);
    // Exchanging the parts before and after makes the transform its own inverse.
    std::swap(data.real, data.imaginary);
    runPasses(data, spare, signals);
    std::swap(data.real, data.imaginary);
    multiply(data, chirp_, signals);
  }

 private:
  static void multiply(Planes data, const std::vector<Complex>& factors, int64_t signals) {
    for (const Complex factor : factors) {
      for (int64_t i = 0; i < signals; ++i, ++data.real, ++data.imaginary) {
        const double real = *data.real;
        *data.real = real * factor.real() - *data.imaginary * factor.imag();
        *data.imaginary = real * factor.imag() + *data.imaginary * factor.real();
      }
    }
  }

  void runPasses(Planes& data, Planes& spare, int64_t signals) const {
    int64_t done = 1;
    for (const int64_t radix : radices_) {
      pass_({radix, padded_ / done / radix, done * signals, reinterpret_cast<const double*>(roots_.data()), done}, data,
            spare);
      std::swap(data, spare);
      done *= radix;
    }
  }

  int64_t length_;
  int64_t padded_;
  Shape radices_;
  FourierRoutine* pass_;
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

template <typename T>
struct Dft {
  ops::DftProblem p;
  std::shared_ptr<const Transform> transform;
  /// Signals in a task.
  int64_t group;
  int threads;

  // A line more than needed, or the planes of a power of two would all meet in the same cache sets.
  int64_t planeElements() const { return roundUp(transform->room() * group, 8) + 8; }

  int64_t offsetOf(int64_t signal, int64_t length, int64_t parts) const {
    return (signal / p.inner * length * p.inner + signal % p.inner) * parts;
  }

  void gather(const T* from, Planes to, int64_t signals) const {
    const int64_t step = p.inner * p.inputParts;
    const int64_t given = std::min(p.inputLength, p.oneSided && p.inverse ? p.length / 2 + 1 : p.length);
    for (int64_t i = 0; i < given; ++i) to.real[i * signals] = from[i * step];
    for (int64_t i = 0; p.inputParts == 2 && i < given; ++i) to.imaginary[i * signals] = from[i * step + 1];
    for (int64_t i = p.length - 1; p.mirrors(i); --i) {
      to.real[i * signals] = to.real[(p.length - i) * signals];
      to.imaginary[i * signals] = -to.imaginary[(p.length - i) * signals];
    }
  }

  void scatter(Planes from, T* to, int64_t signals) const {
    const double scale = p.inverse ? 1 / static_cast<double>(p.length) : 1;
    const int64_t parts = p.outputParts();
    for (int64_t i = 0, count = p.outputLength(), step = p.inner * parts; i < count; ++i) {
      to[i * step] = static_cast<T>(from.real[i * signals] * scale);
      if (parts == 2) to[i * step + 1] = static_cast<T>(from.imaginary[i * signals] * scale);
    }
  }

  void operator()(const RunContext& run) const {
    const int64_t all = p.outer * p.inner;
    const int64_t plane = planeElements();
    parallelFor(ceilDiv(all, group), threads, [&](int64_t task, int slot) {
      double* memory = reinterpret_cast<double*>(run.scratch) + slot * 4 * plane;
      Planes data{memory, memory + plane};
      Planes spare{memory + 2 * plane, memory + 3 * plane};
      const int64_t signals = std::min(group, all - task * group);
      const auto signal = [&](int64_t i) {
        return p.inverse ? Planes{data.imaginary + i, data.real + i} : Planes{data.real + i, data.imaginary + i};
      };
      std::fill_n(memory, 2 * plane, 0.0);
      for (int64_t i = 0; i < signals; ++i) {
        gather(run.input<T>(0) + offsetOf(task * group + i, p.inputLength, p.inputParts), signal(i), signals);
      }
      transform->run(data, spare, signals);
      for (int64_t i = 0; i < signals; ++i) {
        scatter(signal(i), run.output<T>() + offsetOf(task * group + i, p.outputLength(), p.outputParts()), signals);
      }
    });
  }
};

Binding bindDft(BindContext& context) {
  requireCOrder(context);
  const auto p = ops::DftProblem::from(context.call());
  const auto transform = std::make_shared<const Transform>(p.length, context.isa());
  const int64_t group = std::min<int64_t>(p.outer * p.inner, 8);
  const auto threads = static_cast<int>(std::min<int64_t>(context.threads(), ceilDiv(p.outer * p.inner, group)));
  const auto kernel = [&](const auto& dft) {
    return Kernel{.name = "cpu/fft",
                  .run = dft,
                  .scratchBytes = threads * dft.planeElements() * 32,
                  .tableBytes = transform->tableBytes()};
  };
  return context.output().dtype == DataType::DOUBLE ? kernel(Dft<double>{p, transform, group, threads})
                                                    : kernel(Dft<float>{p, transform, group, threads});
}

}  // namespace

void addFourierKernels(KernelTable& table) { table[&ops::dft::kDef] = withNarrowTypes<bindDft>; }

}  // namespace sd::cpu
