#include "ops/declarable/block_matmul.h"

#include "support/kernels.h"

namespace sd::test {
namespace {

using enum DataType;
using ops::block_matmul;
using ops::BlockMatmulArgs;

NDArray levels(const Shape& shape, DataType type) {
  if (type == UINT8) return random(shape, type, 0, 2.56);
  if (type == INT8) return random(shape, type, -1.28, 1.28);
  const NDArray small = type == UINT4 ? random(shape, UINT8, 0, 0.159) : random(shape, INT8, -0.08, 0.079);
  return small.view(TensorDesc::dense({type, shape}));
}

TEST(BlockMatmul, TakesLowBitsFirstAndAScaleForEachBlock) {
  const NDArray x = array({4}, {1, 10, 100, 1000});
  const NDArray w = array<uint8_t>({1, 2}, {0x21, 0x43});
  const ops::OpArgs args = BlockMatmulArgs{.depth = 4, .blockSize = 2, .bits = 4, .zero = 1}.encode();
  const NDArray scales = array({1, 2}, {1, 2});
  EXPECT_ARRAY_EQ(evaluate(block_matmul::kDef, {x, w, scales}, args), array({1}, {6410}));
  EXPECT_ARRAY_EQ(evaluate(block_matmul::kDef, {x, w, scales, array<uint8_t>({1, 1}, {0x30})}, args),
                  array({1}, {2021}));
  EXPECT_FAILS(evaluate(block_matmul::kDef, {x, w, array({1, 3}, {1, 2, 3})}, args), "the scales must have shape");
  EXPECT_FAILS(evaluate(block_matmul::kDef, {array({1}, {1}), w, scales}, args), "x must have rows of 4");
  EXPECT_FAILS(evaluate(block_matmul::kDef, {x, array<uint8_t>({1, 1}, {1}), scales}, args), "4 levels of 4 bits");
  EXPECT_FAILS(evaluate(block_matmul::kDef, {x, scales, scales}, args), "cannot be 4-bit levels in f32");
}

TEST(BlockMatmul, KernelsMatchTheReferenceAtTheEdgesOfStripsGroupsAndPanels) {
  struct Size {
    int64_t rows, depth, columns, blockSize;
  };
  const Size sizes[] = {{1, 96, 130, 32}, {2, 37, 5, 16},    {3, 300, 17, 0}, {4, 5, 64, 0},
                        {7, 50, 65, 24},  {9, 270, 70, 256}, {50, 530, 9, 8}, {220, 16, 3, 16}};
  int turn = 0;
  for (const auto& [type, bits] : {std::pair{UINT8, 4}, {UINT8, 8}, {UINT8, 2}, {INT8, 8}, {INT4, 8}, {UINT4, 8}}) {
    for (const auto& [rows, depth, columns, blockSize] : sizes) {
      BlockMatmulArgs args{depth, blockSize, bits, /*zero=*/3, /*depthFirst=*/++turn % 5 < 2};
      args.roundsX = turn % 9 < 4;
      if (turn % 7 < 3) args.activation.kind = Activation::Kind::Tanh;
      const auto matrix = [&](int64_t length) {
        return args.depthFirst ? Shape{length, columns} : Shape{columns, length};
      };
      const int64_t blocks = blockSize == 0 ? 1 : ceilDiv(depth, blockSize);
      const NDArray zeros[] = {absent(), levels(matrix(ceilDiv(blocks * bits, 8)), type),
                               random(matrix(blocks), FLOAT32, 0, 9)};
      expectKernelsMatchReference(
          block_matmul::kDef,
          {random({rows, depth}), levels(matrix(ceilDiv(depth * bits, 8)), type),
           random(matrix(blocks), FLOAT32, -0.005, 0.005), zeros[turn % 3],
           turn % 2 == 0 ? random({columns}) : absent(), turn % 5 % 2 == 0 ? random({rows, columns}) : absent()},
          args.encode(), 2e-5, "cpu/block-");
    }
  }
}

}  // namespace
}  // namespace sd::test
