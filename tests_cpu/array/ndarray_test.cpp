#include <cmath>

#include "support/arrays.h"

namespace sd::test {
namespace {

TEST(NDArray, LinspaceCountsInLogicalOrderWhateverTheStorage) {
  NDArray x = NDArrayFactory::create<float>('f', {2, 3});
  x.linspace(1.0);
  EXPECT_ARRAY_EQ(x, array({2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(x.bufferAsT<float>()[1], 4);
  EXPECT_EQ(x.e<int>(1, 2), 6);
  EXPECT_EQ(x.e<int>(3), 4);
  EXPECT_ARRAY_EQ(NDArrayFactory::linspace(0, 1, 3), array({3}, {0, 0.5, 1}));
}

TEST(NDArray, LikeKeepsTheOrderAndGivesZeros) {
  const NDArray zeros = array<int16_t>({2, 2}, {1, 2, 3, 4}, 'f').like();
  EXPECT_EQ(zeros.ordering(), 'f');
  EXPECT_ARRAY_EQ(zeros, array<int16_t>({2, 2}, {0, 0, 0, 0}));
}

TEST(NDArray, ViewsShareElementsAndOutliveTheirSource) {
  NDArray x = NDArrayFactory::create<float>('c', {3, 4}).linspace(0);
  NDArray view = x.transpose().slice(0, 3, -1, -2);
  view.p({0, 1}, 70);
  EXPECT_EQ(x.e<float>(1, 3), 70);
  x = {};
  EXPECT_ARRAY_EQ(view, array({2, 3}, {3, 70, 11, 1, 5, 9}));
}

TEST(NDArray, ReshapeKeepsLogicalOrderForAnyStrides) {
  for (int round = 0; round < 200; ++round) {
    const NDArray x = scattered(NDArrayFactory::create<int32_t>('c', {2, 1, 6, 4}).linspace(0));
    for (const Shape& shape : {Shape{48}, {2, 2, 3, 1, 4}, {12, 2, 2}, {3, 16}}) {
      ASSERT_EQ(x.reshape(shape).toVector<int32_t>(), x.toVector<int32_t>());
    }
  }
  const NDArray permuted = random({2, 3, 4}).permute({1, 2, 0});
  EXPECT_EQ(permuted.reshape({12, 2}).buffer(), permuted.buffer());
}

TEST(NDArray, AssignBroadcastsConvertsAndAllowsOverlap) {
  NDArray x = NDArrayFactory::create<int32_t>('c', {2, 2});
  EXPECT_ARRAY_EQ(x.assign(array({2, 1}, {1.9F, -2.9F})), array<int32_t>({2, 2}, {1, 1, -2, -2}));
  EXPECT_ARRAY_EQ(x.assign(x.transpose()), array<int32_t>({2, 2}, {1, -2, 1, -2}));
}

TEST(NDArray, CastsSaturateFloatsAndKeepWideIntegers) {
  EXPECT_ARRAY_EQ(array({4}, {3e9F, -3e9F, NAN, -0.5F}).cast(DataType::INT32),
                  array<int32_t>({4}, {INT32_MAX, INT32_MIN, 0, 0}));
  EXPECT_EQ(NDArrayFactory::scalar(INT64_MAX - 1).cast(DataType::UINT64).e<uint64_t>(), uint64_t{INT64_MAX} - 1);
}

TEST(NDArray, BorrowsMisalignedMemory) {
  alignas(8) std::byte bytes[17] = {};
  NDArray x = NDArray::borrow(bytes + 1, TensorDesc::dense({DataType::DOUBLE, {2}}));
  x.linspace(5);
  EXPECT_FALSE(x.isAligned());
  EXPECT_TRUE(x.contiguous().isAligned());
  EXPECT_ARRAY_EQ(x.contiguous(), array<double>({2}, {5, 6}));
}

TEST(NDArray, CountsPast32Bits) {
  const NDArray wide = array<uint8_t>({2, 1}, {7, 9}).broadcastTo({2, int64_t{1} << 33});
  EXPECT_EQ(wide.lengthOf(), int64_t{1} << 34);
  EXPECT_EQ(wide.e<int>((int64_t{1} << 33) + 5), 9);
}

TEST(NDArray, NamesWhatIsWrong) {
  const NDArray x = random({2, 3});
  EXPECT_FAILS(x.e<float>(2, 0), "index [2,0] is out of range for shape [2,3]");
  EXPECT_FAILS(x.reshape({4}), "cannot be reshaped to [4]");
  EXPECT_FAILS(x.permute({0, 0}), "not a permutation");
  EXPECT_FAILS(x.slice(1, 0, 4), "does not fit axis 1");
  EXPECT_FAILS(x.broadcastTo({3}), "cannot be broadcast");
  EXPECT_FAILS(x.bufferAsT<double>(), "holds f32, not f64");
  EXPECT_FAILS(NDArrayFactory::create<float>('x', {1}), "order must be");
  EXPECT_FAILS(NDArrayFactory::create<float>('c', {-1}), "negative size");
  EXPECT_FAILS(NDArrayFactory::create<float>('c', {int64_t{1} << 40, int64_t{1} << 40}), "past the limit");
  EXPECT_FAILS(NDArrayFactory::create<float>('c', {3}, {1, 2}), "needs 3 values, not 2");
}

TEST(NDArray, PrintsInAlignedColumns) {
  EXPECT_EQ(toString(array({2, 2}, {1, -2.5, 30, 4})), "f32[2,2]\n[[   1, -2.5],\n [  30,    4]]");
  EXPECT_EQ(toString(NDArrayFactory::scalar(true)), "bool[] true");
  EXPECT_EQ(toString(NDArrayFactory::create<float>('c', {0, 3})), "f32[0,3] []");
  EXPECT_EQ(toString(NDArrayFactory::create<uint8_t>('c', {2000})), "u8[2000] [0, 0, 0, ..., 0, 0, 0]");
}

TEST(HalfTypes, RoundTripEveryValue) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float half = std::bit_cast<float16>(static_cast<uint16_t>(bits));
    const float brain = std::bit_cast<bfloat16>(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(half) ? std::isnan(float{float16(half)}) : float16(half).bits == bits) << bits;
    ASSERT_TRUE(std::isnan(brain) ? std::isnan(float{bfloat16(brain)}) : bfloat16(brain).bits == bits) << bits;
  }
}

TEST(HalfTypes, RoundTiesToEven) {
  EXPECT_EQ(float16(2049), 2048.0F);
  EXPECT_EQ(float16(2051), 2052.0F);
  EXPECT_EQ(float16(2049.0000001), 2050.0F);
  EXPECT_EQ(float16(65519), 65504.0F);
  EXPECT_EQ(float16(65520), INFINITY);
  EXPECT_EQ(float16(0x1p-25), 0.0F);
  EXPECT_EQ(bfloat16(257), 256.0F);
}

TEST(NDArray, TheMemoryOfAFreedLargeArrayServesTheNext) {
  const Shape shape{9 << 20};
  const std::byte* const freed = NDArrayFactory::create<float>('c', shape).assign(7).buffer();
  const NDArray next = NDArrayFactory::create<float>('c', shape);
  EXPECT_EQ(next.buffer(), freed);
  EXPECT_EQ(next.e<float>(shape[0] - 1), 0);
  EXPECT_NE(next.dup().buffer(), freed);
}

TEST(NDArray, LargeArraysAreAssignedLikeTheirRows) {
  const NDArray x = random({200, 171}, DataType::FLOAT32, -300, 300);
  for (const DataType type : {DataType::FLOAT32, DataType::HALF, DataType::UINT8, DataType::UINT16}) {
    for (const NDArray& source : {x, scattered(x), x.slice(0, 7, 8)}) {
      for (const char order : {'c', 'f'}) {
        const NDArray byRows = poisoned({type, x.shape()}, order);
        for (int64_t i = 0; i < 200; ++i)
          byRows.slice(0, i, i + 1).assign(source.broadcastTo(x.shape()).slice(0, i, i + 1));
        EXPECT_ARRAY_EQ(poisoned(byRows.desc(), order).assign(source), byRows);
      }
    }
  }
}

}  // namespace
}  // namespace sd::test
