#include <benchmark/benchmark.h>

#include <iostream>

#include "execution/cpu_features.h"
#include "execution/thread_pool.h"
#include "harness.h"

int main(int argc, char** argv) try {
  using namespace sd::bench;
  // A later flag overrides an earlier one, so this is only a default.
  char minimumTime[] = "--benchmark_min_time=0.1s";
  std::vector<char*> arguments{argv[0], minimumTime};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  auto count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());

  const std::string name = count == 2 ? arguments[1] : "";
  if (name == "conv") {
    addConvolutionSweep();
  } else if (name == "light" || name == "full") {
    const Suite suite = name == "light" ? Suite::Light : Suite::Full;
    addOverheadCases();
    addArrayCases(suite);
    addLayerCases(suite);
  } else {
    std::cerr << "usage: spindle_suites light|full|conv [--benchmark_...]; --help lists the flags\n";
    return 2;
  }
  benchmark::AddCustomContext("isa", std::string(toString(sd::bestIsa())));
  benchmark::AddCustomContext("threads", std::to_string(sd::ThreadPool::instance().size()));
  const size_t cases = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return cases > 0 ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << "spindle_suites: " << error.what() << '\n';
  return 1;
}
