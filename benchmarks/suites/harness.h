#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ops/declarable/op_def.h"

namespace sd::bench {

enum class Suite { Light, Full };

/// A case that is ready to be timed.
struct Work {
  std::function<void()> run;
  /// Usually the kernel's name.
  std::string label;
  /// Of one run. Those that are not 0 are reported per second.
  double bytes = 0;
  double flops = 0;
  /// If not 0, the time per node is reported too.
  double nodes = 0;
  /// Reported as they are.
  std::map<std::string, double> counters;
};

/// `prepare` runs only if the case is chosen, and outside the timing.
void addWork(const std::string& name, std::function<Work()> prepare);

/// An eager call into an output that the caller owns.
struct Call {
  std::string op;
  std::vector<NDArray> inputs;
  ops::OpArgs args;
  /// 'c' or 'f', or 0 for the layout that the op prefers.
  char outputOrder = 0;
  double flops = 0;
};
void addCall(const std::string& name, std::function<Call()> make);

/// Uniform in [low, high), and the same in every process.
NDArray random(const Shape& shape, DataType type = DataType::FLOAT32, double low = -1, double high = 1);

/// The size of the last cache.
int64_t largestCacheBytes();

// Each file adds its own cases.
void addArrayCases(Suite suite);
void addLayerCases(Suite suite);
void addOverheadCases();
void addConvolutionSweep();

}  // namespace sd::bench
