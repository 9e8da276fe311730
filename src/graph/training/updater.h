#pragma once

#include "graph/trainer.h"
#include "ops/declarable/kernel.h"

namespace sd::graph {

/// Throws for a setting that is out of range.
void checkOptimizer(const Optimizer& optimizer);

/// Changes variables in place, and keeps the optimiser's moments.
class Updater {
 public:
  /// It shares both arrays, which are dense in c order.
  void add(const std::string& name, const NDArray& variable, const NDArray& gradient, const Optimizer& optimizer,
           const ops::KernelOptions& options);
  /// `number` counts from 1. Throws before any change if a gradient is not finite.
  void step(const Optimizer& optimizer, int64_t number, const ops::KernelOptions& options);
  const std::vector<NDArray>& moments(size_t variable) const { return entries_[variable].moments; }

 private:
  struct Entry {
    std::string name;
    NDArray variable;
    NDArray gradient;
    std::vector<NDArray> moments;
    ops::Kernel kernel;
  };

  double checkedNorm(const ops::KernelOptions& options) const;

  std::vector<Entry> entries_;
  NDArray scratch_;
};

}  // namespace sd::graph
