#include "ops/declarable/linalg.h"

#include <cmath>

#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using Arrays = std::vector<NDArray>;

// The parameter is the helper to force.
class Linalg : public ::testing::TestWithParam<std::string> {
 protected:
  template <typename Op>
  Arrays all(const NDArray& a, const ops::OpArgs& args = {}) const {
    return Op().evaluate({&a}, args, {.helper = GetParam()});
  }
  template <typename Op>
  NDArray first(const Arrays& inputs, const ops::OpArgs& args = {}) const {
    return evaluate(Op::kDef, inputs, args, {.helper = GetParam()});
  }
};
INSTANTIATE_TEST_SUITE_P(, Linalg, ::testing::Values("reference", "openblas"),
                         [](const auto& info) { return info.param; });

NDArray product(const NDArray& x, const NDArray& y, const ops::MatmulArgs& args = {}) {
  return evaluate(ops::matmul::kDef, {x, y}, args.encode());
}

// For a batch of two.
void expectOrthonormalColumns(const NDArray& q, double tolerance) {
  const int64_t n = q.sizeAt(-1);
  NDArray identity = NDArrayFactory::create('c', {n, n}, q.dataType());
  for (int64_t i = 0; i < n; ++i) identity.p({i, i}, 1);
  EXPECT_ARRAY_NEAR(product(q, q, {.transposeX = true}), identity.broadcastTo({2, n, n}), tolerance);
}

// Batches of two in odd layouts, with the tolerance for each. Some have no full rank.
std::vector<std::pair<NDArray, double>> rectangles() {
  std::vector<std::pair<NDArray, double>> cases;
  for (const auto& [type, tolerance] : {std::pair{DataType::FLOAT32, 3e-5}, {DataType::DOUBLE, 1e-13}}) {
    for (const Shape& shape : {Shape{2, 1, 1}, {2, 5, 1}, {2, 1, 5}, {2, 6, 6}, {2, 45, 30}, {2, 7, 19}}) {
      cases.emplace_back(scattered(random(shape, type)), tolerance);
    }
    cases.emplace_back(random({2, 6, 1}, type).broadcastTo({2, 6, 4}), tolerance);
    cases.emplace_back(NDArrayFactory::create('f', {2, 3, 4}, type), tolerance);
  }
  return cases;
}

TEST_P(Linalg, CholeskyReadsTheLowerTriangle) {
  EXPECT_ARRAY_EQ(first<ops::cholesky>({array({2, 2}, {4, NAN, 2, 10}, 'f')}), array({2, 2}, {2, 0, 1, 3}));
  EXPECT_FAILS(first<ops::cholesky>({array({2, 2, 2}, {1, 0, 0, 1, 1, 2, 2, 1})}),
               "cholesky: matrix 1 is not positive definite: the pivot of row 1");
}

TEST_P(Linalg, SolvesAndInverts) {
  const NDArray a = array({2, 2}, {0, 2, 4, 1});
  EXPECT_ARRAY_EQ(first<ops::solve>({a, array({2, 1}, {4, 6})}), array({2, 1}, {1, 2}));
  EXPECT_ARRAY_EQ(first<ops::solve>({a, array({2, 1}, {8, 4})}, ops::SolveArgs{true}.encode()), array({2, 1}, {1, 2}));
  EXPECT_ARRAY_EQ(first<ops::matrix_inverse>({a}), array({2, 2}, {-0.125, 0.25, 0.5, 0}));
}

TEST_P(Linalg, RefusesSingularButNotBadlyScaledMatrices) {
  for (const DataType type : {DataType::FLOAT32, DataType::DOUBLE}) {
    const NDArray dependent = NDArrayFactory::create('c', {3, 3}, type).linspace(1);
    EXPECT_FAILS(first<ops::matrix_inverse>({dependent}), "matrix_inverse: matrix 0 is singular: column 2");
    EXPECT_FAILS(first<ops::solve>({dependent.like(), dependent}), "solve: matrix 0 is singular: column 0");
  }
  EXPECT_ARRAY_EQ(first<ops::matrix_inverse>({array({2, 2}, {1, 0, 0, 0x1p-70})}), array({2, 2}, {1, 0, 0, 0x1p70}));
}

TEST_P(Linalg, DeterminantsKeepSignAndRange) {
  EXPECT_ARRAY_NEAR(first<ops::matrix_determinant>({array({3, 2, 2}, {1, 2, 3, 4, 2, 0, 0, 3, 1, 2, 2, 4})}),
                    array({3}, {-2, 6, 0}), 1e-6);
  EXPECT_ARRAY_EQ(
      first<ops::matrix_determinant>({array<double>({3, 3}, {0x1p900, 0, 0, 0, 0x1p900, 0, 0, 0, 0x1p-900})}),
      array<double>({}, {0x1p900}));
}

TEST_P(Linalg, QrRebuildsItsInput) {
  const Arrays small = all<ops::qr>(array({2, 1}, {3, 4}));
  EXPECT_ARRAY_NEAR(small[0], array({2, 1}, {0.6, 0.8}), 1e-6);
  EXPECT_ARRAY_NEAR(small[1], array({1, 1}, {5}), 1e-6);
  for (const auto& [a, tolerance] : rectangles()) {
    for (const bool full : {false, true}) {
      const Arrays qr = all<ops::qr>(a, ops::QrArgs{full}.encode());
      EXPECT_EQ(qr[0].sizeAt(-1), full ? a.sizeAt(1) : std::min(a.sizeAt(1), a.sizeAt(2)));
      EXPECT_ARRAY_NEAR(product(qr[0], qr[1]), a, tolerance);
      expectOrthonormalColumns(qr[0], tolerance);
      for (int64_t row = 1; row < qr[1].sizeAt(1); ++row) EXPECT_EQ(qr[1].e<double>(1, row, 0), 0);
    }
  }
}

TEST_P(Linalg, SvdRebuildsItsInput) {
  EXPECT_ARRAY_NEAR(first<ops::svd>({array({2, 3}, {0, -2, 0, 0, 0, 5})}), array({2}, {5, 2}), 1e-6);
  for (const auto& [a, tolerance] : rectangles()) {
    for (const bool full : {false, true}) {
      const Arrays suv = all<ops::svd>(a, ops::SvdArgs{full, true}.encode());
      const int64_t k = suv[0].sizeAt(1);
      EXPECT_EQ(suv[1].sizeAt(2), full ? a.sizeAt(1) : k);
      EXPECT_EQ(suv[2].sizeAt(2), full ? a.sizeAt(2) : k);
      const NDArray scaled = evaluate(ops::multiply::kDef, {suv[1].slice(2, 0, k), suv[0].reshape({2, 1, k})});
      EXPECT_ARRAY_NEAR(product(scaled, suv[2].slice(2, 0, k), {.transposeY = true}), a, tolerance);
      expectOrthonormalColumns(suv[1], tolerance);
      expectOrthonormalColumns(suv[2], tolerance);
    }
  }
}

TEST_P(Linalg, NanPassesOnExceptThroughSvd) {
  const NDArray a = array({2, 2}, {2, 1, NAN, 3});
  EXPECT_TRUE(std::isnan(first<ops::matrix_determinant>({a}).e<float>(0)));
  EXPECT_TRUE(std::isnan(first<ops::matrix_inverse>({a}).e<float>(0)));
  EXPECT_TRUE(std::isnan(first<ops::cholesky>({a}).e<float>(1, 1)));
  EXPECT_TRUE(std::isnan(first<ops::qr>({a}).e<float>(0)));
  EXPECT_FAILS(first<ops::svd>({a}), "svd: matrix 0 is not finite: element [1,0]");
}

TEST_P(Linalg, TakesEmptyMatricesAndChecksShapes) {
  EXPECT_ARRAY_EQ(first<ops::matrix_determinant>({random({2, 0, 0})}), array({2}, {1, 1}));
  EXPECT_EQ(first<ops::cholesky>({random({0, 3, 3})}).shape(), (Shape{0, 3, 3}));
  EXPECT_ARRAY_EQ(first<ops::qr>({random({2, 0})}, ops::QrArgs{true}.encode()), array({2, 2}, {1, 0, 0, 1}));
  EXPECT_ARRAY_EQ(all<ops::svd>(random({0, 2}), ops::SvdArgs{true, true}.encode())[2], array({2, 2}, {1, 0, 0, 1}));
  EXPECT_FAILS(first<ops::cholesky>({random({2, 3})}), "must be square");
  EXPECT_FAILS(first<ops::qr>({random({3})}), "at least two axes");
  EXPECT_FAILS(first<ops::solve>({random({3, 3}), random({2, 1})}), "b must have a's batch and rows");
}

TEST(LinalgKernels, MatchTheReference) {
  for (const auto& [type, tolerance] : {std::pair{DataType::FLOAT32, 3e-5}, {DataType::DOUBLE, 1e-13}}) {
    for (const int64_t n : {1, 3, 17, 70}) {
      // A strong diagonal keeps the matrices positive definite, and their determinants near 1.
      NDArray a = random({2, 3, n, n}, type, -0.4 / n, 0.4 / n);
      a.view({{type, {6, n}}, {n * n, n + 1}}).assign(1);
      for (const ops::OpDef* op : {&ops::cholesky::kDef, &ops::matrix_inverse::kDef, &ops::matrix_determinant::kDef,
                                   &ops::qr::kDef, &ops::svd::kDef}) {
        expectKernelsMatchReference(*op, {a}, {}, tolerance);
      }
      expectKernelsMatchReference(ops::solve::kDef, {a, random({2, 3, n, 5}, type)}, ops::SolveArgs{n == 17}.encode(),
                                  tolerance);
    }
  }
}

}  // namespace
}  // namespace sd::test
