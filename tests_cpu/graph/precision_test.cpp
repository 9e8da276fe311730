#include <cmath>

#include "graph/quantize.h"
#include "graph/test_graph.h"

namespace sd::test {
namespace {

using graph::LayerPrecision;
using graph::NamedArrays;

double relativeError(const NDArray& actual, const NDArray& expected) {
  double differences = 0;
  double sizes = 0;
  for (int64_t i = 0; i < expected.lengthOf(); ++i) {
    differences += std::pow(actual.e<double>(i) - expected.e<double>(i), 2);
    sizes += std::pow(expected.e<double>(i), 2);
  }
  return std::sqrt(differences / sizes);
}

NDArray resultOf(const Model& model, const NamedArrays& inputs) { return model.run(inputs).begin()->second; }

// A stem, a residual block and a classifier.
TestGraph network(bool fixed = false) {
  TestGraph g;
  ValueId x = g.add<ops::relu>({g.conv(g.input({2, 3, 8, 8}, fixed), 3, 32, 3, 1)});
  x = g.add<ops::add>({x, g.conv(g.add<ops::relu>({g.conv(x, 32, 32, 3, 1)}), 32, 32)});
  x = g.add<ops::reduce_mean>({g.add<ops::relu>({x})}, {.iArgs = {2, 3}});
  g.addOutput(g.add<ops::add>({g.add<ops::matmul>({x, g.weights({32, 10})}), g.weights({10})}, {}, "y"));
  return g;
}

std::vector<NamedArrays> samples(size_t count) {
  std::vector<NamedArrays> drawn(count);
  for (NamedArrays& sample : drawn) sample["x0"] = random({2, 3, 8, 8});
  return drawn;
}

const ModelOptions kBf16{.kernels = {.precision = Precision::BF16}};

TEST(Bf16, StaysCloseToF32AndKeepsHalvesBetweenLayers) {
  const TestGraph g = network(/*fixed=*/true);
  const Model model(g, kBf16);
  const double error = relativeError(resultOf(model, g.feed), resultOf(Model(g), g.feed));
  if (model.precision() != Precision::BF16) {
    EXPECT_EQ(error, 0);
    return;
  }
  EXPECT_GT(error, 1e-5);
  EXPECT_LT(error, 1e-2);
  const std::vector<graph::StepSummary> steps = model.describe(g.feed).steps;
  EXPECT_EQ(steps[1].kernel, "cpu/bf16-winograd");
  EXPECT_EQ(steps[1].outputs[0].dtype, DataType::BFLOAT16);
  EXPECT_EQ(steps[2].kernel, "cpu/bf16-layer");
  ModelOptions single = kBf16;
  single.kernels.threads = 1;
  EXPECT_ARRAY_EQ(resultOf(Model(g, single), g.feed), resultOf(model, g.feed));
}

TEST(Bf16, AttentionStaysCloseToF32) {
  for (const char order : {'c', 'f'}) {
    TestGraph g;
    const ValueId keys = g.input(random({21, 75}).dup(order));
    const ValueId values = g.input(random({75, 70}).dup(order));
    g.addOutput(g.add<ops::attention>({g.input({2, 37, 21}), keys, values, g.input({2, 1, 75})}, {.tArgs = {0.5}}));
    const Model model(g, kBf16);
    const double error = relativeError(resultOf(model, g.feed), resultOf(Model(g), g.feed));
    EXPECT_EQ(error > 1e-5, model.precision() == Precision::BF16);
    EXPECT_LT(error, 1e-2);
  }
}

TEST(Bf16, StaysInF32WithoutTheInstructions) {
  const TestGraph g = network();
  const Model model(g, {.kernels = {.isa = Isa::Scalar, .precision = Precision::BF16}});
  EXPECT_EQ(model.precision(), Precision::F32);
  EXPECT_ARRAY_EQ(resultOf(model, g.feed), resultOf(Model(g, {.kernels = {.isa = Isa::Scalar}}), g.feed));
}

int64_t countOf(const graph::QuantizeResult& result, LayerPrecision precision) {
  return std::ranges::count(result.layers, precision, &graph::QuantizedLayer::precision);
}

TEST(Quantize, KeepsWithinTheErrorOnSamplesThatItHasNotSeen) {
  const TestGraph g = network();
  const std::vector<NamedArrays> given = samples(8);
  const NDArray expected = resultOf(Model(g), g.feed);
  const graph::QuantizeResult loose = graph::quantize(g, given, {.maxError = 0.1});
  EXPECT_EQ(countOf(loose, LayerPrecision::Int8), 4);
  EXPECT_LT(relativeError(resultOf(Model(loose.graph), g.feed), expected), 0.03);

  const graph::QuantizeResult tight = graph::quantize(g, given, {.maxError = loose.error / 2});
  EXPECT_LT(countOf(tight, LayerPrecision::Int8), 4);
  EXPECT_LE(tight.error, loose.error / 2);

  const graph::QuantizeResult exact = graph::quantize(g, given, {.maxError = 0});
  EXPECT_EQ(countOf(exact, LayerPrecision::F32), 4);
  EXPECT_ARRAY_EQ(resultOf(Model(exact.graph), g.feed), expected);
}

TEST(Quantize, LeavesTheSensitiveLayerInAHigherPrecision) {
  TestGraph g;
  // One huge input that the first layer ignores takes nearly all of a row's levels.
  NDArray first = random({32, 32});
  first.slice(0, 0, 1).assign(NDArrayFactory::scalar(0.0F));
  const ValueId hidden = g.add<ops::matmul>({g.input({4, 32}), g.addConstant(first)}, {}, "first");
  g.addOutput(g.add<ops::matmul>({hidden, g.weights({32, 32})}, {}, "second"));
  std::vector<NamedArrays> given(4);
  for (NamedArrays& sample : given) {
    (sample["x0"] = random({4, 32})).slice(1, 0, 1).assign(NDArrayFactory::scalar(100.0F));
  }
  const graph::QuantizeResult result = graph::quantize(g, given);
  EXPECT_NE(result.layers[0].precision, LayerPrecision::Int8);
  EXPECT_EQ(result.layers[1].precision, LayerPrecision::Int8);
  EXPECT_GT(result.layers[0].sensitivity, 10 * result.layers[1].sensitivity);
}

TEST(Quantize, ARowDoesNotDependOnTheRestOfItsBatch) {
  const TestGraph g = network();
  const Model model(graph::quantize(g, samples(4), {.maxError = 0.1}).graph);
  NDArray batch = random({3, 3, 8, 8});
  batch.slice(0, 1, 3).assign(random({2, 3, 8, 8}, DataType::FLOAT32, -50, 50));
  EXPECT_ARRAY_EQ(resultOf(model, {{"x0", batch}}).slice(0, 0, 1), resultOf(model, {{"x0", batch.slice(0, 0, 1)}}));
}

TEST(Quantize, NamesWhatIsWrongAndCanBeCancelled) {
  const TestGraph g = network();
  std::vector<NamedArrays> given = samples(3);
  EXPECT_FAILS(graph::quantize(g, std::span(given).first(1)), "two samples at least");
  EXPECT_FAILS(graph::quantize(g, given, {.maxError = NAN}), "must be 0 or more");
  CancellationToken token;
  const auto cancel = [&](std::string_view, int64_t, int64_t) { token.cancel(); };
  EXPECT_FAILS(graph::quantize(g, given, {.progress = cancel, .cancellation = &token}), "cancelled");
  given[2]["x0"] = random({2, 4, 8, 8});
  EXPECT_FAILS(graph::quantize(g, given), "sample 3");
}

}  // namespace
}  // namespace sd::test
