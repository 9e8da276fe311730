#include <cmath>
#include <numeric>

#include "blas/words/kernel.h"
#include "graph/quantize/layers.h"
#include "graph/stopwatch.h"

namespace sd::graph {
namespace {

using enum LayerPrecision;
using Precisions = std::vector<LayerPrecision>;
using Samples = std::vector<const NamedArrays*>;

// Sensitivities only rank the layers, and each takes a model of its own.
constexpr size_t kMostSensitivitySamples = 4;
// bf16 keeps 8 bits of each value where int8 keeps them of the largest. Its squared errors are about this much smaller.
constexpr double kBf16ErrorShare = 1.0 / 30;

// Compares a graph's outputs on some samples with the original's.
class Judge {
 public:
  Judge(const Model& original, Samples samples, const QuantizeOptions& options)
      : samples_(std::move(samples)), options_(options) {
    for (const NamedArrays* sample : samples_) expected_.push_back(original.run(*sample));
  }

  // That of the worst output; infinite if a shape or the place of a NaN differs.
  double errorOf(const Graph& graph) const {
    const Model model(graph, {options_.kernels});
    std::map<std::string, std::pair<double, double>> squares;
    for (size_t i = 0; i < samples_.size(); ++i) {
      for (const auto& [name, actual] : model.run(*samples_[i], {.cancellation = options_.cancellation})) {
        compare(actual, expected_[i].at(name), squares[name].first, squares[name].second);
      }
    }
    double worst = 0;
    for (const auto& [name, sums] : squares) {
      if (sums.first != 0)
        worst = std::max(worst, std::isnan(sums.first) ? INFINITY : std::sqrt(sums.first / sums.second));
    }
    return worst;
  }

 private:
  static void compare(const NDArray& actual, const NDArray& expected, double& differences, double& sizes) {
    if (isObject(expected.dataType()))
      throw unsupported("outputs of type {} have no error to measure", expected.dataType());
    if (actual.shape() != expected.shape()) {
      differences = INFINITY;
      return;
    }
    const std::vector<double> ours = actual.toVector<double>();
    const std::vector<double> theirs = expected.toVector<double>();
    if (!isFloating(expected.dataType())) {
      const double unequal =
          std::inner_product(ours.begin(), ours.end(), theirs.begin(), 0.0, std::plus(), std::not_equal_to());
      // As squares, so that the root of their ratio is the share that differs.
      differences = std::pow(std::sqrt(differences) + unequal, 2);
      sizes = std::pow(std::sqrt(sizes) + static_cast<double>(ours.size()), 2);
      return;
    }
    for (size_t i = 0; i < ours.size(); ++i) {
      if (std::isfinite(theirs[i])) sizes += theirs[i] * theirs[i];
      if (ours[i] != theirs[i] && !(std::isnan(ours[i]) && std::isnan(theirs[i])))
        differences += std::pow(ours[i] - theirs[i], 2);
    }
  }

  Samples samples_;
  const QuantizeOptions& options_;
  std::vector<NamedArrays> expected_;
};

// In multiply-adds at f32's rate. Estimated rather than timed, so that the same samples give the same file.
double costOf(const Layer& layer, LayerPrecision precision) {
  const ops::LayerProblem& p = layer.problem;
  const bool suitsWinograd =
      p.inChannels >= 8 && std::ranges::all_of(std::span(p.window).last(2), [](const auto& axis) {
        return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
      });
  const double rates[] = {4, suitsWinograd ? 3.0 : 2.0, suitsWinograd ? 2.0 : 1.0};
  // Moving a result counts too, or depthwise layers would seem free.
  const auto results = static_cast<double>(p.batch * p.outputPixels() * p.columns());
  return (static_cast<double>(p.flops()) / 2 / rates[static_cast<int>(precision)]) +
         results * (precision == Int8 ? 4 : 16);
}

// From the fastest on; the last is f32.
Precisions choicesFor(const Layer& layer, const QuantizeOptions& options) {
  Precisions choices;
  if (layer.problem.isMatmul ? ops::gainsFromBf16(layer.problem) : layer.ranges.has_value()) choices.push_back(Int8);
  if (blas::words::multipliesHalves(options.kernels.isa) && ops::gainsFromBf16(layer.problem)) {
    choices.push_back(Bf16);
  }
  choices.push_back(F32);
  return choices;
}

// Raises one layer's precision by one choice.
struct Step {
  size_t layer;
  LayerPrecision precision;
  /// The squared error that it removes, over the time that it adds.
  double worth;
};

std::vector<Step> rankSteps(std::span<const Layer> layers, const std::vector<Precisions>& choices,
                            const std::vector<double>& sensitivities) {
  std::vector<Step> steps;
  for (size_t i = 0; i < layers.size(); ++i) {
    double squared = sensitivities[i] * sensitivities[i];
    double worth = INFINITY;
    for (size_t k = 1; k < choices[i].size(); ++k, squared *= kBf16ErrorShare) {
      const double added = costOf(layers[i], choices[i][k]) - costOf(layers[i], choices[i][k - 1]);
      worth = std::min(worth, squared / std::max(added, 1.0));
      steps.push_back({i, choices[i][k], worth});
    }
  }
  std::ranges::stable_sort(steps, std::greater(), &Step::worth);
  return steps;
}

double speedUpOf(const Model& lowered, const Model& original, const NamedArrays& sample) {
  constexpr double kSeconds = 0.3;
  const Model* models[] = {&lowered, &original};
  double best[] = {INFINITY, INFINITY};
  const Stopwatch total;
  for (int round = 0; round < 2 || total.seconds() < kSeconds; ++round) {
    // A few in a row, so that each finds its own weights in the caches.
    for (int turn = 0; turn < 6; ++turn) {
      const Stopwatch stopwatch;
      models[turn / 3]->run(sample);
      best[turn / 3] = std::min(best[turn / 3], stopwatch.seconds());
    }
  }
  return best[1] / best[0];
}

}  // namespace

std::string_view toString(LayerPrecision precision) {
  return precision == Int8 ? "int8" : (precision == Bf16 ? "bf16" : "f32");
}

QuantizeResult quantize(const Graph& graph, std::span<const NamedArrays> samples, const QuantizeOptions& options) {
  if (samples.size() < 2)
    throw badArgument("quantizing needs two samples at least, to calibrate on and to judge by; there are {}",
                      samples.size());
  if (!(options.maxError >= 0)) throw badArgument("the largest error must be 0 or more, not {}", options.maxError);
  if (options.kernels.precision != Precision::F32) throw badArgument("quantizing chooses the precisions itself");
  const Model original(graph, {options.kernels});
  Samples seen;
  Samples unseen;
  for (size_t i = 0; i < samples.size(); ++i) {
    try {
      original.prepare(samples[i]);
    } catch (const Error& error) {
      throw error.within(formatText("sample {}", i + 1));
    }
    (i % 2 == 0 ? seen : unseen).push_back(&samples[i]);
  }
  const Graph folded = foldedForQuantizing(graph, options.kernels);
  const std::vector<Layer> layers = calibrate(folded, seen, options);

  seen.resize(std::min(seen.size(), kMostSensitivitySamples));
  const Judge probe(original, seen, options);
  std::vector<Precisions> choices;
  std::vector<double> sensitivities;
  for (size_t i = 0; i < layers.size(); ++i) {
    Precisions alone(layers.size(), F32);
    alone[i] = choices.emplace_back(choicesFor(layers[i], options))[0];
    sensitivities.push_back(alone[i] == F32 ? 0 : probe.errorOf(lowerLayers(folded, layers, alone)));
    reportStep(options, "measuring each layer", static_cast<int64_t>(i + 1), std::ssize(layers));
  }

  // The fewest steps that are enough. With all of them, every layer is in f32.
  const std::vector<Step> steps = rankSteps(layers, choices, sensitivities);
  const auto after = [&](size_t count) {
    Precisions precisions;
    for (const Precisions& own : choices) precisions.push_back(own[0]);
    for (const Step& step : std::span(steps).first(count)) precisions[step.layer] = step.precision;
    return precisions;
  };
  const Judge judge(original, unseen, options);
  const int64_t trials = 1 + std::bit_width(steps.size());
  QuantizeResult result{graph, 0, 1};
  size_t low = 0;
  size_t enough = steps.size();
  for (int64_t trial = 0; low < enough; ++trial) {
    const size_t count = trial == 0 ? 0 : (low + enough) / 2;
    Graph lowered = lowerLayers(folded, layers, after(count));
    const double error = judge.errorOf(lowered);
    if (error <= options.maxError) {
      result = {std::move(lowered), error, 1};
      enough = count;
    } else {
      low = count + 1;
    }
    reportStep(options, "choosing precisions", low < enough ? trial + 1 : trials, trials);
  }
  const Precisions precisions = after(enough);
  for (size_t i = 0; i < layers.size(); ++i)
    result.layers.push_back({layers[i].node->name, precisions[i], sensitivities[i]});
  if (enough < steps.size()) result.speedUp = speedUpOf(Model(result.graph, {options.kernels}), original, *unseen[0]);
  return result;
}

}  // namespace sd::graph
