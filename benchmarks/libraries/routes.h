#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cases.h"

namespace sd::bench {

/// One way in which a library computes a case. A library is credited with its fastest.
struct Route {
  std::string name;
  std::function<void()> run;
  /// Untimed: brings the result from the library's own layout into the output array.
  std::function<void()> collect = [] {};
};

/// The arrays outlive the routes.
struct Workload {
  const Case& item;
  std::vector<NDArray> inputs;
  NDArray output;
  int threads;
};

std::vector<Route> spindleRoutes(Workload& load);
std::vector<Route> openblasRoutes(Workload& load);
std::vector<Route> onednnRoutes(Workload& load);
std::vector<Route> gemmlowpRoutes(Workload& load);

/// A product with its result in row-major order, as the BLAS interfaces want it: an f-order result swaps the operands.
struct RowMajorProduct {
  struct Operand {
    float* data;
    bool transposed;
    int64_t leading;
  };
  int64_t m, k, n;
  Operand a, b;
  float* c;

  explicit RowMajorProduct(const Workload& load) : c(load.output.bufferAsT<float>()) {
    const auto& p = std::get<Product>(load.item.work);
    const bool swap = p.orders[2] == 'f';
    m = swap ? p.n : p.m;
    k = p.k;
    n = swap ? p.m : p.n;
    const auto operand = [&](size_t i, int64_t rows, int64_t columns) {
      const bool transposed = p.orders[i] != p.orders[2];
      return Operand{load.inputs[i].bufferAsT<float>(), transposed, transposed ? rows : columns};
    };
    a = operand(swap ? 1 : 0, m, k);
    b = operand(swap ? 0 : 1, k, n);
  }
};

}  // namespace sd::bench
