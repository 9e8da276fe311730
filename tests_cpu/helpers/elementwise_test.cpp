#include <cmath>

#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/registry.h"
#include "ops/declarable/unary.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;
constexpr double kTolerance = 1e-6;
constexpr std::string_view kFast = "cpu/elementwise";

TEST(PairwiseKernels, MatchForEveryKindOfBroadcast) {
  const std::pair<Shape, Shape> cases[] = {{{}, {}},
                                           {{16}, {16}},
                                           {{37}, {}},
                                           {{1}, {37}},
                                           {{5, 19}, {19}},
                                           {{5, 1}, {5, 19}},
                                           {{5, 1}, {1, 19}},
                                           {{2, 18, 3, 5}, {18, 1, 1}},
                                           {{20011}, {20011}},
                                           {{3, 7001}, {3, 1}},
                                           {{4, 70, 67}, {4, 1, 67}}};
  for (const auto& [x, y] : cases) {
    expectKernelsMatchReference(ops::subtract::kDef, {random(x), random(y)}, {}, 0, kFast);
  }
}

TEST(PairwiseKernels, MatchOnSpecialValues) {
  const NDArray x = array({9}, {NAN, INFINITY, -INFINITY, 0, 1, -1, 2, 3, -0.5});
  for (const char* name :
       {"add", "subtract", "multiply", "divide", "Pow", "maximum", "minimum", "prelu", "equals", "fmod", "floormod",
        "tf_atan2", "not_equals", "less", "less_equal", "greater", "greater_equal"}) {
    for (const NDArray& values : {x, x.cast(DOUBLE)}) {
      expectKernelsMatchReference(ops::opNamed(name), {values, values.reshape({9, 1})}, {}, kTolerance, kFast);
    }
  }
}

TEST(PairwiseKernels, RaiseToAnyPowerAndKeepWholeResultsWhole) {
  expectKernelsMatchReference(ops::Pow::kDef, {random({999}, FLOAT32, 0, 50), random({999}, FLOAT32, -30, 30)}, {},
                              2e-7, kFast);
  EXPECT_ARRAY_NEAR(evaluate(ops::Pow::kDef, {array({}, {1.00001F}), array({}, {5e5})}),
                    array({}, {static_cast<float>(std::pow(double{1.00001F}, 5e5))}), 2e-7);
  const NDArray bases = NDArrayFactory::create<float>('c', {21, 1}).linspace(-10);
  expectKernelsMatchReference(ops::Pow::kDef, {bases, array({6}, {0, 1, 4, 5, 6, 7})}, {}, 0, kFast);
}

TEST(PairwiseKernels, DivideWithRemaindersExactly) {
  for (const char* name : {"divide", "fmod", "floormod"}) {
    for (const DataType type : {FLOAT32, DOUBLE, INT32, INT64}) {
      const NDArray edges = array({9}, {0, 1, -1, 7, -3, 0.1F, 3e7, -1e30, 1e30}).cast(type);
      expectKernelsMatchReference(ops::opNamed(name), {edges, edges.reshape({9, 1})}, {}, 0, kFast);
      expectKernelsMatchReference(ops::opNamed(name), {random({999}, type, -1e4, 1e4), random({999}, type)}, {}, 0,
                                  kFast);
    }
  }
  for (const auto& [type, tolerance] : {std::pair{FLOAT32, kTolerance}, {DOUBLE, 1e-15}}) {
    expectKernelsMatchReference(ops::tf_atan2::kDef, {random({99}, type), random({99}, type)}, {}, tolerance, kFast);
  }
}

TEST(PairwiseKernels, ReadRowsWithGaps) {
  for (const DataType type : {FLOAT32, DOUBLE}) {
    const NDArray x = random({3, 3300}, type);
    for (const int64_t step : {2, 3}) {
      const NDArray gaps = x.slice(1, 0, 1100 * step, step);
      expectKernelsMatchReference(ops::subtract::kDef, {gaps, gaps.slice(0, 1, 2)}, {}, 0, kFast);
      expectKernelsMatchReference(ops::isnan::kDef, {gaps}, {}, 0, kFast);
    }
  }
}

TEST(PairwiseKernels, MatchForOtherTypes) {
  for (const DataType type : {FLOAT32, DOUBLE, INT32, INT64, UINT32}) {
    for (const char* name : {"add", "subtract", "multiply", "equals"}) {
      expectKernelsMatchReference(ops::opNamed(name), {random({9, 37}, type), random({37}, type)}, {}, 0, kFast);
    }
    expectKernelsMatchReference(ops::select::kDef, {random({3, 37}, BOOL), random({37}, type), random({}, type)}, {}, 0,
                                kFast);
    expectKernelsMatchReference(ops::select::kDef, {random({9, 1}, BOOL), random({9, 37}, type), random({37}, type)});
  }
  for (const char* name : {"boolean_and", "boolean_or", "boolean_xor"}) {
    expectKernelsMatchReference(ops::opNamed(name), {random({3, 70}, BOOL), random({70}, BOOL)}, {}, 0, kFast);
  }
}

TEST(PairwiseKernels, WrapShortIntegers) {
  for (const DataType type : {UINT8, INT8, UINT16, INT16}) {
    const NDArray x = random({3, 70}, INT32, -400, 400).cast(type);
    for (const char* name : {"add", "subtract", "multiply", "divide", "floormod", "maximum", "minimum", "less"}) {
      expectKernelsMatchReference(ops::opNamed(name), {x, random({70}, INT32, -3, 3).cast(type)}, {}, 0, kFast);
    }
    for (const char* name : {"abs", "reduce_sum", "reduce_max", "argmin"}) {
      expectKernelsMatchReference(ops::opNamed(name), {x}, {.iArgs = {1}}, 0, "cpu/");
    }
    expectKernelsMatchReference(ops::cast::kDef, {x}, {.iArgs = {static_cast<int64_t>(INT64)}}, 0, kFast);
  }
}

TEST(PairwiseKernels, CombineBitsAndSelectBools) {
  for (const char* name : {"bitwise_and", "bitwise_or", "bitwise_xor"}) {
    for (const DataType type : {INT32, INT64}) {
      expectKernelsMatchReference(ops::opNamed(name), {random({3, 37}, type), random({37}, type)}, {}, 0, kFast);
    }
  }
  expectKernelsMatchReference(ops::select::kDef, {random({3, 70}, BOOL), random({70}, BOOL), random({}, BOOL)}, {}, 0,
                              kFast);
}

TEST(UnaryKernels, TrigonometryHoldsInsideAndOutsideItsDomains) {
  const NDArray edges = array({12}, {NAN, INFINITY, -INFINITY, 0, 1, -1, 0.9999, 1e-5, 88.5, -100, 1e6, -1e30});
  for (const char* name : {"tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "isinf",
                           "isfinite", "log1p", "expm1"}) {
    for (const NDArray& x : {edges, random({70}), random({70}, FLOAT32, -30, 30)}) {
      expectKernelsMatchReference(ops::opNamed(name), {x}, {}, 2e-6, kFast);
      expectKernelsMatchReference(ops::opNamed(name), {x.cast(DOUBLE)}, {}, 4e-15, kFast);
    }
  }
}

TEST(QuantizingKernels, TakeOneScaleOrOnePerChannel) {
  for (const DataType type : {UINT8, INT8}) {
    for (const Shape& shape : {Shape{}, Shape{19}}) {
      const NDArray scale = random(shape, FLOAT32, 0.003, 0.02);
      const NDArray zero = random(shape, type, 0, 1);
      expectKernelsMatchReference(ops::opNamed("quantize_linear"), {random({2, 19, 3, 7}), scale, zero}, {}, 0,
                                  "cpu/quantize");
      expectKernelsMatchReference(ops::opNamed("dequantize_linear"), {random({2, 19, 21}, type), scale}, {}, kTolerance,
                                  "cpu/quantize");
    }
  }
}

TEST(PairwiseKernels, CompareEveryOrderedType) {
  for (const DataType type : {HALF, BFLOAT16, DOUBLE, INT32, INT64}) {
    NDArray x = random({37}, type);
    x.p(3, NAN);
    for (const char* name : {"maximum", "minimum", "not_equals", "less", "less_equal", "greater", "greater_equal"}) {
      expectKernelsMatchReference(ops::opNamed(name), {x, x.reshape({37, 1})}, {}, 0, kFast);
    }
    if (isFloating(type)) expectKernelsMatchReference(ops::divide::kDef, {x, x.reshape({37, 1})}, {}, 0, kFast);
  }
}

TEST(UnaryKernels, MatchOnOtherTypes) {
  expectKernelsMatchReference(ops::bool_not::kDef, {random({3, 70}, BOOL)}, {}, 0, kFast);
  expectKernelsMatchReference(ops::sigmoid::kDef, {random({3, 37}, HALF)}, {}, 0x1p-11, kFast);
  for (const char* name : {"neg", "abs", "square", "sign", "relu", "relu6"}) {
    for (const DataType type : {INT32, INT64}) {
      expectKernelsMatchReference(ops::opNamed(name), {random({3, 37}, type)}, {}, 0, kFast);
    }
  }
}

TEST(UnaryKernels, MatchOverTheirRange) {
  for (const char* name : {"neg",      "abs",          "square",     "floor",    "ceil",      "round",   "sqrt",
                           "rsqrt",    "Reciprocal",   "exp",        "log",      "erf",       "sin",     "cos",
                           "softplus", "elu",          "relu",       "relu6",    "lrelu",     "sigmoid", "tanh",
                           "swish",    "hard_sigmoid", "hard_swish", "gelu_erf", "gelu_tanh", "sign",    "isnan"}) {
    const ops::OpDef& op = ops::opNamed(name);
    expectKernelsMatchReference(op, {random({3, 5, 21}, FLOAT32, -10, 10)}, {}, kTolerance, kFast);
    const NDArray edges = array({12}, {NAN, 0, 0.5, 1.5, -2.5, 1e-20, 80, -80, 1e5, -1e5, 1e9, INFINITY});
    expectKernelsMatchReference(op, {edges}, {}, kTolerance);
    for (const NDArray& x : {random({999}, DOUBLE, -10, 10), edges.cast(DOUBLE)}) {
      expectKernelsMatchReference(op, {x}, {}, 4e-15, kFast);
    }
  }
  expectKernelsMatchReference(ops::tanh::kDef, {random({9001})}, {}, kTolerance);
}

TEST(ClipKernels, TakeLimitsFromArgumentsOrInputs) {
  const NDArray x = random({5, 19});
  const NDArray limit = array({1}, {0.25});
  for (const auto& inputs : {std::vector{x}, {x, limit}, {x, absent(), limit}, {x, array({}, {0.75}), limit}}) {
    expectKernelsMatchReference(ops::clipbyvalue::kDef, inputs, {.tArgs = {-0.5, 0.5}}, 0, kFast);
  }
  for (const DataType type : {DOUBLE, INT32, INT64}) {
    expectKernelsMatchReference(ops::clipbyvalue::kDef, {random({37}, type)}, {.tArgs = {0.1}}, 0, kFast);
    expectKernelsMatchReference(ops::clipbyvalue::kDef, {random({37}, type), absent(), random({}, type)}, {}, 0, kFast);
  }
}

TEST(CastKernels, Match) {
  const auto to = [](DataType type) { return ops::OpArgs{.iArgs = {static_cast<int64_t>(type)}}; };
  const NDArray edges = array({22}, {NAN,       INFINITY,
                                     -INFINITY, 65519,
                                     65520,     2049,
                                     2051,      1e-7,
                                     0,         -0.9,
                                     255.5,     256,
                                     -129,      257,
                                     259,       0x1p31,
                                     -0x1p31,   3e9,
                                     0x1p63,    -1e19,
                                     3.4e38,    std::bit_cast<float>(0x7fffffff)});
  for (const DataType type : {HALF, BFLOAT16, DOUBLE, BOOL, UINT8, INT8, INT16, INT32, INT64}) {
    for (const NDArray& x : {edges, random({3, 37}, FLOAT32, -200, 200)}) {
      expectKernelsMatchReference(ops::cast::kDef, {x}, to(type), 0, kFast);
      expectKernelsMatchReference(ops::cast::kDef, {x.cast(type)}, to(FLOAT32), 0, kFast);
    }
  }
  expectKernelsMatchReference(ops::cast::kDef, {array<double>({3}, {1e300, -1e39, 0.1})}, to(FLOAT32));
  for (const auto& [from, type] : {std::pair{INT32, INT64},
                                   {INT64, INT32},
                                   {INT64, BOOL},
                                   {BOOL, INT64},
                                   {BOOL, INT32},
                                   {INT32, BOOL},
                                   {UINT8, BOOL},
                                   {DOUBLE, BOOL},
                                   {DOUBLE, INT32},
                                   {DOUBLE, INT64},
                                   {INT32, DOUBLE},
                                   {DOUBLE, HALF},
                                   {INT32, HALF},
                                   {INT64, DOUBLE}}) {
    expectKernelsMatchReference(ops::cast::kDef, {edges.cast(from)}, to(type), 0, kFast);
  }
}

TEST(BatchNormKernels, MatchOnEveryAxis) {
  for (const int64_t axis : {0, 1, -1}) {
    const NDArray x = random({2, 19, 3, 18});
    const Shape shape{x.sizeAt(axis)};
    const NDArray variance = random(shape, FLOAT32, 0.5, 2);
    expectKernelsMatchReference(ops::batchnorm::kDef, {x, random(shape), variance, random(shape), random(shape)},
                                ops::BatchNormArgs{.axes = {axis}}.encode(), kTolerance, "cpu/batchnorm");
    expectKernelsMatchReference(ops::batchnorm::kDef, {x, random(shape), variance, random(shape)},
                                ops::BatchNormArgs{.hasGamma = false, .axes = {axis}}.encode(), kTolerance);
    expectKernelsMatchReference(ops::batchnorm::kDef, {x.cast(DOUBLE), random(shape, DOUBLE), variance.cast(DOUBLE)},
                                ops::BatchNormArgs{.hasGamma = false, .hasBeta = false, .axes = {axis}}.encode(), 1e-14,
                                "cpu/batchnorm");
  }
}

}  // namespace
}  // namespace sd::test
