#include "ops/declarable/quantized.h"

#include "support/kernels.h"

namespace sd::test {
namespace {

using ops::QuantizedGemmArgs;
using ops::QuantizedOutput;
const ops::OpDef& kGemm = ops::quantized_gemm::kDef;
const ops::OpDef& kInteger = ops::matmul_integer::kDef;

void expectEverywhere(const ops::OpDef& op, const std::vector<NDArray>& inputs, const ops::OpArgs& args,
                      const NDArray& expected) {
  EXPECT_ARRAY_EQ(evaluate(op, inputs, args, {.helper = "reference"}), expected);
  expectKernelsMatchReference(op, inputs, args, 0, "cpu/");
}

NDArray filled(const Shape& shape, DataType type, double value) {
  return NDArrayFactory::create('c', shape, type).assign(value);
}

TEST(QuantizedGemm, GivesSumsScaledSumsOrBytes) {
  const std::vector inputs{array<uint8_t>({2, 2}, {1, 2, 3, 200}), array<uint8_t>({2, 2}, {12, 15, 9, 10})};
  QuantizedGemmArgs args{.lhsOffset = -1, .rhsOffset = -10, .sumOffset = 1, .multiplier = 3, .shift = 2, .scale = 0.5};
  expectEverywhere(kGemm, inputs, args.encode(), array<int32_t>({2, 2}, {5, 0, 999, -2}));
  args.output = QuantizedOutput::Float;
  expectEverywhere(kGemm, inputs, args.encode(), array({2, 2}, {2.5, 0, 499.5, -1}));
  args.output = QuantizedOutput::Uint8;
  expectEverywhere(kGemm, inputs, args.encode(), array<uint8_t>({2, 2}, {5, 1, 255, 0}));
  args.shift = 0;
  expectEverywhere(kGemm, inputs, args.encode(), array<uint8_t>({2, 2}, {18, 3, 255, 0}));
}

TEST(QuantizedGemm, SumsWrapAndRequantizationDoesNot) {
  const NDArray full = filled({1, 40000}, DataType::UINT8, 255);
  expectEverywhere(kGemm, {full, full}, {}, array<int32_t>({1, 1}, {static_cast<int32_t>(2601000000U)}));

  // The sum is INT32_MIN, so the product is 2^63 - 2^32.
  const NDArray zero = array<uint8_t>({1, 1}, {0});
  QuantizedGemmArgs args{INT32_MIN, 1, QuantizedOutput::Uint8, INT32_MIN, -INT32_MAX};
  for (const auto& [shift, expected] : {std::pair<int, uint8_t>{0, 255}, {31, 255}, {56, 128}, {63, 1}}) {
    args.shift = shift;
    expectEverywhere(kGemm, {zero, zero}, args.encode(), array<uint8_t>({1, 1}, {expected}));
  }
}

TEST(QuantizedGemm, FinishesEmptySums) {
  const QuantizedGemmArgs args{.output = QuantizedOutput::Uint8, .sumOffset = 7};
  EXPECT_ARRAY_EQ(evaluate(kGemm, {random({1, 0}, DataType::UINT8), random({2, 0}, DataType::UINT8)}, args.encode()),
                  array<uint8_t>({1, 2}, {7, 7}));
}

TEST(QuantizedGemm, RefusesBadCalls) {
  const NDArray a = random({2, 3}, DataType::UINT8);
  EXPECT_FAILS(evaluate(kGemm, {a, a.transpose()}), "inner sizes differ");
  EXPECT_FAILS(evaluate(kGemm, {a, a.reshape({6})}), "a must be [m,k]");
  EXPECT_FAILS(evaluate(kGemm, {a, a.cast(DataType::INT8)}), "u8");
  EXPECT_FAILS(evaluate(kGemm, {a, a}, {.iArgs = {int64_t{1} << 31}}), "lhsOffset");
  EXPECT_FAILS(evaluate(kGemm, {a, a}, {.iArgs = {0, 0, 3}}), "the output form");
  EXPECT_FAILS(evaluate(kGemm, {a, a}, QuantizedGemmArgs{.multiplier = INT32_MIN}.encode()), "the multiplier");
  EXPECT_FAILS(evaluate(kGemm, {a, a}, QuantizedGemmArgs{.shift = 64}.encode()), "the shift");
}

TEST(MatmulInteger, SubtractsZeroPointsByRowAndColumn) {
  expectEverywhere(kInteger,
                   {array<int8_t>({2, 2}, {-128, 2, 3, 4}), array<uint8_t>({2, 2}, {1, 255, 2, 200}),
                    array<int8_t>({2}, {2, -1}), array<uint8_t>({2}, {0, 200})},
                   {}, array<int32_t>({2, 2}, {-130, -7150, 14, 220}));
}

TEST(MatmulInteger, DoesNotClipPairsToSixteenBits) {
  expectEverywhere(kInteger, {filled({7, 64}, DataType::UINT8, 255), filled({64, 9}, DataType::INT8, 127)}, {},
                   filled({7, 9}, DataType::INT32, 2072640));
}

TEST(MatmulInteger, RefusesBadCalls) {
  const NDArray x = random({2, 3}, DataType::UINT8);
  const NDArray y = random({3, 4}, DataType::INT8);
  EXPECT_FAILS(evaluate(kInteger, {x, random({3, 4})}), "u8 or i8");
  EXPECT_FAILS(evaluate(kInteger, {x, y, random({}, DataType::INT8)}), "u8");
  EXPECT_FAILS(evaluate(kInteger, {x, y, random({3}, DataType::UINT8)}), "the zero point of x");
  EXPECT_FAILS(evaluate(kInteger, {x, y, absent(), random({3, 1}, DataType::INT8)}), "the zero point of y");
}

}  // namespace
}  // namespace sd::test
