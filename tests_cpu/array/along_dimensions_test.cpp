#include "array/along_dimensions.h"

#include "support/arrays.h"

namespace sd::test {
namespace {

TEST(AlongDimensions, ViewsAreNumberedInCOrderWhateverTheStrides) {
  const NDArray x = scattered(NDArrayFactory::create<float>('c', {2, 3, 2}).linspace(0));
  EXPECT_EQ(tensorsAlongDimension(x, {1}), 4);
  EXPECT_ARRAY_EQ(tensorAlongDimension(x, 1, {1}), array({3}, {1, 3, 5}));
  EXPECT_ARRAY_EQ(tensorAlongDimension(x, 2, {-1, 0}), array({2, 2}, {4, 5, 10, 11}));
  allTensorsAlongDimension(x, {1})[2].assign(-1);
  EXPECT_ARRAY_EQ(tensorAlongDimension(x, 1, {1, 2}), array({3, 2}, {-1, 7, -1, 9, -1, 11}));
  EXPECT_FAILS(tensorAlongDimension(x, 4, {1}), "has 4 tensors along [1]");
  EXPECT_FAILS(tensorsAlongDimension(x, {0, -3}), "one axis twice");
}

}  // namespace
}  // namespace sd::test
