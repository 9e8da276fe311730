#include <cmath>
#include <cstring>

#include "ops/declarable/quantized.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::QuantizedGemmArgs;
using ops::QuantizedOutput;
const ops::OpDef& kGemm = ops::quantized_gemm::kDef;
const ops::OpDef& kInteger = ops::matmul_integer::kDef;
constexpr QuantizedOutput kOutputs[] = {QuantizedOutput::Int32, QuantizedOutput::Float, QuantizedOutput::Uint8};

// Over the type's whole range.
NDArray bytes(const Shape& shape, DataType type = DataType::UINT8) {
  return random(shape, DataType::INT32, 0, 2.56).cast(type);
}

// Offsets near -127 centre the sums, so that this shift leaves most bytes inside the clamp.
ops::OpArgs argsFor(QuantizedOutput output, int64_t depth, int32_t lhsOffset = -127, int32_t rhsOffset = -127) {
  const int shift = 13 + static_cast<int>(std::log2(depth) / 2);
  return QuantizedGemmArgs{lhsOffset, rhsOffset, output, (128 << shift) / 101, 101, shift, 0.37f}.encode();
}

// The corners of one product are products too, so a single reference result serves many shapes.
class Corners {
 public:
  Corners(const NDArray& a, const NDArray& b, const ops::OpArgs& args)
      : a_(a), b_(b), args_(args), expected_(evaluate(kGemm, {a, b}, args, {.helper = "reference"})) {}

  ::testing::AssertionResult match(int64_t m, int64_t n, Isa isa, int threads) const {
    const NDArray expected = expected_.slice(0, 0, m).slice(1, 0, n).dup();
    const NDArray a = a_.slice(0, 0, m);
    const NDArray b = b_.slice(0, 0, n);
    NDArray actual = poisoned(expected.desc());
    graph::Context context;
    context.setInputArray(0, &a);
    context.setInputArray(1, &b);
    context.setOutputArray(0, &actual);
    context.setArguments(args_);
    context.options() = {.threads = threads, .isa = isa, .helper = "cpu"};
    ops::quantized_gemm().execute(&context);
    if (context.kernelName() == "cpu/int8-gemm" &&
        std::memcmp(actual.buffer(), expected.buffer(), expected.desc().bytes()) == 0) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << formatText("{} by {}, I {}, {} on {} with {} threads", a.desc(), b.desc(),
                                                       args_.iArgs, context.kernelName(), isa, threads);
  }

 private:
  NDArray a_;
  NDArray b_;
  ops::OpArgs args_;
  NDArray expected_;
};

TEST(QuantizedKernels, MatchOnEverySmallShape) {
  for (int64_t k = 1; k <= 31; ++k) {
    for (const QuantizedOutput output : kOutputs) {
      const Corners corners(bytes({15, k}), bytes({15, k}), argsFor(output, k));
      for (int64_t shape = 0; shape < 15 * 15; ++shape) {
        for (const Isa isa : availableIsas())
          ASSERT_TRUE(corners.match(shape / 15 + 1, shape % 15 + 1, isa, 1 + shape % 4));
      }
    }
  }
}

// Every size from 1 in steps of 111, and the last. The output forms take turns, and the slow scalar kernel gets
// one matrix shape in eight.
TEST(QuantizedKernels, MatchOnLargeAndMatrixVectorShapes) {
  const auto sizesUpTo = [](int64_t last) {
    std::vector<int64_t> sizes{last};
    for (int64_t size = 1; size < last; size += 111) sizes.push_back(size);
    return sizes;
  };
  const NDArray a = bytes({512, 2048});
  const NDArray b = bytes({512, 2048});
  const std::span<const Isa> isas = availableIsas();
  int depths = 0;
  for (const int64_t k : sizesUpTo(2048)) {
    const Corners corners(a.slice(1, 0, k), b.slice(1, 0, k), argsFor(kOutputs[depths++ % 3], k));
    for (const int64_t m : sizesUpTo(512)) {
      for (const int64_t n : sizesUpTo(512)) {
        for (const Isa isa : isas) {
          if (isa == Isa::Scalar && isas.size() > 1 && m > 1 && n > 1 && randomInt(0, 7) > 0) continue;
          ASSERT_TRUE(corners.match(m, n, isa, randomInt(1, 4)));
        }
      }
    }
  }
}

TEST(QuantizedKernels, MatchOnOneToFourThreads) {
  for (const char order : {'c', 'f'}) {
    const Corners corners(bytes({131, 1001}), bytes({1100, 1001}).dup(order), argsFor(QuantizedOutput::Uint8, 1001));
    for (const auto& [m, n] : {std::pair{131, 200}, {1, 1100}, {4, 1100}, {9, 1100}, {131, 3}, {131, 64}}) {
      for (const Isa isa : availableIsas()) {
        for (int threads = 1; threads <= 4; ++threads) ASSERT_TRUE(corners.match(m, n, isa, threads));
      }
    }
  }
}

TEST(QuantizedKernels, TakeAnyOffsetsLayoutsAndConstants) {
  const std::pair<int32_t, int32_t> offsets[] = {{-127, -127}, {0, 0}, {0, -128}, {-255, 3}, {INT32_MAX, -1000000}};
  for (const Shape& s :
       {Shape{1, 70, 131}, {3, 17, 64}, {70, 1, 65}, {40, 3, 200}, {5, 33, 4}, {13, 49, 67}, {25, 130, 128}}) {
    for (const auto& [lhs, rhs] : offsets) {
      expectKernelsMatchReference(kGemm, {bytes({s[0], s[2]}), bytes({s[1], s[2]})},
                                  argsFor(kOutputs[randomInt(0, 2)], s[2], lhs, rhs), 0, "cpu/");
    }
  }
}

TEST(QuantizedKernels, WriteEveryMixOfOrders) {
  for (const Shape& s : {Shape{37, 70, 90}, {2, 150, 140}, {150, 2, 140}, {150, 2, 9}}) {
    const NDArray a = bytes({s[0], s[2]});
    const NDArray b = bytes({s[1], s[2]});
    const ops::OpArgs args = argsFor(QuantizedOutput::Int32, s[2], -3, -127);
    const NDArray expected = evaluate(kGemm, {a, b}, args, {.helper = "reference"});
    for (int mix = 0; mix < 8; ++mix) {
      const NDArray left = guarded(a.dup("cf"[mix & 1]));
      const NDArray right = guarded(b.dup("cf"[(mix >> 1) & 1]));
      NDArray c = poisoned(expected.desc(), "cf"[mix >> 2]);
      ops::quantized_gemm().execute({&left, &right}, {&c}, args);
      EXPECT_ARRAY_EQ(c, expected) << "orders " << mix;
    }
  }
}

TEST(QuantizedKernels, ServeMatmulIntegerWithEveryKindOfZeroPoint) {
  // The shapes of x, y and their zero points.
  const std::vector<std::array<Shape, 4>> cases = {
      {{{14, 37}, {37, 83}, {}, {1}}},
      {{{14, 36}, {36, 83}, {14}, {83}}},
      {{{2, 70}, {70, 133}, {2}, {133}}},
      {{{30, 200}, {200, 3}, {30}, {3}}},
      {{{70}, {70, 65}, {}, {65}}},
      {{{21, 70}, {70}, {21}, {}}},
      {{{70}, {70}, {}, {}}},
      {{{3, 5, 20}, {20, 19}, {}, {19}}},
      {{{3, 1, 20}, {20, 19}, {1}, {}}},
      {{{3, 5, 20}, {20, 19}, {3, 5, 1}, {3, 1, 19}}},
      {{{2, 3, 7, 9}, {3, 9, 18}, {2, 3, 7, 1}, {3, 1, 18}}},
      {{{3, 7, 9}, {2, 1, 9, 18}, {7}, {}}},
  };
  for (const auto& [x, y, xZero, yZero] : cases) {
    for (const DataType left : {DataType::UINT8, DataType::INT8}) {
      for (const DataType right : {DataType::UINT8, DataType::INT8}) {
        const std::vector inputs{bytes(x, left), bytes(y, right), bytes(xZero, left), bytes(yZero, right)};
        expectKernelsMatchReference(kInteger, inputs, {}, 0, "cpu/");
        expectKernelsMatchReference(kInteger, {inputs[0], inputs[1]}, {}, 0, "cpu/");
      }
    }
  }
}

}  // namespace
}  // namespace sd::test
