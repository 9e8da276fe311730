#include "harness.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "ops/declarable/declarable_op.h"
#include "ops/declarable/registry.h"

namespace sd::bench {
namespace {

// An addition takes one cycle, and each of these waits for the last. The addend is hidden in a register, because some
// cores fold additions of constants as they rename.
double measureClockRate() {
  using Clock = std::chrono::steady_clock;
  constexpr int kAdditions = 1 << 16;
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    uint64_t sum = 0;
    uint64_t addend = 1;
    const Clock::time_point start = Clock::now();
#pragma GCC unroll 32
    for (int i = 0; i < kAdditions; ++i) {
      sum += addend;
      asm volatile("" : "+r"(sum), "+r"(addend));
    }
    best = std::max(best, kAdditions / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

void measure(benchmark::State& state, const Work& work) {
  using benchmark::Counter;
  for ([[maybe_unused]] const auto iteration : state) work.run();
  state.counters["GHz"] = measureClockRate() / 1e9;
  if (work.bytes > 0) state.counters["bytes"] = Counter(work.bytes, Counter::kIsIterationInvariantRate);
  if (work.flops > 0) state.counters["FLOP"] = Counter(work.flops, Counter::kIsIterationInvariantRate);
  if (work.nodes > 0)
    state.counters["node"] = Counter(work.nodes, Counter::kIsIterationInvariantRate | Counter::kInvert);
  for (const auto& [name, value] : work.counters) state.counters[name] = value;
  state.SetLabel(work.label);
}

Work prepareCall(Call given) {
  struct Held {
    Call call;
    NDArray output;
    graph::Context context;
  };
  const auto held = std::make_shared<Held>(Held{std::move(given), {}, graph::Context(1)});
  auto& [call, output, context] = *held;
  const ops::DeclarableOp op(ops::opNamed(call.op));
  double bytes = 0;
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    context.setInputArray(i, &call.inputs[i]);
    bytes += static_cast<double>(call.inputs[i].desc().bytes());
  }
  context.setArguments(call.args);
  op.execute(&context);
  output = call.outputOrder == 0 ? context.outputArray(0) : context.outputArray(0).dup(call.outputOrder);
  context.setOutputArray(0, &output);
  op.execute(&context);
  return {[op, held] { op.execute(&held->context); }, std::string(context.kernelName()),
          call.flops > 0 ? 0 : bytes + static_cast<double>(output.desc().bytes()), call.flops};
}

}  // namespace

void addWork(const std::string& name, std::function<Work()> prepare) {
  const auto body = [name, prepare = std::move(prepare)](benchmark::State& state) {
    // The library calls a case several times in a row, as it looks for an iteration count.
    static std::string preparedName;
    static Work prepared;
    if (preparedName != name) {
      prepared = {};
      prepared = prepare();
      preparedName = name;
    }
    measure(state, prepared);
  };
  benchmark::RegisterBenchmark(name, body)->UseRealTime();
}

void addCall(const std::string& name, std::function<Call()> make) {
  addWork(name, [make = std::move(make)] { return prepareCall(make()); });
}

NDArray random(const Shape& shape, DataType type, double low, double high) {
  std::minstd_rand engine(elementCount(shape));
  NDArray values = NDArray::allocate({DataType::DOUBLE, shape});
  std::generate_n(values.bufferAsT<double>(), values.lengthOf(),
                  [&] { return low + (high - low) * static_cast<double>(engine()) * 0x1p-31; });
  return values.cast(type);
}

int64_t largestCacheBytes() {
  int64_t largest = 0;
  for (const auto& cache : benchmark::CPUInfo::Get().caches) largest = std::max<int64_t>(largest, cache.size);
  return largest;
}

}  // namespace sd::bench
