#include <cmath>

#include "blas/cross/gemm.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class CrossGemmTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (blas::crossKernel(bestIsa()) == nullptr) GTEST_SKIP() << "needs AVX-512";
  }

  // The addend is added in place.
  static NDArray multiply(const NDArray& a, const NDArray& b, int threads = 1, blas::Epilogue<float> epilogue = {},
                          const NDArray& addend = absent()) {
    const int64_t rows = a.shape()[0];
    const int64_t depth = a.shape()[1];
    const int64_t columns = b.shape()[1];
    const blas::CrossGemm gemm(bestIsa(), rows, depth, columns, threads);
    NDArray packed = guarded(poisoned({DataType::FLOAT32, {gemm.packedElements()}}));
    auto* weights = packed.bufferAsT<float>();
    gemm.pack([&](int64_t panel) { gemm.panels().pack(panel, {b.bufferAsT<float>(), columns, 1}, depth, weights); },
              weights, threads);
    NDArray scratch = guarded(poisoned({DataType::UINT8, {gemm.scratchBytes()}}));
    const NDArray left = guarded(a);
    NDArray c = guarded(addend.isEmpty() ? poisoned({DataType::FLOAT32, {rows, columns}}) : addend);
    if (!addend.isEmpty()) {
      epilogue.addend = c.bufferAsT<float>();
      epilogue.addendRowStride = columns;
    }
    const blas::Product<float> product{left.bufferAsT<float>(), nullptr, depth,   nullptr, rows, depth,
                                       c.bufferAsT<float>(),    columns, epilogue};
    for (int64_t task = 0; task < gemm.tasks().tasks(); ++task) {
      gemm.runTask(task, product, weights, scratch.buffer(), task % gemm.tasks().tasksPerRowBlock() == 0);
    }
    return c;
  }

  static NDArray exactProduct(const NDArray& a, const NDArray& b) {
    return evaluate(ops::matmul::kDef, {a.cast(DataType::DOUBLE), b.cast(DataType::DOUBLE)});
  }

  static NDArray magnitudes(const NDArray& array) {
    NDArray result = array.dup();
    for (float& value : std::span(result.bufferAsT<float>(), result.lengthOf())) value = std::abs(value);
    return result;
  }

  // The largest error of any result, as a part of the sum of its own products' magnitudes.
  static double worstError(const NDArray& a, const NDArray& b) {
    const NDArray actual = multiply(a, b);
    const NDArray expected = exactProduct(a, b);
    const NDArray bound = exactProduct(magnitudes(a), magnitudes(b));
    double worst = 0;
    for (int64_t i = 0; i < actual.lengthOf(); ++i) {
      const double error = std::abs(actual.bufferAsT<float>()[i] - expected.bufferAsT<double>()[i]);
      if (std::isnan(error)) return kInfinity;
      if (error > 0) worst = std::max(worst, error / bound.bufferAsT<double>()[i]);
    }
    return worst;
  }

  static void scale(NDArray part, float factor) {
    part.assign(evaluate(ops::multiply::kDef, {part, NDArrayFactory::scalar(factor)}));
  }
};

TEST_F(CrossGemmTest, MatchesAtEveryTileEdgeOnAnyThreads) {
  for (int64_t rows = 1; rows <= 17; ++rows) {
    for (const int64_t columns : {5, 32, 47, 100}) {
      const int64_t depth = rows == 17 ? 1100 : randomInt(1, 90);
      NDArray a = random({rows * (rows == 16 ? 20 : 1), depth});
      scale(a.slice(0, 0, rows, 3), 0);
      const NDArray b = random({depth, columns});
      const NDArray addend = random({a.shape()[0], columns});
      const NDArray bias = guarded(random({columns}));
      const ops::MatmulArgs args{
          .alpha = 0.5, .beta = 2, .activation = {static_cast<Activation::Kind>(rows % 10), -0.2F, 3}};
      const blas::Epilogue<float> epilogue{
          .alpha = 0.5, .bias = bias.bufferAsT<float>(), .beta = 2, .activation = args.activation};
      const NDArray actual = multiply(a, b, 1, epilogue, addend);
      EXPECT_ARRAY_NEAR(
          actual, evaluate(ops::matmul::kDef, {a, b, addend, bias}, args.encode(), {.helper = "reference"}), 5e-5);
      EXPECT_ARRAY_EQ(multiply(a, b, 3, epilogue, addend), actual);
    }
  }
}

TEST_F(CrossGemmTest, IsAccurateAtAnyScaleOfRowsAndColumns) {
  for (const double low : {-1.0, 0.0}) {
    const NDArray a = random({24, 768}, DataType::FLOAT32, low);
    const NDArray b = random({768, 48});
    for (int64_t i = 0; i < 24; ++i) {
      scale(a.slice(0, i, i + 1), std::pow(7.0F, static_cast<float>(i - 12)));
      scale(b.slice(1, i, i + 1), std::pow(9.0F, static_cast<float>(12 - i)));
    }
    scale(b.slice(1, 30, 31), 0);
    EXPECT_LT(worstError(a, b), 1e-6);
  }
}

TEST_F(CrossGemmTest, KeepsLargeValuesOutOfColumnsThatIgnoreThem) {
  for (const int64_t large : {1, 10, 100}) {
    for (const float size : {30.0F, 1e3F, 1e6F, 1e25F}) {
      const NDArray a = random({8, 400});
      const NDArray b = random({400, 48});
      scale(a.slice(1, 0, large), size);
      scale(b.slice(0, 0, large).slice(1, 7, 9), 0);
      EXPECT_LT(worstError(a, b), 1e-5) << large << " values of " << size;
    }
  }
}

TEST_F(CrossGemmTest, SelectsExactlyWithSparseWeights) {
  const NDArray a = random({9, 96});
  scale(a.slice(1, 0, 96, 2), 1e9F);
  NDArray identity = NDArrayFactory::create<float>('c', {96, 96});
  for (int64_t i = 0; i < 96; ++i) identity.bufferAsT<float>()[i * 97] = 1;
  EXPECT_ARRAY_EQ(multiply(a, identity), a);
}

TEST_F(CrossGemmTest, KeepsInfinitiesAndNansToTheirOwnRowsAndColumns) {
  NDArray a = random({12, 200});
  NDArray b = random({200, 50}, DataType::FLOAT32, -0.01, 0.01);
  const NDArray clean = multiply(a, b);
  a.bufferAsT<float>()[200 + 5] = kInfinity;
  a.bufferAsT<float>()[400 + 8] = std::nanf("");
  a.slice(0, 3, 4).assign(3e38);
  const NDArray result = multiply(a, b);
  EXPECT_ARRAY_NEAR(result, exactProduct(a, b).cast(DataType::FLOAT32), 1e-3);
  EXPECT_ARRAY_EQ(result.slice(0, 4, 12), clean.slice(0, 4, 12));
  b.bufferAsT<float>()[3] = -kInfinity;
  EXPECT_ARRAY_NEAR(multiply(a, b), exactProduct(a, b).cast(DataType::FLOAT32), 1e-3);
}

}  // namespace
}  // namespace sd::test
