#include "ops/declarable/random.h"

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

TensorTypes infer(const OpCall& call) {
  const DataType type = call.has(1) ? call.input(1).dtype : call.args.d(0, DataType::FLOAT32);
  if (!isFloating(type)) throw badType("random numbers are floats, not {}", type);
  checkInputIs(call, kRandomKeyInput, {DataType::INT64, {}}, "the key");
  return {{type, call.integers(0)}};
}

// The inverse of the distribution function, by Newton's method. Unlike rejection, it takes one draw for each value.
double truncatedNormalAt(double fraction) {
  const double target = (2 * fraction + 0x1p-24 - 1) * RandomArgs::kTruncatedShare;
  double x = 0;
  for (int i = 0; i < 8; ++i) x -= (std::erf(x) - target) / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x));
  return std::numbers::sqrt2 * x;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const RandomArgs args = RandomArgs::from(call);
  const DataType type = arrays.outputs[0].dataType();
  // No more bits than the type holds, so that nothing rounds up to 1.
  const int digits = type == DataType::DOUBLE ? 53 : type == DataType::FLOAT32 ? 24 : type == DataType::HALF ? 11 : 8;
  std::vector<double> values(arrays.outputs[0].lengthOf());
  uint64_t counter = call.has(kRandomKeyInput) ? arrays.inputs[kRandomKeyInput].e<int64_t>(0) : args.key();
  for (double& value : values) {
    const uint64_t bits = randomBits(counter);
    counter += kRandomStep;
    const auto fraction = [&](int skipped, int count) {
      return std::ldexp(static_cast<double>(bits << skipped >> (64 - count)), -count);
    };
    switch (args.kind) {
      case RandomArgs::Kind::Uniform: value = fraction(0, digits); break;
      case RandomArgs::Kind::Normal:
        // Box and Muller's transform.
        value = std::sqrt(-2 * std::log(1 - fraction(0, 24))) * std::cos(2 * std::numbers::pi * fraction(32, 24));
        break;
      case RandomArgs::Kind::TruncatedNormal: value = truncatedNormalAt(fraction(0, 24)); break;
      case RandomArgs::Kind::Bernoulli: value = fraction(0, 24) < static_cast<float>(args.chance) ? 1 : 0;
    }
    value = args.offset + args.scale * value;
  }
  storeValues(values, arrays.outputs[0]);
}

constexpr OpDef define(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .maxInputs = 3,
          .shapeInputs = 0b1,
          .infer = infer,
          .reference = reference,
          .isRandom = true};
}

}  // namespace

uint64_t randomBits(uint64_t counter) {
  uint64_t x = (counter ^ (counter >> 30)) * kRandomFactors[0];
  x = (x ^ (x >> 27)) * kRandomFactors[1];
  return x ^ (x >> 31);
}

RandomArgs RandomArgs::from(const OpCall& call) {
  static constexpr const OpDef* kOps[] = {&randomuniform::kDef, &random_normal::kDef, &random_truncated_normal::kDef};
  RandomArgs args{static_cast<Kind>(std::ranges::find(kOps, &call.def) - kOps), call.args.t(0, 0), call.args.t(1, 1)};
  if (args.kind == Kind::Uniform) args.scale -= args.offset;
  if (args.kind == Kind::Bernoulli) args = {.kind = args.kind, .chance = call.args.t(0, 0.5)};
  if (!call.args.iArgs.empty()) args.seed = call.args.i(0);
  return args;
}

uint64_t RandomArgs::key() const {
  if (seed) return randomBits(static_cast<uint64_t>(*seed) + kRandomStep);
  static std::atomic<uint64_t> runs{uint64_t{std::random_device()()} << 32 | std::random_device()()};
  return randomBits(runs++);
}

const OpDef randomuniform::kDef =
    define("randomuniform", "shape, like?, key?: uniform random floats. T: low = 0, high = 1. I: seed?. D: type");
const OpDef random_normal::kDef =
    define("random_normal", "shape, like?, key?: normal random floats. T: mean = 0, deviation = 1. I: seed?. D: type");

const OpDef random_truncated_normal::kDef =
    define("random_truncated_normal",
           "shape, like?, key?: normal floats within two deviations. T: mean = 0, deviation = 1. I: seed. D: type");
const OpDef random_bernoulli::kDef =
    define("random_bernoulli", "shape, like?, key?: random ones and zeros. T: chance = 0.5. I: seed. D: type");

}  // namespace sd::ops
