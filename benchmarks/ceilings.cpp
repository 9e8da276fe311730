// Measures what this machine can do at best, with the engine's threads and instruction set, and prints it as JSON.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "array/memory.h"
#include "blas/simd/targets.h"
#include "execution/thread_pool.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "benchmarks/ceilings.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Enough independent sums to hide the latency of two multiply-add units.
constexpr int kChains = 12;
constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

/// Returns the operations done. It starts from `state` and ends in it, so that the compiler must do them all.
int64_t multiplyAdds(int64_t steps, float* state) {
  hn::Vec<decltype(kFloats)> sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Set(kFloats, *state + static_cast<float>(i));
  const auto half = hn::Set(kFloats, 0.5F);
  for (int64_t step = 0; step < steps; ++step) {
    SD_UNROLL
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  SD_UNROLL
  for (const auto& sum : sums) *state += hn::GetLane(sum);
  return steps * kChains * kLanes * 2;
}

/// Reads four streams at once, which keeps more loads in flight than one does. Returns the bytes read.
int64_t sumFloats(const float* values, int64_t count, float* total) {
  constexpr int kStreams = 4;
  const int64_t length = count / kStreams / kLanes * kLanes;
  hn::Vec<decltype(kFloats)> sums[kStreams];
  for (auto& sum : sums) sum = hn::Zero(kFloats);
  for (int64_t i = 0; i < length; i += kLanes) {
    SD_UNROLL
    for (int s = 0; s < kStreams; ++s) sums[s] = hn::Add(sums[s], hn::LoadU(kFloats, values + s * length + i));
  }
  SD_UNROLL
  for (const auto& sum : sums) *total += hn::ReduceSum(kFloats, sum);
  return length * kStreams * static_cast<int64_t>(sizeof(float));
}

}  // namespace sd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd {

/// The best rate, in billions a second, at which all threads together get through `work`.
static double bestRate(FunctionRef<int64_t(int64_t thread)> work) {
  constexpr int kTries = 10;
  const int threads = ThreadPool::instance().size();
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    std::atomic<int64_t> done = 0;
    const auto start = std::chrono::steady_clock::now();
    parallelFor(threads, threads, [&](int64_t thread, int /*slot*/) { done += work(thread); });
    const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(done) / elapsed.count());
  }
  return best;
}

static void printCeilings() {
  constexpr int64_t kSteps = 20'000'000;
  constexpr int64_t kFloatsToRead = int64_t{256} << 20;  // 1 GiB, far past any cache
  const int threads = ThreadPool::instance().size();
  float results[ThreadPool::kMaxThreads] = {};
  const double gflops =
      bestRate([&](int64_t thread) { return SD_FOR_ISA(bestIsa(), multiplyAdds)(kSteps, results + thread); });

  const auto memory = allocatePages(kFloatsToRead * sizeof(float));
  auto* values = reinterpret_cast<float*>(memory.get());
  std::fill_n(values, kFloatsToRead, 1.0F);
  const int64_t share = kFloatsToRead / threads;
  const double bandwidth = bestRate([&](int64_t thread) {
    return SD_FOR_ISA(bestIsa(), sumFloats)(values + thread * share, share, results + thread);
  });
  std::printf("{\"gflops\": %.1f, \"read_gb_per_s\": %.1f}\n", gflops, bandwidth);
}

}  // namespace sd

int main() { sd::printCeilings(); }  // NOLINT(bugprone-exception-escape): a failure may end this program
#endif
