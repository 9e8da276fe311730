#include "ops/declarable/assembly.h"
#include "ops/declarable/views.h"
#include "support/kernels.h"

namespace sd::test {
namespace {

NDArray counting(const Shape& shape) { return NDArrayFactory::create<float>('c', shape).linspace(0); }
NDArray list(std::initializer_list<int64_t> values) { return NDArrayFactory::vector<int64_t>(values); }

Shape shapeAfter(const ops::OpDef& op, const Shape& shape, const ops::OpArgs& args) {
  return evaluate(op, {counting(shape)}, args).shape();
}

TEST(Reshape, ResolvesMinusOneAndZero) {
  const ops::OpDef& op = ops::reshape::kDef;
  EXPECT_ARRAY_EQ(evaluate(op, {counting({2, 3}).dup('f'), list({3, -1})}), counting({3, 2}));
  EXPECT_EQ(shapeAfter(op, {2, 3}, {.iArgs = {-99, 6}}), (Shape{6}));
  EXPECT_EQ(shapeAfter(op, {2, 3, 4}, ops::ReshapeArgs{{0, -1}, true}.encode()), (Shape{2, 12}));
  EXPECT_EQ(shapeAfter(op, {0, 3, 4}, ops::ReshapeArgs{{0, -1}, true}.encode()), (Shape{0, 12}));
  EXPECT_EQ(shapeAfter(op, {3, 0}, {.iArgs = {0, 5}}), (Shape{0, 5}));
  EXPECT_FAILS(shapeAfter(op, {2, 3}, {.iArgs = {4, -1}}), "f32[2,3] cannot be reshaped to [4,-1]");
  EXPECT_FAILS(shapeAfter(op, {2, 3}, {.iArgs = {-1, -1}}), "more than one -1");
  EXPECT_FAILS(shapeAfter(op, {2, 3}, {.iArgs = {INT64_MAX, 2}}), "past the limit");
}

TEST(Views, TakeNegativeAxes) {
  EXPECT_EQ(shapeAfter(ops::expand_dims::kDef, {2, 3}, {.iArgs = {-1, 0}}), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(shapeAfter(ops::squeeze::kDef, {1, 2, 1}, {.iArgs = {-1}}), (Shape{1, 2}));
  EXPECT_EQ(shapeAfter(ops::squeeze::kDef, {1, 2, 1}, {}), (Shape{2}));
  EXPECT_EQ(shapeAfter(ops::flatten_2d::kDef, {2, 3, 4}, {.iArgs = {-1}}), (Shape{6, 4}));
  EXPECT_ARRAY_EQ(evaluate(ops::permute::kDef, {counting({2, 3}), list({-1, 0})}), array({3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_FAILS(shapeAfter(ops::squeeze::kDef, {2}, {.iArgs = {0}}), "not of length 1");
}

TEST(Slice, StepsBackwardsWithoutOverflow) {
  const auto sliced = [](int64_t start, int64_t end, int64_t step) {
    return evaluate(ops::slice_axes::kDef, {counting({6}), list({start}), list({end}), absent(), list({step})});
  };
  EXPECT_ARRAY_EQ(sliced(-1, INT64_MIN, -2), array({3}, {5, 3, 1}));
  EXPECT_ARRAY_EQ(sliced(4, 0, -1), array({4}, {4, 3, 2, 1}));
  EXPECT_TRUE(sliced(4, -1, -1).isEmpty());
  EXPECT_ARRAY_EQ(sliced(INT64_MAX, INT64_MIN, INT64_MIN), array({1}, {5}));
  EXPECT_ARRAY_EQ(sliced(1, INT64_MAX, INT64_MAX), array({1}, {1}));
  EXPECT_FAILS(sliced(0, 1, 0), "step cannot be 0");
}

TEST(Slice, TakesArguments) {
  const NDArray x = counting({2, 3});
  EXPECT_ARRAY_EQ(evaluate(ops::slice_axes::kDef, {x}, ops::SliceAxesArgs{{1}, {9}, {-1}}.encode()),
                  array({2, 2}, {1, 2, 4, 5}));
  EXPECT_ARRAY_EQ(evaluate(ops::slice::kDef, {x}, {.iArgs = {1, 1, 1, -1}}), array({1, 2}, {4, 5}));
  EXPECT_FAILS(evaluate(ops::slice::kDef, {x}, {.iArgs = {1, 1, 2, 1}}), "a size must be");
}

TEST(Split, CutsEvenlyOrBySizes) {
  const NDArray x = counting({5});
  EXPECT_ARRAY_EQ(ops::split().evaluate({&x}, {.iArgs = {2}, .bArgs = {true}})[1], array({2}, {3, 4}));
  EXPECT_ARRAY_EQ(ops::split_v().evaluate({&x}, {.iArgs = {0, 1, 0, -1, 1}})[2], array({3}, {1, 2, 3}));
  EXPECT_FAILS(ops::split().evaluate({&x}, {.iArgs = {2}}), "2 equal parts");
  EXPECT_FAILS(ops::split_v().evaluate({&x}, {.iArgs = {0, 2, 2}}), "do not add up");
}

TEST(BroadcastTo, GoesBothWaysOnlyIfAsked) {
  const std::vector inputs{counting({2, 1}), list({1, 2})};
  EXPECT_ARRAY_EQ(evaluate(ops::broadcast_to::kDef, inputs, {.bArgs = {true}}), array({2, 2}, {0, 0, 1, 1}));
  EXPECT_FAILS(evaluate(ops::broadcast_to::kDef, inputs), "cannot be broadcast");
}

TEST(Concat, SkipsEmptyInputs) {
  const ops::OpArgs last{.iArgs = {-1}};
  EXPECT_ARRAY_EQ(evaluate(ops::concat::kDef, {counting({0}), counting({2, 1}), counting({2, 2})}, last),
                  array({2, 3}, {0, 0, 1, 1, 2, 3}));
  EXPECT_EQ(evaluate(ops::concat::kDef, {counting({0, 3}), counting({0, 2})}, last).shape(), (Shape{0, 5}));
  EXPECT_FAILS(evaluate(ops::concat::kDef, {counting({2, 1}), counting({3, 1})}, last), "cannot be joined");
}

TEST(Gather, ChecksItsIndices) {
  const ops::OpArgs last{.iArgs = {-1}};
  EXPECT_ARRAY_EQ(evaluate(ops::gather::kDef, {counting({2, 5}), array<int64_t>({}, {-2})}, last), array({2}, {3, 8}));
  for (const char* helper : {"cpu", "reference"}) {
    EXPECT_FAILS(evaluate(ops::gather::kDef, {counting({2, 5}), list({5})}, last, {.helper = helper}),
                 "gather: index 5 is out of range");
  }
}

TEST(Pad, KnowsEveryMode) {
  using enum ops::PadMode;
  const auto padded = [](ops::PadMode mode, int64_t before, int64_t after) {
    return evaluate(ops::pad::kDef, {counting({3})}, ops::PadArgs{mode, {before, after}, 9}.encode());
  };
  EXPECT_ARRAY_EQ(padded(Constant, -1, 2), array({4}, {1, 2, 9, 9}));
  EXPECT_ARRAY_EQ(padded(Reflect, 3, 1), array({7}, {1, 2, 1, 0, 1, 2, 1}));
  EXPECT_ARRAY_EQ(padded(Symmetric, 2, 1), array({6}, {1, 0, 0, 1, 2, 2}));
  EXPECT_ARRAY_EQ(padded(Edge, 2, 1), array({6}, {0, 0, 0, 1, 2, 2}));
  EXPECT_ARRAY_EQ(padded(Wrap, 2, 1), array({6}, {1, 2, 0, 1, 2, 0}));
  EXPECT_FAILS(padded(Edge, -3, 1), "no cells to repeat");
}

TEST(Pad, ReadsBothFormsOfPaddings) {
  const NDArray x = array({1, 1}, {5});
  EXPECT_ARRAY_EQ(evaluate(ops::pad::kDef, {x, list({0, 1, 0, 0})}), array({1, 2}, {0, 5}));
  EXPECT_ARRAY_EQ(evaluate(ops::pad::kDef, {x, list({0, 1, 0, 0}).reshape({2, 2})}), array({2, 1}, {5, 0}));
  EXPECT_ARRAY_EQ(evaluate(ops::pad::kDef, {x, list({0, 1}), array({}, {7}), list({-1})}), array({1, 2}, {5, 7}));
}

TEST(Generators, MakeArraysFromSizes) {
  const NDArray x = counting({2, 3, 4});
  EXPECT_ARRAY_EQ(evaluate(ops::shape_of::kDef, {x}, ops::ShapeOfArgs{.start = -2}.encode()), list({3, 4}));
  EXPECT_ARRAY_EQ(evaluate(ops::size::kDef, {x}), array<int64_t>({}, {24}));
  EXPECT_ARRAY_EQ(evaluate(ops::tile::kDef, {counting({2}), list({2})}), array({4}, {0, 1, 0, 1}));
  EXPECT_ARRAY_EQ(evaluate(ops::fill::kDef, {list({2})}, {.iArgs = {INT64_MAX}}), list({INT64_MAX, INT64_MAX}));
  EXPECT_ARRAY_EQ(evaluate(ops::range::kDef, {list({10}), list({3}), list({-3})}), list({10, 7, 4}));
  EXPECT_ARRAY_EQ(evaluate(ops::range::kDef, {}, {.tArgs = {2.5}}), counting({3}));
  EXPECT_FAILS(evaluate(ops::range::kDef, {}, {.iArgs = {INT64_MIN, INT64_MAX}}), "past the limit");
  EXPECT_FAILS(evaluate(ops::fill::kDef, {list({-2})}, {.iArgs = {0}}), "negative size");
}

}  // namespace
}  // namespace sd::test
