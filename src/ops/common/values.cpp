#include "ops/common/values.h"

#include <algorithm>
#include <cmath>

namespace sd::ops {

void softmaxRow(std::span<double> row, bool logarithm) {
  const double largest = *std::ranges::max_element(row);
  double sum = 0;
  for (const double x : row) sum += std::exp(x - largest);
  for (double& x : row) x = logarithm ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
}

}  // namespace sd::ops
