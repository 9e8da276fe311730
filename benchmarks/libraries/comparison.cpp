#include "comparison.h"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <deque>

#include "blas/ceilings.h"

namespace sd::bench {
namespace {

constexpr double kMaxError = 1e-4;

double relativeError(std::span<const float> actual, std::span<const float> expected) {
  double difference = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    difference += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(difference / size);
}

}  // namespace

bool compare(const std::vector<Case>& cases, const Settings& settings) {
  std::fflush(stdout);
  std::deque<Contestant> field;
  field.emplace_back("Spindle", spindleRoutes, cases, settings);
  if (std::holds_alternative<Product>(cases[0].work)) field.emplace_back("OpenBLAS", openblasRoutes, cases, settings);
  field.emplace_back("oneDNN", onednnRoutes, cases, settings);
  const bool quantized = std::holds_alternative<QuantizedProduct>(cases[0].work);
#ifdef SPINDLE_HAS_GEMMLOWP
  if (quantized) field.emplace_back("gemmlowp", gemmlowpRoutes, cases, settings);
#endif

  double peak = 0;
  for (int round = 0; round < settings.rounds; ++round) {
    peak = std::max(peak, blas::measureFmaPeak(bestIsa(), settings.threads));
  }
  std::printf("\n%d threads, FMA peak %.0f GFLOP/s; microseconds and share of the peak\n%-46s", settings.threads,
              peak / 1e9, "case");
  for (const Contestant& contestant : field) std::printf(" %16s", contestant.name().c_str());
  std::printf("    lead  routes\n");

  bool agree = true;
  double logSum = 0;
  std::pair<double, std::string> worst{HUGE_VAL, ""};
  for (size_t index = 0; index < cases.size(); ++index) {
    const Case& item = cases[index];
    std::vector<std::vector<double>> times(field.size());
    std::string notes;
    for (int round = 0; round < settings.rounds; ++round) {
      for (size_t i = 0; i < field.size(); ++i) {
        const Contestant::Turn turn = field[i].takeTurn(index);
        times[i].push_back(turn.seconds);
        if (round == 0) notes += " " + turn.route;
      }
    }
    std::printf("%-46s", item.name.c_str());
    double lead = HUGE_VAL;
    for (size_t i = 0; i < field.size(); ++i) {
      const double seconds = median(times[i]);
      std::printf(" %11.3f %3.0f%%", seconds * 1e6, 100 * item.flops / seconds / peak);
      if (i == 0) continue;
      lead = std::min(lead, seconds / median(times[0]));
      const std::span<const float> theirs = field[i].output().first(item.outputs);
      const double error = quantized ? 0 : relativeError(field[0].output(), theirs);
      if (quantized ? std::memcmp(field[0].output().data(), theirs.data(), theirs.size_bytes()) == 0
                    : error <= kMaxError)
        continue;
      notes += formatText(" DIFFERS from {}{}", field[i].name(), quantized ? "" : formatText(" by {}", error));
      agree = false;
    }
    std::printf(" %6.2fx %s\n", lead, notes.c_str());
    logSum += std::log(lead);
    worst = std::min(worst, {lead, item.name});
  }
  std::printf("Lead over the faster library in %zu cases: geometric mean %.3fx, minimum %.3fx (%s)\n", cases.size(),
              std::exp(logSum / cases.size()), worst.first, worst.second.c_str());
  return agree;
}

}  // namespace sd::bench
