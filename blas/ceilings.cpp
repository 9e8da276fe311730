#include "blas/ceilings.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "array/memory.h"
#include "array/shape.h"
#include "blas/simd/targets.h"
#include "execution/thread_pool.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/ceilings.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

// Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers.
constexpr int kSums = 12;

// Returns the number of FLOPs.
int64_t multiplyAddLoop(int64_t rounds, float* result) {
  const Floats factor = splat(*result);
  Floats sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = splat(static_cast<float>(i));
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Floats& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (const Floats& sum : sums) *result += hn::GetLane(sum);
  return 2 * rounds * kSums * kLanes;
}

// `count` is a multiple of 64.
float readLoop(const float* values, int64_t count) {
  Floats bits[4] = {splat(0), splat(0), splat(0), splat(0)};
  for (int64_t i = 0; i < count; i += 4 * kLanes) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < 4; ++j) bits[j] = hn::Or(bits[j], load(values + i + j * kLanes));
  }
  return hn::ReduceSum(kFloats, hn::Or(hn::Or(bits[0], bits[1]), hn::Or(bits[2], bits[3])));
}

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas {
namespace {

// Results go here, so that the loops cannot be optimised away.
std::atomic<float> sink;

// work(thread) returns how much it did.
double bestRate(int threads, int attempts, FunctionRef<int64_t(int64_t)> work) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::atomic<int64_t> total = 0;
    const Clock::time_point start = Clock::now();
    parallelFor(threads, threads, [&](int64_t thread, int) { total += work(thread); });
    best = std::max(best, static_cast<double>(total) / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace

double measureFmaPeak(Isa isa, int threads) {
  auto* const loop = SD_FOR_ISA(isa, multiplyAddLoop);
  return bestRate(threads, 30, [&](int64_t) {
    float result = 0.5F;
    const int64_t flops = loop(500'000, &result);
    sink = result;
    return flops;
  });
}

double measureReadBandwidth(Isa isa, int threads, int64_t bytes) {
  constexpr int64_t kBytesPerAttempt = int64_t{32} << 20;
  constexpr int64_t kFloatBytes = sizeof(float);
  auto* const loop = SD_FOR_ISA(isa, readLoop);
  const int64_t share = roundUp(ceilDiv(bytes, threads * kFloatBytes), 64);
  const std::shared_ptr<std::byte> memory = allocatePages(threads * share * kFloatBytes);
  auto* const values = reinterpret_cast<float*>(memory.get());
  parallelFor(threads, threads, [&](int64_t thread, int) { std::fill_n(values + thread * share, share, 1.0F); });
  const int64_t passes = ceilDiv(kBytesPerAttempt, share * kFloatBytes);
  return bestRate(threads, 6, [&](int64_t thread) {
    float result = 0;
    for (int64_t pass = 0; pass < passes; ++pass) result += loop(values + thread * share, share);
    sink = result;
    return passes * share * kFloatBytes;
  });
}

}  // namespace sd::blas
#endif
